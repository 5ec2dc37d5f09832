"""The doubt of each claim, from what its witnesses say, and the doubt of a whole draft.

Every doubt lies between 0 and 1, and above one half a claim is doubtful. A score is a doubt
on the similarity's own scale, so that it can be read beside `field_scores` and `draft_tu`.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from uncertainty_guard.estimators import cocoa
from uncertainty_guard.estimators.inputs import Array

Signals = Mapping[str, float]
Weights = Mapping[str, Signals]
"""For each way in which a claim can be wrong, the weight of each signal, and a `bias`."""
Cause = Literal["context_lacks", "context_contradicts", "others_lack", "others_contradict"]

DOUBTFUL = 0.5
_CONTRADICTION_PIVOT = 0.42
_UNANIMOUS_PIVOT = 0.6
_USUAL_TOKEN_TERM = 0.3
_SILENCE = 0.1
_SECOND_WORST = 0.5
_INVENTED = 0.2
_AGREES = 0.2
_SCATTERED = 0.5


@dataclass(frozen=True)
class Scale:
    """How a similarity's distances become doubts."""

    pivot: float
    """The distance, or the CoCoA score, that gives a doubt of one half."""
    peers_overrule: bool = False
    """Whether the peers' doubt is enough, however well the model agrees with itself."""
    curve: tuple[tuple[float, ...], tuple[float, ...]] = ((0, 1), (0, 1))
    """The points of a curve that maps a distance to what it counts for in a vote."""


@dataclass(frozen=True)
class ClaimInputs:
    """What the witnesses say about one claim, as numbers.

    `contradictions` and `distances` have an array for each voice: first the model's own samples,
    and then each peer's answers.
    """

    contradictions: Sequence[Array]
    distances: Sequence[Array] | None
    """Each other answer's distance from the claim, if the claim is the answer or a part of it."""
    others: Signals | None
    """Signals of how little of the claim the other answers have, if it is only a detail."""
    context: Signals | None
    is_declared: bool
    is_short: bool
    token_term: float | None = None
    """For CoCoA, the mean negative logprob of the claim's own tokens."""
    unasked: int = 0


def of_draft(doubts: Sequence[float]) -> float:
    """The draft's doubt: that of its worst claim, raised if a second claim is doubtful too."""
    worst, second, *_ = [*sorted(doubts, reverse=True), 0.0, 0.0]
    return worst + (1 - worst) * _SECOND_WORST * max(0.0, second - DOUBTFUL) / DOUBTFUL


def as_score(doubt: float, threshold: float) -> float:
    """A doubt as a score on the similarity's scale, where one half becomes `threshold`."""
    return round(float(np.interp(doubt, (0, DOUBTFUL, 1), (0, threshold, 1))), 12)


def of_claim(claim: ClaimInputs, weights: Weights, scale: Scale) -> tuple[float, Cause]:
    from_others = _from_others(claim, weights, scale)
    if claim.context is None:
        return from_others
    from_context = from_the_context(claim.context, weights)
    if claim.is_short and any(voice.size for voice in claim.contradictions):
        # The wrong name stands in the context too, so finding a short answer there settles nothing.
        speaks = from_context[0] > DOUBTFUL and (claim.is_declared or _is_conflict(from_context))
        return max(from_others, from_context) if speaks else from_others
    unanimous: tuple[float, Cause] = _unanimous(claim.contradictions), "others_contradict"
    if not claim.is_declared and not (from_context[0] > DOUBTFUL and _is_conflict(from_context)):
        from_context = min(from_context, from_others)
    return max(from_context, unanimous) if unanimous[0] > DOUBTFUL else from_context


def odds(signals: Signals, weights: Signals) -> float:
    terms = (weight * signals[name] for name, weight in weights.items() if name != "bias")
    return math.exp(weights["bias"] + sum(terms))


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
    return doubt + (1 - doubt) * _INVENTED * invented


def softened(distances: Sequence[Array]) -> Sequence[Array]:
    """Once another model confirms a value, weak disputes count for less. Conflicts stay whole."""
    is_confirmed = any(voice.size and voice.max() <= _AGREES for voice in distances[1:])
    return [voice**2 for voice in distances] if is_confirmed else distances


def of_call(fields: Sequence[float], as_a_whole: float) -> float:
    """The worst field decides. Other answers that each dispute another field add to it."""
    worst = max(fields)
    return worst + _SCATTERED * max(0.0, as_a_whole - worst)


def _from_others(claim: ClaimInputs, weights: Weights, scale: Scale) -> tuple[float, Cause]:
    disputed = vote(claim.contradictions, Scale(_CONTRADICTION_PIVOT, peers_overrule=True))
    lacking = 0.0
    if claim.distances is not None:
        lacking = of_answer(claim.distances, claim.token_term, scale, claim.unasked)
    elif claim.others is not None:
        unsure = cocoa.TOKEN_FLOOR + (
            _USUAL_TOKEN_TERM if claim.token_term is None else claim.token_term
        )
        lacking = _chance(
            odds(claim.others, weights["unbacked"])
            * unsure
            / (cocoa.TOKEN_FLOOR + _USUAL_TOKEN_TERM)
        )
        # A detail that the others only leave out can be doubtful, but never by much.
        lacking = min(lacking, DOUBTFUL + _SILENCE * (lacking - DOUBTFUL))
    if disputed > DOUBTFUL:
        return max(disputed, lacking), "others_contradict"
    return lacking, "others_lack"


def from_the_context(signals: Signals, weights: Weights) -> tuple[float, Cause]:
    """The doubt that the context casts on a claim, and its cause.

    A claim may add to its context or change it. Either is enough, so their odds add up.
    """
    if signals.get("quoted"):
        return 0.0, "context_lacks"
    added, changed = odds(signals, weights["added"]), odds(signals, weights["changed"])
    doubt = _chance(added + changed)
    least = max(signals["conflict"], signals["absence"])
    is_changed = signals["conflict"] or min(signals["contradicts"], _chance(changed)) > DOUBTFUL
    # Above a rule's floor, the fitted doubt still orders the claims.
    floored = max(doubt, least + (1 - least) * doubt / 4) if least else doubt
    return floored, "context_contradicts" if is_changed else "context_lacks"


def _unanimous(contradictions: Sequence[Array]) -> float:
    """How far every peer contradicts a claim, or every sample if there are no peers."""
    voices = [voice for voice in contradictions[1:] if voice.size] or contradictions[:1]
    least = min((float(voice.min()) for voice in voices if voice.size), default=0.0)
    return float(np.interp(least, (0, _UNANIMOUS_PIVOT - 1e-6, 1), (0, DOUBTFUL, 0.9)))


def _is_conflict(found: tuple[float, Cause]) -> bool:
    return found[1] == "context_contradicts"


def _chance(in_odds: float) -> float:
    return in_odds / (1 + in_odds)
