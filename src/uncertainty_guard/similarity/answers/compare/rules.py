"""Weighs the cheap signals on one pair, and says whether a model has to look at it."""

from __future__ import annotations

from collections.abc import Set
from dataclasses import dataclass
from itertools import pairwise

from uncertainty_guard.similarity.answers.compare import conflicts
from uncertainty_guard.similarity.answers.compare.edits import Edit, small_edit
from uncertainty_guard.similarity.answers.compare.overlap import overlap
from uncertainty_guard.similarity.answers.compare.roles import ANY_VERB, swapped_links
from uncertainty_guard.similarity.answers.read.question import ECHO, Question
from uncertainty_guard.similarity.answers.read.reply import Reply
from uncertainty_guard.similarity.base import Pair
from uncertainty_guard.text.words.languages import is_unspaced
from uncertainty_guard.text.words.terms import Term, wording

CONFLICT = 0.05
_AGREED = 0.8
_OTHER_DETAIL = 0.3
"""The highest similarity of two replies that give one answer with different facts beside it."""
_CENTRAL = 0.45
"""From this weight on, a phrase is part of the answer."""

Numbers = tuple[int, int]
"""The number of a sentence in each of two replies."""


@dataclass(frozen=True)
class Judgement:
    value: float
    open: bool = False
    """Whether the words differ but may mean the same, so that a model has to decide."""
    doubts: tuple[Numbers, ...] = ()
    """Sentences that are nearly the same, and may still conflict."""
    differences: tuple[Pair, ...] = ()
    """The few words in which such sentences differ."""
    ceiling: float = 1.0


def judge(first: Reply, second: Reply, question: Question) -> Judgement:
    if first.stance and second.stance:
        return Judgement(_by_stance(first, second, question))
    if not (first.phrases and second.phrases):
        return Judgement(0.0)
    shared = overlap(first, second)
    in_words = _is_in_words(first, second, question)
    if shared.value < 0.3 and not in_words:
        return Judgement(shared.value)
    parallel = conflicts.parallel_sentences(first, second)
    clashes = {numbers: _clash(first, second, numbers) for numbers in parallel}
    edits = {
        (ours, theirs): edit
        for ours, theirs in parallel
        if (edit := small_edit(first.sentences[ours], second.sentences[theirs]))
    }
    facts = [*conflicts.replaced_facts(first, second), *conflicts.lone_rivals(shared, parallel)]
    if (
        1 in clashes.values()
        or any(min(a.weight, b.weight) > _CENTRAL for a, b in facts)
        or any(edit.trades_operator for edit in edits.values())
        or (question.has_role("order") and conflicts.reorders(first, second))
    ):
        return Judgement(CONFLICT * (1 + shared.value))
    leads = (first.lead, second.lead)
    deciding = {leads} | _deciding_edits(first, second, question, edits.keys())
    edited = {n: e for n, e in edits.items() if _matters(e, n in deciding, first, second, question)}
    beside = any(
        (a.sentence, b.sentence) in deciding and not (a.terms[0].aside or b.terms[0].aside)
        for a, b in facts
    )
    # Only English has a model that could clear a suspected clash.
    uncleared = any(clashes.values()) and not (first.is_english and second.is_english)
    same_words = len(first.texts) == len(second.texts) == 1 and edits.get(leads) == Edit([], [])
    wanted = 1.0 if question.kind == "open" else _AGREED
    return Judgement(
        shared.value,
        open=in_words and shared.value < wanted and not (same_words and shared.value > _AGREED),
        doubts=tuple(n for n in parallel if clashes[n] or n in edited),
        differences=tuple(
            (wording(e.ours), wording(e.theirs)) for e in edited.values() if e.replaces
        ),
        ceiling=_OTHER_DETAIL if uncleared or beside else 1.0,
    )


def _deciding_edits(
    first: Reply, second: Reply, question: Question, edited: Set[Numbers]
) -> Set[Numbers]:
    """The edited sentence pairs that could change the answer.

    That is all of them if no one sentence answers, and else the first in which the replies differ.
    """
    if question.kind == "open" or not question.text:
        return edited
    texts = enumerate(zip(first.texts, second.texts, strict=False))
    return edited & {next(((n, n) for n, (ours, theirs) in texts if ours != theirs), (0, 0))}


def _matters(edit: Edit, decides: bool, first: Reply, second: Reply, question: Question) -> bool:
    """Whether a small edit could change the answer, or only the words around a name or a value."""
    if not (decides and (edit.ours or edit.theirs)):
        return False
    if question.kind == "open" or not question.text:
        return edit.replaces or len(first.texts) == len(second.texts) == 1
    # Without spaces, one reply's echo of the question stands against the other's paraphrase of it.
    sides = (side for side in (edit.ours, edit.theirs) if side and is_unspaced(side[0].text))
    if question.kind != "thing" and any(all(t.novelty == ECHO for t in side) for side in sides):
        return False
    if first.head.kind == second.head.kind == "word" or _is_after_lead(edit, first):
        return True
    return edit.replaces and _is_central(edit.ours, first) and _is_central(edit.theirs, second)


def _is_after_lead(edit: Edit, reply: Reply) -> bool:
    return edit.replaces and edit.ours[0] not in reply.sentences[reply.lead]


def _is_central(terms: list[Term], reply: Reply) -> bool:
    after_head = next((b for a, b in pairwise(reply.phrases) if a is reply.head), None)
    # A word that follows a number may be a unit that no table holds.
    unit = (
        after_head if after_head and not after_head.before and reply.head.sort == "value" else None
    )
    return any(
        (phrase.weight > _CENTRAL or phrase is unit) and any(term in phrase.terms for term in terms)
        for phrase in reply.phrases
        if phrase.sentence == reply.lead and phrase.kind == "word"
    )


def _by_stance(first: Reply, second: Reply, question: Question) -> float:
    if first.stance != second.stance:
        return 0.0
    # "Yes, within 30 days" and "Yes, within 60 days" are not the same answer.
    disputed = not question.options and any(
        a.kind == "value" and min(a.weight, b.weight) > _CENTRAL
        for a, b in conflicts.replaced_facts(first, second)
    )
    return CONFLICT if disputed else 1.0


def _is_in_words(first: Reply, second: Reply, question: Question) -> bool:
    """Whether the answers are in common words, which can be reworded, unlike names or numbers."""
    kinds = {first.head.kind, second.head.kind}
    if question.kind == "open":
        return True
    if first.language is not second.language and not kinds & {"value", "literal"}:
        return True
    if question.kind == "thing":
        # A capital on a word that stands alone may be that of a name.
        rival_names = all(r.head.terms[-1].text[0].isupper() for r in (first, second))
        return "word" in kinds and "literal" not in kinds and not ("name" in kinds and rival_names)
    # In a script without capitals, names look like common words.
    return kinds == {"word"} and first.language.script is None


def _clash(first: Reply, second: Reply, numbers: Numbers) -> float:
    """1 if two sentences conflict, and 0.5 if they may."""
    ours, theirs = first.sentences[numbers[0]], second.sentences[numbers[1]]
    denied = max(conflicts.denial(ours, theirs), conflicts.denial(theirs, ours))
    links = swapped_links(ours, theirs)
    swapped = 1.0 if links - {ANY_VERB} else 0.5 * bool(links)
    if not conflicts.opposes(first, second, numbers):
        return max(denied, swapped)
    # Two reversals may cancel: "X is larger than Y" and "Y is smaller than X".
    return max(denied, 0.0 if swapped else 1.0)
