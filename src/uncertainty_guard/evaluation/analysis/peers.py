"""What the peers add: the confident errors that they catch, and each peer's worth."""

from __future__ import annotations

from typing import Any

import pandas as pd

from uncertainty_guard.evaluation.analysis.methods import auroc_with_interval
from uncertainty_guard.evaluation.analysis.metrics import jaccard_redundancy, oracle_coverage_gain
from uncertainty_guard.evaluation.logs.frames import Log


def confident_errors(log: Log, drafts: pd.DataFrame) -> list[dict[str, Any]]:
    """How well EU separates right from wrong where the model agrees with itself."""
    table = log.scores.reindex(index=drafts.index, columns=["au", "eu"])
    table = table.assign(correct=drafts["correct"]).dropna()
    if table.empty:
        return []
    # Rounded, because unanimous samples give an AU of zero only up to floating point.
    au = table["au"].round(6)
    least, low, high = au.quantile([0.05, 1 / 3, 2 / 3])
    bands = {
        "lowest 5%": au <= least,
        "lowest third": au <= low,
        "middle third": (au > low) & (au <= high),
        "highest third": au > high,
    }
    return [_band(name, table[within]) for name, within in bands.items() if within.any()]


def _band(name: str, rows: pd.DataFrame) -> dict[str, Any]:
    wrong = rows["correct"] == 0
    return {
        "au": name,
        "au_at_most": rows["au"].max(),
        "rows": len(rows),
        "wrong": wrong.sum(),
        "eu_when_right": rows["eu"][~wrong].mean(),
        "eu_when_wrong": rows["eu"][wrong].mean(),
        **auroc_with_interval(rows["eu"], rows["correct"]),
    }


def describe_ensemble(log: Log, drafts: pd.DataFrame) -> dict[str, Any] | None:
    """How far the models' right answers overlap, on questions where all of them have a label."""
    right = _who_is_right(log, drafts)
    if right.empty:
        return None
    return {
        "rows": len(right),
        "jaccard_redundancy": jaccard_redundancy(right.to_numpy()),
        "oracle_coverage_gain": oracle_coverage_gain(right.to_numpy()),
    }


def describe_peers(log: Log, drafts: pd.DataFrame) -> list[dict[str, Any]]:
    asked = log.peers[log.peers["row"].isin(drafts.index)]
    right = _who_is_right(log, drafts)
    answering = (asked["usable"] > 0).groupby(asked["row"]).transform("sum")
    failures = log.reasons.drop_duplicates()
    spending = log.model_costs[log.model_costs["row"].isin(drafts.index)]
    peers = []
    for name, own in asked.groupby("peer"):
        sole_voice = (own["usable"] > 0) & (answering[own.index] == 1)
        alone = right[name] & (right.sum(axis=1) == 1) if name in right else pd.Series(dtype=float)
        money = spending["money"][spending["model"] == name]
        peers.append(
            {
                "peer": name,
                "asked": len(own),
                "failed": (own["usable"] == 0).sum(),
                "failures": failures["code"][failures["source"] == name].value_counts().to_dict(),
                "accuracy": own["correct"].mean(),
                "loses_right_answers": alone.mean(),
                "loses_checks": sole_voice.sum(),
                "saves_answers": own["answers"].sum() / len(drafts),
                "saves_text": own["characters"].sum() / (asked["characters"].sum() or float("nan")),
                "saves_money": money.sum(skipna=False, min_count=1) / len(drafts),
            }
        )
    return peers


def _who_is_right(log: Log, drafts: pd.DataFrame) -> pd.DataFrame:
    """Whether each model was right: a column for each labelled peer, and one for the draft."""
    known = log.peers.dropna(subset="correct")
    if known.empty:
        return pd.DataFrame()
    table = known.pivot(index="row", columns="peer", values="correct")
    return pd.concat([table, drafts["correct"].rename(0)], axis=1).dropna().astype(bool)
