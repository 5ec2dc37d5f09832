"""What each route gained, and what escalating more or less would gain."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from uncertainty_guard.evaluation.analysis.metrics import Ranking
from uncertainty_guard.evaluation.logs.frames import DELIVERS_DRAFT, Log


def describe_routes(log: Log, drafts: pd.DataFrame) -> list[dict[str, Any]]:
    steps = log.steps[log.steps["row"].isin(drafts.index)]
    routes = []
    for name in sorted({*steps["route"], *drafts["action"].unique()} - {"accept"}):
        tried, made = steps[steps["route"] == name], drafts[drafts["action"] == name]
        answers = name != "abstain" and name not in DELIVERS_DRAFT
        # Only a reply and its own draft compare fairly, as the routed questions are the hard ones.
        pairs = made.dropna(subset=["correct", "reply_correct"]).head(len(made) if answers else 0)
        routes.append(
            {
                "route": name,
                "tried": len({*tried["row"], *made.index}),
                "failed": (tried["outcome"] == "failed").sum(),
                "still_uncertain": (tried["outcome"] == "uncertain").sum(),
                "replies": len(made),
                "wrong_drafts": (made["correct"] == 0).sum(),
                "right_drafts": (made["correct"] == 1).sum(),
                "reply_accuracy": made["reply_correct"].mean() if answers else None,
                "fixed": (pairs["reply_correct"] > pairs["correct"]).sum() if len(pairs) else None,
                "broke": (pairs["reply_correct"] < pairs["correct"]).sum() if len(pairs) else None,
                "accuracy_gain": (pairs["reply_correct"] - pairs["correct"]).mean(),
            }
        )
    return routes


def escalation_curve(drafts: pd.DataFrame) -> list[dict[str, float]]:
    """Accuracy if the least certain drafts went to the stronger model, and if random ones did."""
    rows = drafts.dropna(subset=["correct", "stronger_correct"])
    if rows.empty:
        return []
    stronger, lead = rows["stronger_correct"].mean(), rows["correct"] - rows["stronger_correct"]
    kept_lead = np.append(0, Ranking.of(rows["score"].to_numpy(), lead.to_numpy()).kept_quality)
    curve = []
    for escalated in np.unique(np.linspace(0, len(rows), 11).round().astype(int)):
        kept = len(rows) - escalated
        curve.append(
            {
                "escalated": escalated / len(rows),
                "accuracy": stronger + kept_lead[kept] * kept / len(rows),
                "accuracy_at_random": stronger + lead.mean() * kept / len(rows),
            }
        )
    return curve
