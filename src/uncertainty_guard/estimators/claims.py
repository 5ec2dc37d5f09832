"""The doubt of each claim, from what its witnesses say, and the doubt of a whole draft.

Every doubt lies between 0 and 1, and above one half a claim is doubtful.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uncertainty_guard.estimators import cocoa
from uncertainty_guard.estimators.inputs import Array

DOUBTFUL = 0.5
_CONTRADICTION_PIVOT = 0.42
_USUAL_TOKEN_TERM = 0.3
_SILENCE = 0.1
_SECOND_WORST = 0.5
_INVENTED = 0.2
_AGREES = 0.2
_SCATTERED = 0.5
_CONFLICT = 0.9
_SPLIT = 0.55


@dataclass(frozen=True)
class Scale:
    """How a similarity's distances become doubts."""

    pivot: float
    """The distance, or the CoCoA score, that gives a doubt of one half."""
    peers_overrule: bool = False
    """Whether the peers' doubt is enough, however well the model agrees with itself."""
    curve: tuple[tuple[float, ...], tuple[float, ...]] = ((0, 1), (0, 1))
    """The points of a curve that maps a distance to what it counts for in a vote."""


def of_draft(doubts: Sequence[float]) -> float:
    """The draft's doubt: that of its worst claim, raised if a second claim is doubtful too."""
    worst, second, *_ = [*sorted(doubts, reverse=True), 0.0, 0.0]
    return worst + (1 - worst) * _SECOND_WORST * max(0.0, second - DOUBTFUL) / DOUBTFUL


def of_disputes(contradictions: Sequence[Array]) -> float:
    """From each voice's chance of contradicting a claim. The samples come first."""
    return vote(contradictions, Scale(_CONTRADICTION_PIVOT, peers_overrule=True))


def of_lone_detail(lacking: float, token_term: float | None) -> float:
    """A detail that the others only leave out can be doubtful, but never by much."""
    unsure = cocoa.TOKEN_FLOOR + (_USUAL_TOKEN_TERM if token_term is None else token_term)
    weighted = lacking * unsure / (cocoa.TOKEN_FLOOR + _USUAL_TOKEN_TERM)
    doubt = weighted / (weighted + 1 - lacking)
    return min(doubt, DOUBTFUL + _SILENCE * (doubt - DOUBTFUL))


def vote(distances: Sequence[Array], scale: Scale) -> float:
    """The doubt from these distances. Each model has one vote, however many answers it gave."""
    distances = [np.interp(voice, *scale.curve) for voice in distances]
    means = [float(voice.mean()) for voice in distances if voice.size]
    peers = [float(voice.mean()) for voice in distances[1:] if voice.size]
    of_all, of_peers = np.interp(
        [np.mean(means or 0.0), np.mean(peers or 0.0)], (0, scale.pivot, 1), (0, DOUBTFUL, 1)
    )
    if scale.peers_overrule and of_peers > DOUBTFUL:
        return float(max(of_all, DOUBTFUL + (of_peers - DOUBTFUL) / 4))
    return float(of_all)


def of_answer(
    distances: Sequence[Array], token_term: float | None, scale: Scale, unasked: int = 0
) -> float:
    if token_term is None:
        return vote(distances, scale)
    # Samples that were not asked for are taken to be like the rest.
    planned = np.append(distances[0], [distances[0].mean()] * unasked)
    score = cocoa.smoothed(token_term, 1 - planned)
    return score / (score + scale.pivot)


def of_field(
    distances: Sequence[Array],
    invented: float,
    token_term: float | None,
    scale: Scale,
    unasked: int,
) -> float:
    """A value that nobody gave is somewhat doubtful even if all agree on it."""
    doubt = of_answer(softened(distances), token_term, scale, unasked)
    disputes = [float(np.mean(voice >= _CONFLICT)) for voice in distances[1:] if voice.size]
    if disputes and np.mean(disputes) >= DOUBTFUL:
        # Half of the peers' answers give another value, however sure the model is of its own.
        doubt = max(doubt, _SPLIT)
    return doubt + (1 - doubt) * _INVENTED * invented


def softened(distances: Sequence[Array]) -> Sequence[Array]:
    """Once another model confirms a value, weak disputes count for less. Conflicts stay whole."""
    is_confirmed = any(voice.size and voice.max() <= _AGREES for voice in distances[1:])
    return [voice**2 for voice in distances] if is_confirmed else distances


def of_call(fields: Sequence[float], as_a_whole: float) -> float:
    """The worst field decides. Other answers that each dispute another field add to it."""
    worst = max(fields)
    return worst + _SCATTERED * max(0.0, as_a_whole - worst)
