"""The numbers behind the report's slider and charts. Their amount does not grow with the log."""

from __future__ import annotations

import math
from decimal import ROUND_CEILING, Decimal
from typing import Any

import numpy as np
import pandas as pd

from uncertainty_guard.evaluation.logs.frames import Log

_MOST_CUTS = 400
_MOST_DOTS = 2_000
_BINS = 24


def passes_from(drafts: pd.DataFrame) -> pd.Series:
    """The least threshold that accepts each draft. NaN where something else withheld it."""
    is_barred = ~drafts["accepted"] & (drafts["score"] <= drafts["limit"].astype(float))
    return drafts["score"].mask(is_barred)


def kinds_of(drafts: pd.DataFrame) -> dict[str, pd.Series]:
    correct = drafts["correct"]
    return {"right": correct == 1, "wrong": correct == 0, "all": pd.Series(True, drafts.index)}


def chart_data(log: Log, drafts: pd.DataFrame, threshold: float | None) -> dict[str, Any] | None:
    """The data that the report's script draws, or None if no draft has a score."""
    scores, kinds, least = drafts["score"], kinds_of(drafts), passes_from(drafts)
    if not scores.count():
        return None
    cuts = _cuts(scores.dropna(), threshold)
    start = 0 if threshold is None else int(np.searchsorted(cuts, threshold))
    accepted = {
        kind: np.searchsorted(np.sort(least[within].dropna()), cuts, side="right").tolist()
        for kind, within in kinds.items()
    }
    # Segments or a changed setting give a log several thresholds, so that no cut matches it.
    is_mixed = bool(((least <= cuts[start]) != drafts["accepted"]).any())
    if is_mixed or threshold is None:
        cuts.insert(start, cuts[start])
        for kind, within in kinds.items():
            accepted[kind].insert(start, int(drafts["accepted"][within].sum()))
    # The last bin takes the far tail, which would else squeeze all other scores into the first.
    low, high = scores.min(), scores.quantile(0.995, interpolation="higher")
    edges = np.linspace(low, max(high, low + 1e-3 * (1 + abs(low))), _BINS + 1)
    return {
        "cuts": cuts,
        "start": start,
        "inUse": "none" if threshold is None else "several" if is_mixed else str(threshold),
        "totals": {kind: int(within.sum()) for kind, within in kinds.items()},
        "accepted": accepted,
        "edges": edges.tolist(),
        "bins": {
            kind: np.histogram(np.minimum(scores[within].dropna(), edges[-1]), edges)[0].tolist()
            for kind, within in kinds.items()
        },
        "dots": _dots(log, drafts),
    }


def _cuts(scores: pd.Series, threshold: float | None) -> list[float]:
    """Thresholds that are short enough to be shown whole, and so to be copied into a guard."""
    distinct = np.append(np.unique(scores), math.inf)
    chosen = np.unique(scores.quantile(np.linspace(0, 1, _MOST_CUTS), interpolation="lower"))
    following = distinct[np.searchsorted(distinct, chosen, side="right")]
    cuts = set(map(_shortest_between, chosen.tolist(), following.tolist()))
    return sorted(cuts if threshold is None else cuts | {threshold})


def _shortest_between(least: float, below: float) -> float:
    exact = Decimal(repr(least))
    rounded = (
        float(exact.scaleb(places).to_integral_value(ROUND_CEILING).scaleb(-places))
        for places in range(2, 16)
    )
    return next((number for number in rounded if number < below), least)


def _dots(log: Log, drafts: pd.DataFrame) -> list[list[Any]]:
    table = log.scores.reindex(index=drafts.index, columns=["au", "eu"]).dropna().round(4)
    kinds = drafts["correct"].map({1.0: "right", 0.0: "wrong"}).fillna("all")
    table = table.assign(kind=kinds[table.index])
    if (table["kind"] != "all").any():
        table = table[table["kind"] != "all"]
    sample = table.sample(min(len(table), _MOST_DOTS), random_state=0)
    return [list(dot) for dot in sample.itertuples(index=False)]
