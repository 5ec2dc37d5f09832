"""Measures how far a log's scores have moved from those that a policy was certified on."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import kstwobign

from uncertainty_guard.scoring.policy import Curve

_SURPRISE = 0.01
_NOTABLE_GAP = 0.05


def score_spread(scores: pd.Series, threshold: float) -> Curve:
    """The share of rows at or below each of some scores, against which drift is measured.

    Rows with no score are above every cut, so a rise in failures shows as drift too.
    """
    quantiles = scores.quantile(np.linspace(0.05, 1, 20), interpolation="lower")
    # Just above each quantile, so that a tie does not cross its cut by another machine's rounding.
    cuts = sorted({threshold, *(float(f"{cut + 1e-5 * (1 + abs(cut)):.7g}") for cut in quantiles)})
    shares = (round(float((scores <= cut).mean()), 6) for cut in cuts)
    return Curve(tuple(cuts), tuple(shares), len(scores))


def measure_drift(scores: pd.Series, then: Curve, threshold: float) -> dict[str, Any]:
    """A two-sample Kolmogorov-Smirnov test at the stored cuts, which errs towards no drift."""
    now = np.array([(scores <= cut).mean() for cut in then.scores])
    gap = float(np.abs(now - then.shares).max())
    p_value = float(kstwobign.sf(gap * math.sqrt(1 / (1 / len(scores) + 1 / then.rows))))
    return {
        "drifted": p_value < _SURPRISE and gap > _NOTABLE_GAP,
        "largest_gap": gap,
        "p_value": p_value,
        "coverage_then": float(np.interp(threshold, then.scores, then.shares)),
        "coverage_now": float((scores <= threshold).mean()),
    }
