"""The built-in thresholds of each named similarity. None of them is certified.

benchmarks/default_thresholds.py chooses them from recorded answers.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from uncertainty_guard.estimators.claims import DOUBTFUL, Scale
from uncertainty_guard.estimators.cocoa import DISTANCE_FLOOR, TOKEN_FLOOR
from uncertainty_guard.estimators.methods import CLAIM_METHODS, WHOLE_ANSWER_OF

_OF_ANSWERS = {
    "claim_tu": Scale(0.47, peers_overrule=True, curve=((0, 0.2, 0.9, 1), (0, 0.1, 0.97, 1)))
}
"""For text under `default`. One peer of three may dissent, and one of two may not. The curve keeps
the small distances of rewordings from adding up to a dissent."""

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
    by_method = dict(zip(_METHODS + _METHODS_OF_COCOA, thresholds, strict=True))
    return Defaults(contradiction, by_method | dict.fromkeys(CLAIM_METHODS, DOUBTFUL))


DEFAULTS: dict[str, Defaults] = {
    "default": _defaults(0.6, 0.29, 0.16, 0.3, 0.2, 0.3, 0.59, 0.09, 0.009, 0.022),
    "cosine": _defaults(0.3, 0.14, 0.089, 0.29, 0.31, 0.081, 0.36, 0.19, 0.035, 0.018),
    "cross-encoder": _defaults(0.5, 0.24, 0.14, 0.37, 0.37, 0.19, 0.44, 0.3, 0.079, 0.021),
    "nli-entailment": _defaults(0.25, 0.12, 0.074, 0.24, 0.46, 0.16, 0.77, 0.14, 0.071, 0.021),
    "nli-contradiction": _defaults(
        0.25, 0.12, 0.074, 0.12, 0.11, 0.19, 0.37, 0.013, 0.0031, 0.0012
    ),
    "rouge-l": _defaults(0.5, 0.24, 0.14, 0.49, 0.44, 0.59, 0.6, 0.23, 0.04, 0.035),
    "jaccard": _defaults(0.5, 0.24, 0.14, 0.49, 0.49, 0.66, 0.66, 0.25, 0.068, 0.065),
}
# Both give their values on one scale, and `default` can be run on far more rows.
DEFAULTS["accurate"] = DEFAULTS["default"]


def defaults_for(similarity: str) -> Defaults:
    """A similarity that is not ours borrows those of `cosine`, and its verdicts say so."""
    return DEFAULTS.get(similarity, DEFAULTS["cosine"])


def scale_for(similarity: str, method: str, is_call: bool) -> Scale:
    """A whole answer is doubtful where the method that compares whole answers would route it."""
    defaults = defaults_for(similarity)
    if defaults is DEFAULTS["default"] and method in _OF_ANSWERS and not is_call:
        return _OF_ANSWERS[method]
    return Scale(defaults.thresholds[WHOLE_ANSWER_OF.get(method, "draft_au")])
