"""What a log shows with no labels: the spread of scores, the actions and the failures."""

from __future__ import annotations

from typing import Any

import pandas as pd

from uncertainty_guard.evaluation.logs.frames import Log

_QUANTILES = {"min": 0, "p10": 0.1, "p25": 0.25, "median": 0.5, "p75": 0.75, "p90": 0.9, "max": 1}


def describe_traffic(log: Log, scores: pd.Series) -> dict[str, Any]:
    reasons = log.reasons.fillna({"source": "the check"}).drop_duplicates()
    counts = reasons.groupby(["source", "code"]).size().sort_values(ascending=False, kind="stable")
    return {
        "statuses": log.rows["status"].value_counts().to_dict(),
        "actions": log.rows["action"][log.rows["status"] != "skipped"].value_counts().to_dict(),
        "scores": {name: scores.quantile(share) for name, share in _QUANTILES.items()},
        "reasons": counts.rename("checks").reset_index().to_dict("records"),
    }


def describe_doubts(log: Log) -> list[dict[str, Any]]:
    """The claims that were doubted, by their reason, the most common first."""
    groups = log.doubts.fillna({"reason": "None was given."}).groupby(["reason", "status"])["row"]
    counts = groups.agg(claims="size", drafts="nunique").reset_index()
    found: list[dict[str, Any]] = counts.sort_values(
        "drafts", ascending=False, kind="stable"
    ).to_dict("records")
    return found
