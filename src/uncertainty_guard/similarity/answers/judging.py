"""Weighs the cheap signals on one pair, and says whether a model has to look at it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from uncertainty_guard.similarity.answers import conflicts
from uncertainty_guard.similarity.answers.overlap import Overlap, overlap
from uncertainty_guard.similarity.answers.phrases import Phrase
from uncertainty_guard.similarity.answers.question import ECHO, Question
from uncertainty_guard.similarity.answers.reply import Reply
from uncertainty_guard.similarity.answers.roles import ANY_VERB, swapped_links
from uncertainty_guard.similarity.base import Pair

CONFLICT = 0.05
_AGREED = 0.8
_OTHER_DETAIL = 0.5
"""The most that two replies get for one answer with different facts beside it."""
_CENTRAL = 0.45
"""From this weight on, a name or a value is part of the answer."""
_CENTRAL_WORD = 0.55

Numbers = tuple[int, int]
"""A sentence of each reply."""


@dataclass(frozen=True)
class Judgement:
    value: float
    open: bool = False
    """The words differ, and may still mean the same."""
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
    replaced = [*conflicts.replacements(first, second), *_lone_rivals(shared, parallel)]
    facts = [(a, b) for a, b in replaced if a.kind != "word" and b.kind != "word"]
    if (
        1 in clashes.values()
        or any(min(a.weight, b.weight) > _CENTRAL for a, b in facts)
        or (question.has_role("order") and conflicts.reorders(first, second))
    ):
        return Judgement(CONFLICT * (1 + shared.value))
    beside = any(
        (a.sentence, b.sentence) == (first.lead, second.lead)
        and not (a.terms[0].aside or b.terms[0].aside)
        for a, b in facts
    )
    # With no question, any word may be the one that matters.
    least = _CENTRAL_WORD if question.text else 0.1
    reworded = [
        (a, b)
        for a, b in replaced
        if min(a.weight, b.weight) > least and (a.sentence, b.sentence) in clashes
    ]
    doubts = {n for n in parallel if clashes[n]} | {(a.sentence, b.sentence) for a, b in reworded}
    unread = any(clashes.values()) and not (first.is_english and second.is_english)
    return Judgement(
        shared.value,
        open=question.kind == "open" or (in_words and shared.value < _AGREED),
        doubts=tuple(sorted(doubts)),
        differences=tuple(dict.fromkeys((a.text, b.text) for a, b in reworded)),
        ceiling=2 * CONFLICT if unread else _OTHER_DETAIL if beside else 1.0,
    )


def _by_stance(first: Reply, second: Reply, question: Question) -> float:
    if first.stance != second.stance:
        return 0.0
    # "Yes, within 30 days" and "Yes, within 60 days" are not the same answer.
    disputed = not question.options and any(
        a.kind == "value" and min(a.weight, b.weight) > _CENTRAL
        for a, b in conflicts.replacements(first, second)
    )
    return CONFLICT if disputed else 1.0


def _is_in_words(first: Reply, second: Reply, question: Question) -> bool:
    """Whether the answers can be reworded. A name or a number is just the same or not."""
    kinds = {first.head.kind, second.head.kind}
    if question.kind == "open":
        return True
    if first.language is not second.language and not kinds & {"value", "literal"}:
        return True
    if question.kind == "thing":
        return "word" in kinds and "literal" not in kinds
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


def _lone_rivals(shared: Overlap, parallel: list[Numbers]) -> Iterator[tuple[Phrase, Phrase]]:
    """Where parallel sentences each have just one phrase of some sort that the other lacks."""
    ours, theirs = _by_place(shared.ours), _by_place(shared.theirs)
    for number, other in parallel:
        for sort in ("name", "value", "date", "word"):
            left, right = ours.get((number, sort), []), theirs.get((other, sort), [])
            if len(left) == len(right) == 1:
                yield left[0], right[0]


def _by_place(phrases: list[Phrase]) -> dict[tuple[int, str], list[Phrase]]:
    found: dict[tuple[int, str], list[Phrase]] = {}
    for phrase in phrases:
        if phrase.novelty > ECHO:
            found.setdefault((phrase.sentence, phrase.sort), []).append(phrase)
    return found
