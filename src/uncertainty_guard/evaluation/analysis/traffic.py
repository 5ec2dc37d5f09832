"""Sums up a log's traffic: its scores, doubts, failures, routes, costs and segments."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.files import some_of
from uncertainty_guard.core.record import TAGS, segment_of
from uncertainty_guard.evaluation.analysis.metrics import Ranking
from uncertainty_guard.evaluation.logs.frames import DELIVERS_DRAFT, SPENT, Log

_QUANTILES = {"min": 0, "p10": 0.1, "p25": 0.25, "median": 0.5, "p75": 0.75, "p90": 0.9, "max": 1}
_WHOLE = ("calls", "input_tokens", "output_tokens")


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
    """An unknown amount makes its sum unknown, and never counts as zero."""
    sums = costs[SPENT].sum(skipna=False).to_dict()
    return {
        "checks": len(costs),
        **sums,
        **{name: int(sums[name]) for name in _WHOLE if math.isfinite(sums[name])},
        "unpriced_checks": costs["money"].isna().sum(),
    }


def segments_in(drafts: pd.DataFrame, key: str) -> pd.Series:
    """Each draft's segment, or None. It raises if no draft has one."""
    names = list(map(partial(segment_of, key), drafts["tags"], drafts["metadata"]))
    if all(name is None for name in names):
        known = sorted(
            {name for one in drafts["metadata"] for name in one}
            | ({TAGS} if any(drafts["tags"]) else set())
        )
        choice = f" It has: {some_of(known)}." if known else ""
        raise InputError(
            f"No record in the log has {key!r}.{choice} To keep a key of the runs' metadata, give "
            f"it to UncertaintyLog as metadata_keys."
        )
    return pd.Series(names, drafts.index, dtype=object)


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
