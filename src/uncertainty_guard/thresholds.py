"""The built-in thresholds of each named similarity. None of them is certified.

benchmarks/default_thresholds.py chooses them from recorded answers.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from uncertainty_guard.estimators.cocoa import DISTANCE_FLOOR, TOKEN_FLOOR

_METHODS = ("draft_tu", "cocoa_smoothed", "draft_au", "au", "eu", "tu")
_METHODS_OF_COCOA = ("cocoa_msp", "cocoa_ppl", "cocoa_mte")


@dataclass(frozen=True)
class Defaults:
    contradiction: float
    """Two answers at this distance or more contradict; closer ones count as the same."""
    thresholds: dict[str, float]


def highest_allowed(method: str, contradiction: float) -> float:
    """A default of `auto` lies below this, so that a draft is routed if all others contradict it.

    Each is the least score of such a draft: with one peer against the model's own unanimous
    samples, or without peers, for any logprobs and any number of samples.
    """
    least = {
        "draft_tu": contradiction / 2,
        "draft_au": contradiction,
        "cocoa_smoothed": TOKEN_FLOOR * min(contradiction, (contradiction + DISTANCE_FLOOR) / 2),
    }
    return least.get(method, math.inf)


def _defaults(contradiction: float, *thresholds: float) -> Defaults:
    return Defaults(contradiction, dict(zip(_METHODS + _METHODS_OF_COCOA, thresholds, strict=True)))


DEFAULTS: dict[str, Defaults] = {
    "default": _defaults(0.6, 0.29, 0.14, 0.4, 0.2, 0.2, 0.4, 0.3, 0.08, 0.15),
    "cosine": _defaults(0.3, 0.14, 0.085, 0.28, 0.14, 0.14, 0.28, 0.3, 0.08, 0.15),
    "cross-encoder": _defaults(0.5, 0.24, 0.14, 0.47, 0.24, 0.24, 0.47, 0.3, 0.08, 0.15),
    "nli-entailment": _defaults(0.25, 0.12, 0.07, 0.24, 0.14, 0.14, 0.28, 0.3, 0.08, 0.15),
    "nli-contradiction": _defaults(0.25, 0.12, 0.07, 0.24, 0.14, 0.14, 0.28, 0.3, 0.08, 0.15),
    "rouge-l": _defaults(0.5, 0.24, 0.14, 0.47, 0.24, 0.24, 0.47, 0.3, 0.08, 0.15),
    "jaccard": _defaults(0.5, 0.24, 0.14, 0.47, 0.24, 0.24, 0.47, 0.3, 0.08, 0.15),
}
# Both give their values on one scale, and `default` can be run on far more rows.
DEFAULTS["accurate"] = DEFAULTS["default"]


def defaults_for(similarity: str) -> Defaults:
    """A similarity that is not ours borrows those of `cosine`, and its verdicts say so."""
    return DEFAULTS.get(similarity, DEFAULTS["cosine"])
