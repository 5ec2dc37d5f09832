"""CoCoA: a token term joined with the draft's distance from its samples."""

from __future__ import annotations

import math

from uncertainty_guard.estimators.inputs import Array

# Without floors, sure logprobs hide samples that disagree, and the other way round.
TOKEN_FLOOR = 0.3
DISTANCE_FLOOR = 0.5


def consistency(to_samples: Array) -> float:
    return float(1 - to_samples.mean())


def cocoa(token_term: float, to_samples: Array) -> float:
    return token_term * consistency(to_samples)


def additive(token_term: float, to_samples: Array) -> float:
    return token_term + consistency(to_samples)


def probability(token_term: float, to_samples: Array) -> float:
    return cocoa(-math.expm1(-token_term), to_samples)


def full_sample(token_term: float, among_samples: Array) -> float:
    return cocoa(token_term, among_samples)


def smoothed(ppl: float, to_samples: Array) -> float:
    distance = (float((1 - to_samples).sum()) + DISTANCE_FLOOR) / (to_samples.size + 1)
    return (ppl + TOKEN_FLOOR) * distance
