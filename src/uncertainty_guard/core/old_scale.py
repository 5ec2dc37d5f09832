"""The scale of claim scores before scoring revision 5, which stored files still hold."""

from __future__ import annotations

from typing import Any

import numpy as np

from uncertainty_guard.core.record import ScoringSetup

_FIRST_ON_THIS_SCALE = 5
_OLD_THRESHOLDS = {
    "default": 0.29,
    "accurate": 0.29,
    "cross-encoder": 0.24,
    "rouge-l": 0.24,
    "jaccard": 0.24,
    "nli-entailment": 0.12,
    "nli-contradiction": 0.12,
}
_OF_ANY_OTHER = 0.14


def is_on_old_scale(settings: ScoringSetup) -> bool:
    return settings.scoring_revision < _FIRST_ON_THIS_SCALE


def from_old_scale(scores: Any, similarity: str) -> Any:
    """One score or many. The similarity's old threshold becomes 0.5, and 0 and 1 stay."""
    old = np.asarray(scores, dtype=float)
    pivot = _OLD_THRESHOLDS.get(similarity, _OF_ANY_OTHER)
    new = np.interp(old, (0, pivot, 1), (0, 0.5, 1)).round(12)
    return np.where((old < 0) | (old > 1), old, new).tolist()
