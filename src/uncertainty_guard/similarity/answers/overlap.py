"""How far the answer of one reply is also the answer of the other, by their terms alone."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import numpy as np
from rapidfuzz.distance import Levenshtein

from uncertainty_guard.similarity.answers.gist import Gist
from uncertainty_guard.similarity.answers.question import Question
from uncertainty_guard.similarity.answers.terms import Term, folded

_SAYS_MORE = 0.15
"""The most that is lost when one reply says all that the other does, and more."""
_FULL_STANDING = 0.45
"""A match with less than this share of a term's weight is only a passing mention."""
_OUTRANKED = 2.5
_RIVALRY = (0.35, 0.6, 1.0), (1.0, 0.45, 0.1)
"""The weight of two terms of one sort that each reply has alone, and the agreement left."""
_TRIED = 30
"""A term is tried against this many of the other's weightiest, if none has its very key."""
_DISTINCT = frozenset("north south east west northern southern new old upper lower".split())  # noqa: SIM905

Matches = dict[Term, tuple[float, Term]]


@dataclass(frozen=True)
class Overlap:
    value: float
    likeness: float
    """The share of both replies' weight that the other has, wherever it stands."""
    ceiling: float
    """No model may raise the value above it. It is low for rival names or values."""
    unmatched: frozenset[Term]
    """The terms of either reply that the other lacks."""


def overlap(first: Gist, second: Gist, question: Question) -> Overlap:
    ours, theirs = _matches(first, second), _matches(second, first)
    _match_acronyms(first, second, ours, theirs)
    _match_acronyms(second, first, theirs, ours)
    kept = _with_standing(ours, second, theirs), _with_standing(theirs, first, ours)
    less, more = sorted([_share(first, kept[0], 2), _share(second, kept[1], 2)])
    left, right = _rivals(first, kept[0]), _rivals(second, kept[1])
    sorts = left.keys() & right.keys() - {"word"}
    if is_explanation := question.wants == "text":
        # Two explanations may each add their own details. One value in place of another is none.
        sorts = {s for s in sorts - {"name", "fuller"} if len(left[s]) == len(right[s]) == 1}
    rivalry = max((min(left[sort][0], right[sort][0]) for sort in sorts), default=0.0)
    ceiling = float(np.interp(rivalry, *_RIVALRY))
    if not is_explanation:
        ceiling *= min(_whole(first, ours, question), _whole(second, theirs, question))
    unmatched = frozenset([*first.terms, *second.terms]) - ours.keys() - theirs.keys()
    likeness = fmean(
        _share(gist, {term: agrees for term, (agrees, _) in found.items()}, 1)
        for gist, found in ((first, ours), (second, theirs))
    )
    value = (more - _SAYS_MORE * (more - less)) * ceiling
    return Overlap(value, likeness, ceiling, unmatched)


def _agreement(one: Term, other: Term) -> float:
    if one.value and other.value:
        return one.value.agreement(other.value)
    short, long = sorted((one.key, other.key), key=len)
    if short == long:
        # Simon is not Simone, though they share a stem.
        ours, theirs = folded(one.text), folded(other.text)
        return float(
            not (one.sort == other.sort == "name" and f"{min(ours, theirs)}e" == max(ours, theirs))
        )
    if not {one.sort, other.sort} <= {"name", "word"}:
        return 0.0
    # Other scripts add an ending to a name, and Korean a whole word.
    is_inflected = len(short) > 3 and not short.isascii() and long.startswith(short)
    is_inflected &= len(long) - len(short) == 1 or "\u1100" <= short[0] <= "\u11ff"
    # A long name is spelled in several ways, which begin and end alike.
    is_respelled = len(short) > 8 and (short[:4], short[-1]) == (long[:4], long[-1])
    is_respelled &= one.sort == other.sort == "name" and Levenshtein.distance(short, long) == 1
    is_initial = (
        one.sort == other.sort == "name"
        and long[0] == short
        and not (one.text + other.text).isupper()
    )
    return 0.9 if is_inflected or is_respelled else 0.7 if is_initial else 0.0


