"""How well a score ranks answers. A higher score is less certain, and no score is least certain.

Rows with the same score cannot be told apart, so each is given its group's mean: the result is
the expectation over every order of the ties, and never depends on the order of the rows.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uncertainty_guard.core.errors import InputError

Floats = NDArray[np.float64]
Numbers = Sequence[float | None] | NDArray[Any]

_ROUNDING = 1e-9

TITLES = {
    "auroc": "AUROC",
    "prr": "PRR",
    "prr_50": "PRR at 50%",
    "aurc": "AURC",
    "c_at_90": "C@90",
    "c_at_80": "C@80",
    "quality_prr": "PRR by quality",
    "quality_prr_50": "PRR by quality at 50%",
}

_RESAMPLES = 400
_MOST_RESAMPLED = 10_000


def auroc(scores: Numbers, correct: Numbers) -> float:
    """The chance that a wrong answer scores above a right one. NaN unless there are both."""
    return Ranking.of(scores, correct).auroc()


def jaccard_redundancy(right: NDArray[np.bool_]) -> float:
    """The mean overlap of the questions that two models get right. A column is a model."""
    overlaps = [
        (one & other).sum() / (one | other).sum()
        for one, other in combinations(right.T, 2)
        if (one | other).any()
    ]
    return float(np.mean(overlaps)) if overlaps else math.nan


def oracle_coverage_gain(right: NDArray[np.bool_]) -> float:
    """The share that any model gets right, less the best model's. A column is a model."""
    return float(right.any(axis=1).mean() - right.mean(axis=0).max())


def calibration_error(probabilities: Floats, wrong: Numbers, bins: int = 10) -> float:
    """The expected calibration error, over bins of about equal size that keep ties together."""
    edges = np.unique(np.quantile(probabilities, np.linspace(0, 1, bins + 1)[1:-1]))
    gaps = np.bincount(
        np.searchsorted(edges, probabilities), probabilities - np.asarray(wrong, dtype=float)
    )
    return float(np.abs(gaps).sum() / len(probabilities))


@dataclass(frozen=True)
class Ranking:
    """Labelled rows, sorted once, so that several metrics and resamples share the work."""

    groups: NDArray[np.intp]
    """For each row, the rank of its score among the distinct scores."""
    quality: Floats
    missing_group: int
    """The group of the rows that have no score. It is the last, and may be empty."""

    @classmethod
    def of(cls, scores: Numbers, quality: Numbers) -> Ranking:
        """Rank the rows by score, leaving out those that have no label."""
        values, labels = np.asarray(scores, dtype=float), np.asarray(quality, dtype=float)
        if values.shape != labels.shape or values.ndim != 1:
            raise InputError(f"There are {values.size} scores and {labels.size} labels.")
        values, labels = values[~np.isnan(labels)], labels[~np.isnan(labels)]
        distinct = np.unique(values[np.isfinite(values)])
        groups = np.where(np.isfinite(values), np.searchsorted(distinct, values), len(distinct))
        return cls(groups, labels, len(distinct))

    def resampled(self, rows: NDArray[np.integer[Any]]) -> Ranking:
        return Ranking(self.groups[rows], self.quality[rows], self.missing_group)

    def auroc(self) -> float:
        right, wrong = self._totals, self._sizes - self._totals
        pairs = right.sum() * wrong.sum()
        return float(wrong @ (np.cumsum(right) - right / 2) / pairs) if pairs else math.nan

    def prr(self, max_rejection: float = 1.0) -> float:
        if not 0 < max_rejection <= 1:
            raise InputError(f"max_rejection is above 0 and at most 1, not {max_rejection}.")
        steps = int(max_rejection * len(self.quality) + _ROUNDING)
        if steps < 2 or np.ptp(self.quality) == 0:
            return math.nan
        # Scaling the quality to [0, 1], as the definition does, cancels in this ratio.
        chance = self.quality.mean()
        area, best = self.kept_quality[-steps:].mean(), self._oracle_quality[-steps:].mean()
        return float((area - chance) / (best - chance))

    def aurc(self) -> float:
        return float(1 - self.kept_quality.mean()) if len(self.quality) else math.nan

    def coverage_at(self, accuracy: float) -> float:
        if not len(self.quality):
            return math.nan
        # An answer with no score is routed at every threshold.
        scored = self.kept_quality[: self._sizes[: self.missing_group].sum()]
        enough = np.flatnonzero(scored >= accuracy - _ROUNDING)
        return float((enough[-1] + 1) / len(self.quality)) if len(enough) else 0.0

    @cached_property
    def _sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.groups)

    @cached_property
    def _totals(self) -> Floats:
        return np.bincount(self.groups, self.quality).astype(float)

    @cached_property
    def kept_quality(self) -> Floats:
        """The mean quality of the 1, 2, ... most certain rows."""
        return _running_mean(np.repeat(self._totals / np.maximum(self._sizes, 1), self._sizes))

    @cached_property
    def _oracle_quality(self) -> Floats:
        return _running_mean(np.sort(self.quality)[::-1])


