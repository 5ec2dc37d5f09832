"""Every logged method's metrics, with bootstrap intervals."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from uncertainty_guard.evaluation.analysis.metrics import Floats, Ranking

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
