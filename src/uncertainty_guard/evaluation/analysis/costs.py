"""What the checks cost. An unknown amount makes its sum unknown, and never counts as zero."""

from __future__ import annotations

import math
from typing import Any

import pandas as pd

from uncertainty_guard.evaluation.logs.frames import SPENT, Log

_WHOLE = ("calls", "input_tokens", "output_tokens")


def describe_costs(log: Log, drafts: pd.DataFrame) -> dict[str, Any] | None:
    if log.costs.empty:
        return None
    # Cost and catches come from the same rows, so labelling only a sample does not inflate it.
    labelled = drafts[drafts["correct"].notna() & drafts.index.isin(log.costs["row"])]
    caught = int(((labelled["correct"] == 0) & ~labelled["accepted"]).sum())
    spent = log.costs[SPENT][log.costs["row"].isin(labelled.index)].sum(skipna=False)
    return {
        **_totals(log.costs),
        "wrong_caught": caught,
        "per_wrong_caught": (spent / caught).to_dict() if caught else None,
    }


def costs_by_model(log: Log) -> list[dict[str, Any]]:
    return [{"model": name, **_totals(own)} for name, own in log.model_costs.groupby("model")]


def _totals(costs: pd.DataFrame) -> dict[str, Any]:
    sums = costs[SPENT].sum(skipna=False).to_dict()
    return {
        "checks": len(costs),
        **sums,
        **{name: int(sums[name]) for name in _WHOLE if math.isfinite(sums[name])},
        "unpriced_checks": costs["money"].isna().sum(),
    }
