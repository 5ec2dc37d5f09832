"""How far the likeliest answer of each reply is also the answer of the other."""

from __future__ import annotations

from dataclasses import dataclass

from uncertainty_guard.similarity.answers.matching import Match
from uncertainty_guard.similarity.answers.phrases import Phrase, is_date
from uncertainty_guard.similarity.answers.reply import Reply

_LEAST_WEIGHT = 0.1
_FOCUS = 3
"""Weights are raised to this power, so that the likeliest answer counts for most."""
_FULL_STANDING = 0.7
"""A match that weighs this much in its own reply is its answer, and not a passing mention."""
_SAYS_MORE = 0.15
"""The most that is lost when one reply says all that the other does, and more."""

Matches = dict[Phrase, Match]


@dataclass(frozen=True)
class Overlap:
    value: float
    rivalry: float
    """How prominently each gives a name or a value where the other gives another."""


def overlap(first: Reply, second: Reply) -> Overlap:
    ours, theirs = _matches(first, second), _matches(second, first)
    less, more = sorted((_support(ours), _support(theirs)))
    listed = min(_list_share(first, ours), _list_share(second, theirs))
    rivals, their_rivals = _unmatched(ours), _unmatched(theirs)
    rivalry = max((min(w, their_rivals.get(sort, 0.0)) for sort, w in rivals.items()), default=0.0)
    value = (more - _SAYS_MORE * (more - less)) * listed * (1 - 0.9 * rivalry**_FOCUS)
    return Overlap(value, rivalry)


def _matches(reply: Reply, other: Reply) -> Matches:
    return {p: other.index.find(p) for p in reply.phrases if p.weight >= _LEAST_WEIGHT}


def _support(matches: Matches) -> float:
    found = total = 0.0
    for phrase, match in matches.items():
        share = phrase.weight**_FOCUS * (len(phrase.terms) if phrase.kind == "word" else 1)
        total += share
        if match.phrase:
            standing = min(1.0, match.phrase.weight / (_FULL_STANDING * phrase.weight))
            found += share * match.agreement * standing**0.7
    return found / total


def _list_share(reply: Reply, matches: Matches) -> float:
    """A list is only as good as the share of its members that the other reply has too."""
    series = reply.head.series
    members = [m for p, m in matches.items() if p.series == series and p.weight > 0.5]
    if len(members) < 2:
        return 1.0
    return 0.2 + 0.8 * sum(match.agreement > 0.4 for match in members) / len(members)


def _unmatched(matches: Matches) -> dict[str, float]:
    weights: dict[str, float] = {}
    for phrase, match in matches.items():
        if phrase.kind != "word" and match.agreement < 0.4 and not phrase.negated:
            sort = "date" if is_date(phrase.terms[0]) else phrase.kind
            weights[sort] = max(weights.get(sort, 0.0), phrase.weight)
    return weights
