"""How far the likeliest answer of each reply is also the answer of the other."""

from __future__ import annotations

from dataclasses import dataclass

from uncertainty_guard.similarity.answers.read.matching import Match
from uncertainty_guard.similarity.answers.read.phrases import Phrase
from uncertainty_guard.similarity.answers.read.reply import Reply

_LEAST_WEIGHT = 0.1
_FOCUS = 2
"""Weights are raised to this power, so that the likeliest answer counts for most."""
_FULL_STANDING = 0.8
"""A match that weighs this much in its own reply is its answer, and not a passing mention."""
_OUTRANKED = 0.5
"""The factor for a match in a reply whose likeliest answer is another name or value."""
_SAYS_MORE = 0.15
"""The most that is lost when one reply says all that the other does, and more."""
_FOUND = 0.4

Matches = dict[Phrase, Match]


@dataclass(frozen=True)
class Overlap:
    value: float
    ours: list[Phrase]
    """The phrases of the first reply that the second lacks."""
    theirs: list[Phrase]


def overlap(first: Reply, second: Reply) -> Overlap:
    ours, theirs = _matches(first, second), _matches(second, first)
    less, more = sorted((_support(ours, second, theirs), _support(theirs, first, ours)))
    listed = min(_list_share(first, ours), _list_share(second, theirs))
    left, right = _unmatched(ours), _unmatched(theirs)
    # Each gives a name or a value where the other gives another.
    rivals = _weightiest(right)
    rivalry = max(
        (min(w, rivals.get(sort, 0.0)) for sort, w in _weightiest(left).items()), default=0
    )
    value = (more - _SAYS_MORE * (more - less)) * listed * (1 - 0.9 * rivalry**3)
    return Overlap(value, left, right)


def _matches(reply: Reply, other: Reply) -> Matches:
    return {p: other.index.find(p) for p in reply.phrases if p.weight >= _LEAST_WEIGHT}


def _support(matches: Matches, other: Reply, theirs: Matches) -> float:
    head = other.head
    has_own_answer = head.kind != "word" and theirs[head].agreement < _FOUND
    found = total = 0.0
    for phrase, match in matches.items():
        share = phrase.weight**_FOCUS * (len(phrase.terms) if phrase.kind == "word" else 1)
        total += share
        if match.phrase:
            standing = min(1.0, match.phrase.weight / (_FULL_STANDING * phrase.weight)) ** 0.7
            if has_own_answer and match.phrase.sort == head.sort and match.phrase.weight < 0.9:
                standing *= _OUTRANKED
            found += share * match.agreement * standing
    return found / total


def _list_share(reply: Reply, matches: Matches) -> float:
    """A factor from 0.3 to 1, by the share of a listed answer's items that the other reply has."""
    series = reply.head.series
    members = [m for p, m in matches.items() if p.series == series and p.weight > 0.5]
    if len(members) < 2:
        return 1.0
    return 0.3 + 0.7 * sum(match.agreement > _FOUND for match in members) / len(members)


def _unmatched(matches: Matches) -> list[Phrase]:
    return [
        phrase
        for phrase, match in matches.items()
        if match.agreement < (0.7 if phrase.kind == "word" else _FOUND) and not phrase.negated
    ]


def _weightiest(phrases: list[Phrase]) -> dict[str, float]:
    ranked = sorted(phrases, key=lambda phrase: phrase.weight)
    return {phrase.sort: phrase.weight for phrase in ranked if phrase.kind != "word"}
