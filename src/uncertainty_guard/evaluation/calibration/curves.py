"""A policy's two curves, the chance of error and the spread of scores, and their later tests."""

from __future__ import annotations

import base64
import hashlib
import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import kstwobign
from sklearn.isotonic import isotonic_regression

from uncertainty_guard.evaluation.analysis.metrics import Floats, calibration_error
from uncertainty_guard.scoring.policy import Curve, Policy

MOST_FITTED = 2_000
"""The most prompts that the curve is fitted on. The policy lists each, and has to stay small."""

_ROWS_A_BIN = 30
_MOST_BINS = 20
_FOLDS = 5
_FEWEST_TESTED = 20
_SURPRISE = 0.01
_NOTABLE_GAP = 0.05


def fit_error_curve(scores: Floats, wrong: Floats) -> Curve:
    """A curve from score to chance of error, by isotonic regression.

    It is fitted on bins, since on single rows it would claim 0 and 1 at the ends.
    """
    bins = min(_MOST_BINS, max(2, len(scores) // _ROWS_A_BIN))
    edges = np.quantile(scores, np.arange(1, bins) / bins, method="lower")
    places = np.searchsorted(edges, scores)
    _, groups, sizes = np.unique(places, return_inverse=True, return_counts=True)
    rates = isotonic_regression(np.bincount(groups, wrong) / sizes, sample_weight=sizes)
    # Each level is pulled half a row towards even odds: no sample proves certainty.
    _, levels = np.unique(rates, return_inverse=True)
    rows = np.bincount(levels, sizes)[levels]
    shares = np.maximum.accumulate((rates * rows + 0.5) / (rows + 1))
    centres = np.bincount(groups, scores) / sizes
    return Curve(to_six_digits(centres), to_six_digits(shares), len(scores))


def fingerprint(prompt_hash: str) -> str:
    return base64.b64encode(hashlib.sha256(prompt_hash.encode()).digest()[:3]).decode()


def check_error_estimate(prompts: pd.DataFrame, policy: Policy | None) -> dict[str, Any] | None:
    """How well the estimated chance of error holds on rows that it was not fitted on.

    `prompts` are labelled and scored, one row for each, in random order. With too few, this is
    None.
    """
    if policy:
        fitted = set(re.findall("....", policy.fitted_prompts))
        rows = prompts[~prompts["prompt_hash"].map(fingerprint).isin(fitted)]
        if len(rows):
            return _result("policy", _apply(policy.error_curve, rows), rows)
    # A guard can only log an estimate that was fitted before the check.
    elif len(rows := prompts.dropna(subset="error_probability")) >= _FEWEST_TESTED:
        return _result("logged", rows["error_probability"].to_numpy(), rows)
    if len(prompts) < _FEWEST_TESTED:
        return None
    folds, estimates = np.arange(len(prompts)) % _FOLDS, np.empty(len(prompts))
    for fold in range(_FOLDS):
        rest = prompts[folds != fold].head(MOST_FITTED)
        curve = fit_error_curve(rest["score"].to_numpy(), 1 - rest["correct"].to_numpy())
        estimates[folds == fold] = _apply(curve, prompts[folds == fold])
    return _result("cross-validated", estimates, prompts)


def _apply(curve: Curve, rows: pd.DataFrame) -> Floats:
    return np.asarray(np.interp(rows["score"], curve.scores, curve.shares))


def _result(estimate: str, chances: Floats, rows: pd.DataFrame) -> dict[str, Any]:
    wrong = 1 - rows["correct"].to_numpy()
    return {
        "estimate": estimate,
        "rows": len(rows),
        "calibration_error": calibration_error(chances, wrong),
        "mean_estimate": chances.mean(),
        "share_wrong": wrong.mean(),
    }


def to_six_digits(values: Iterable[float]) -> tuple[float, ...]:
    return tuple(float(f"{value:.6g}") for value in values)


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