def _matches(gist: Gist, other: Gist) -> Matches:
    by_key = {term.key: term for term in reversed(other.terms)}
    found: Matches = {}
    for number, term in enumerate(gist.terms):
        tried = [by_key[term.key]] if term.key in by_key else []
        if term.value or (not tried and number < _TRIED):
            tried += [one for one in other.terms[:_TRIED] if one.value or one.key[0] == term.key[0]]
        scored = [(agrees, one) for one in tried if (agrees := _agreement(term, one))]
        if scored:
            found[term] = max(scored, key=lambda match: match[0] * match[1].weight)
    return found


def _match_acronyms(gist: Gist, other: Gist, ours: Matches, theirs: Matches) -> None:
    """Lets "UK" stand for "United Kingdom"."""
    names = [term for term in other.sentences[other.lead] if term.sort == "name"]
    initials = "".join(term.key[0] for term in names)
    for term in gist.terms[:_TRIED]:
        is_acronym = term.sort == "name" and term.text.isupper() and len(term.key) > 1
        if is_acronym and term not in ours and (at := initials.find(term.key)) >= 0:
            ours[term] = 0.9, names[at]
            theirs |= dict.fromkeys(names[at : at + len(term.key)], (0.9, term))


def _with_standing(matches: Matches, other: Gist, theirs: Matches) -> dict[Term, float]:
    """A match counts for little if the other reply mentions it in passing, or prefers another."""
    preferred = [
        t
        for t in other.terms[:_TRIED]
        if t.sort != "word" and (t not in theirs or theirs[t][1].weight < _FULL_STANDING * t.weight)
    ]
    kept = {}
    for term, (agrees, match) in matches.items():
        standing = min(1.0, match.weight / (_FULL_STANDING * term.weight)) if term.weight else 0.0
        rival = next(
            (t for t in preferred if t.sort == match.sort and t.phrase != match.phrase), match
        )
        kept[term] = agrees * standing * min(1.0, match.weight / (rival.weight or 1)) ** _OUTRANKED
    return kept


def _share(gist: Gist, kept: dict[Term, float], focus: int) -> float:
    """The share of a reply's weight that the other has. `focus` favours the likeliest answer."""
    distinct = {term.key: term for term in reversed(gist.terms)}.values()
    total = sum(term.weight**focus for term in distinct)
    return sum(term.weight**focus * kept.get(term, 0.0) for term in distinct) / (total or 1)


def _rivals(gist: Gist, kept: dict[Term, float]) -> dict[str, list[float]]:
    """By sort, the weights of the terms that the other reply lacks, in falling order.

    A word that only makes a name fuller has its own sort, so it is no rival to the bare name.
    """
    found = {term.phrase for term, agrees in kept.items() if agrees > 0.7}
    rivals: dict[str, list[float]] = {}
    for term in gist.terms:
        if kept.get(term, 0.0) < _FULL_STANDING:
            sort = "fuller" if term.sort == "name" and term.phrase in found else term.sort
            rivals.setdefault(sort, []).append(term.weight)
    return rivals


def _whole(gist: Gist, matches: Matches, question: Question) -> float:
    """A factor that is low if the other reply has only a part of a list or of a place's name."""
    listed = [t for t in gist.terms if t.series == gist.terms[0].series and t.weight > 0.5]
    for one, other in pairwise(gist.clause):
        is_of_name = one.sort == other.sort == "name" and other in listed and other in matches
        narrows = is_of_name and (question.wants == "place" or one.key in _DISTINCT)
        if one not in matches and one.novelty == 1 and (narrows or one.key in ("half", "former")):
            return 0.3
    # George W. Bush is not George H. W. Bush.
    initials = {
        t in matches and matches[t][0] == 1 for t in listed if len(t.key) == 1 and t.sort == "name"
    }
    if len(initials) > 1:
        return 0.3
    items = {term.phrase for term in listed}
    if len(items) < 2 or not any(term.key == "and" for term in gist.clause):
        return 1.0
    shared = len({term.phrase for term in listed if term in matches})
    # One item may be a bare answer. Two make a list, which then leaves something out.
    return 0.3 if 1 < shared < len(items) else 0.3 + 0.7 * shared / len(items)
