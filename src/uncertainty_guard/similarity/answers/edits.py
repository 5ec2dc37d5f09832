"""Finds the sentences of two replies that look alike, and what was changed between them."""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import Literal

from rapidfuzz import fuzz, process
from rapidfuzz.distance import Indel

from uncertainty_guard.similarity.answers.gist import Gist
from uncertainty_guard.similarity.answers.question import ECHO, Question
from uncertainty_guard.similarity.answers.terms import DENIALS, Term
from uncertainty_guard.similarity.base import Pair

_ALIKE = 0.5
_CENTRAL = 0.4
_MOST_SENTENCES = 200
# The NLI model takes some of these for synonyms, so it is not asked.
_OPPOSITES = """on off, and or, to from, he she, up down, over under, above below, before after,
more less, most least, maximum minimum, left right, won lost, profit loss, bought sold,
once twice, guilty innocent, convicted acquitted, higher lower, larger smaller,
daily weekly monthly yearly"""
_SCALES = {word: scale for scale in _OPPOSITES.split(",") for word in scale.split()}
_TURNS = DENIALS | {"fail", "refus"}

Kind = Literal["conflict", "central", "beside"]
"""No model may excuse a conflict. A central edit must be shown to mean the same. An edit beside
the answer must only not contradict."""


@dataclass(frozen=True)
class Edit:
    texts: Pair
    kind: Kind
    is_lead: bool


def edits(first: Gist, second: Gist, unmatched: Set[Term], question: Question) -> Iterator[Edit]:
    for i, j in _counterparts(first, second):
        one, other = _words(first.sentences[i]), _words(second.sentences[j])
        is_lead = (i, j) == (first.lead, second.lead)
        is_alike = Indel.normalized_similarity(_keys(one), _keys(other)) >= _ALIKE
        # Where pairs of letters stand for words, one changed letter changes two of them.
        is_alike |= not first.is_english and fuzz.ratio(first.texts[i], second.texts[j]) > 60
        scopes = (one, other) if is_alike or not is_lead else (first.clause, second.clause)
        changes = list(_changes(one, other, unmatched, is_alike))
        replaced = [(ours, theirs) for ours, theirs in changes if ours and theirs]
        kind: Kind | None = None
        if _swaps(one, other, question) or any(_are_rivals(*change) for change in replaced):
            kind = "conflict"
        elif (
            len({_TURNS.isdisjoint(_keys(scope)) for scope in scopes}) > 1
            or _reorders(one, other)
            or any(_is_central(*change) for change in replaced)
            # No list holds the denials of every language.
            or (
                is_alike
                and not first.is_english
                and any(t.novelty > ECHO for a, b in changes for t in a + b)
            )
        ):
            kind = "central"
        elif len(replaced) == 1 or not (is_lead or is_alike):
            kind = "beside"
        if kind:
            yield Edit((first.texts[i], second.texts[j]), kind, is_lead)


def look_alike(one: Term, other: Term) -> bool:
    """Models know rare words only by their spelling, and take prednisone for prednisolone."""
    ours, theirs = one.text.lower(), other.text.lower()
    return (
        one.key != other.key
        and ours[:3] == theirs[:3]
        and ours[-2:] == theirs[-2:]
        and fuzz.ratio(ours, theirs) > 70
    )


def _words(terms: list[Term]) -> list[Term]:
    return [term for term in terms if term.sort != "mark"]


def _keys(terms: list[Term]) -> list[str]:
    return [term.key for term in terms]


def _counterparts(first: Gist, second: Gist) -> list[tuple[int, int]]:
    """The sentences that answer, those that look alike, and the first that differ in two twins."""
    ours, theirs = (
        {
            n: _keys(_words(gist.sentences[n]))
            for n, text in enumerate(gist.texts)
            if text not in same
        }
        for gist, same in ((first, set(second.texts)), (second, set(first.texts)))
    )
    pairs = {(first.lead, second.lead)}
    if ours and theirs and 2 * len(ours) <= len(first.texts) == len(second.texts):
        pairs.add((min(ours), min(theirs)))
    for number, keys in list(ours.items())[:_MOST_SENTENCES]:
        if found := process.extractOne(
            keys, theirs, scorer=Indel.normalized_similarity, score_cutoff=_ALIKE
        ):
            pairs.add((number, found[2]))
    return sorted(pairs)


def _changes(
    one: list[Term], other: list[Term], unmatched: Set[Term], is_alike: bool
) -> Iterator[tuple[list[Term], list[Term]]]:
    """The words that stand in one place of two sentences, and nowhere else in the other one.

    In sentences that are not alike, only the words after a shared number, which may be units.
    """
    blocks = Indel.opcodes(_keys(one), _keys(other)).as_matching_blocks()
    shared = set(_keys(one)) & set(_keys(other))
    ends = [(0, 0), *((block.a + block.size, block.b + block.size) for block in blocks)]
    for (i, j), block in zip(ends, blocks, strict=False):
        gaps = one[i : block.a], other[j : block.b]
        if not is_alike:
            gaps = (gaps[0][:1], gaps[1][:1]) if i and one[i - 1].sort == "number" else ([], [])
        ours, theirs = (
            [
                t
                for t in gap
                if t.is_content and (t in unmatched or (t.sort == "word" and t.key not in shared))
            ]
            for gap in gaps
        )
        yield gaps if len(gaps[0] + gaps[1]) == 2 and _are_opposed(*gaps) else (ours, theirs)


def _are_opposed(ours: list[Term], theirs: list[Term]) -> bool:
    left, right = ({_SCALES.get(term.text.lower()) for term in side} for side in (ours, theirs))
    return bool(left & right - {None})


def _are_rivals(ours: list[Term], theirs: list[Term]) -> bool:
    left, right = ({term.sort for term in side if term.novelty > ECHO} for side in (ours, theirs))
    if len(ours + theirs) > 6:
        return False
    return (
        bool(left & right - {"word"})
        or look_alike(ours[0], theirs[0])
        or _are_opposed(ours, theirs)
    )


def _is_central(ours: list[Term], theirs: list[Term]) -> bool:
    if any(all(term.novelty == ECHO for term in side) for side in (ours, theirs)):
        return False
    return any(term.weight > _CENTRAL for term in ours + theirs)


def _swaps(one: list[Term], other: list[Term], question: Question) -> bool:
    """Whether two terms have traded places, and are not items of a list in any order."""
    changed = [(a, b) for a, b in zip(one, other, strict=False) if a.key != b.key]
    if len(one) != len(other) or len(changed) < 2:
        return False
    if question.wants == "order":
        return sorted(_keys(one)) == sorted(_keys(other))
    (a, b), (c, d), *more = changed
    is_listed = a.series == c.series and a.phrase != c.phrase
    return (
        not (more or is_listed)
        and (a.key, b.key) == (d.key, c.key)
        and a.is_content
        and c.is_content
    )


def _reorders(one: list[Term], other: list[Term]) -> bool:
    """Whether nearly the same words stand in another order, or only one sentence is passive."""
    ours, theirs = ([t.key for t in terms if t.is_content] for terms in (one, other))
    shared = set(ours) & set(theirs)
    parts = {t.series for t in one if t.key in shared and t.novelty > ECHO and t.weight > 0.2}
    is_moved = [key for key in ours if key in shared] != [key for key in theirs if key in shared]
    is_turned = ("by" in _keys(one)) != ("by" in _keys(other))
    return len(parts) > 1 and len(set(ours) ^ set(theirs)) <= 2 and (is_moved or is_turned)