def _running_mean(values: Floats) -> Floats:
    return np.cumsum(values) / np.arange(1, len(values) + 1)


Metrics = dict[str, Callable[[Ranking], float]]
_AGAINST_CORRECT: Metrics = {
    "auroc": Ranking.auroc,
    "prr": Ranking.prr,
    "prr_50": lambda ranking: ranking.prr(0.5),
    "aurc": Ranking.aurc,
    "c_at_90": lambda ranking: ranking.coverage_at(0.9),
    "c_at_80": lambda ranking: ranking.coverage_at(0.8),
}
_AGAINST_QUALITY: Metrics = {
    "quality_prr": _AGAINST_CORRECT["prr"],
    "quality_prr_50": _AGAINST_CORRECT["prr_50"],
}


def method_table(scores: pd.DataFrame, drafts: pd.DataFrame) -> list[dict[str, Any]]:
    """A row of metrics for each method, all on the same drafts. No score counts as routed."""
    table = []
    for method, column in scores.loc[drafts.index].items():
        row = {"method": method, "scored": column.count()}
        for label, metrics in (("correct", _AGAINST_CORRECT), ("quality", _AGAINST_QUALITY)):
            if (known := drafts[label].notna()).any():
                row |= measure(column[known].to_numpy(), drafts[label][known].to_numpy(), metrics)
        table.append(row)
    return table


def auroc_with_interval(scores: pd.Series, correct: pd.Series) -> dict[str, float]:
    return measure(scores.to_numpy(), correct.to_numpy(), {"auroc": Ranking.auroc})


def measure(scores: Floats, labels: Floats, metrics: Metrics) -> dict[str, float]:
    """Each metric's value, and the ends of its 95% bootstrap interval as `_low` and `_high`."""
    whole = Ranking.of(scores, labels)
    random = np.random.default_rng(0)
    # Past this size a part is resampled and its spread scaled down, which bounds the time.
    part = random.permutation(len(labels))[:_MOST_RESAMPLED]
    ranking, scale = Ranking.of(scores[part], labels[part]), math.sqrt(len(part) / len(labels))
    resamples = (
        ranking.resampled(random.integers(len(part), size=len(part))) for _ in range(_RESAMPLES)
    )
    draws = np.array([[metric(one) for metric in metrics.values()] for one in resamples])
    found: dict[str, float] = {}
    for (name, metric), values in zip(metrics.items(), draws.T, strict=True):
        value, defined = metric(whole), values[~np.isnan(values)]
        ends = np.quantile(defined, [0.025, 0.975]) if len(defined) else np.full(2, math.nan)
        ends = value + scale * (ends - metric(ranking))
        low, high = np.clip(ends, -math.inf if "prr" in name else 0, 1)
        found |= {name: value, f"{name}_low": float(low), f"{name}_high": float(high)}
    return found
