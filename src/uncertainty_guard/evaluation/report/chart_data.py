"""The numbers behind the report's charts. Their amount does not grow with the log."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from uncertainty_guard.evaluation.logs.frames import Log

_MOST_CUTS = 400
_MOST_DOTS = 2_000
_BINS = 24


def chart_data(log: Log, drafts: pd.DataFrame, threshold: float | None) -> dict[str, Any] | None:
    """The data that the report's script draws, or None if no draft has a score."""
    scores, correct = drafts["score"], drafts["correct"]
    if not scores.count():
        return None
    cuts = scores.quantile(np.linspace(0, 1, _MOST_CUTS), interpolation="lower").to_numpy()
    cuts = np.union1d(cuts, [] if threshold is None else [threshold])
    groups = {"right": correct == 1, "wrong": correct == 0, "all": pd.Series(True, drafts.index)}
    known = {name: np.sort(scores[within].dropna()) for name, within in groups.items()}
    # The last bin takes the far tail, which would else squeeze all other scores into the first.
    low, high = scores.min(), scores.quantile(0.995, interpolation="higher")
    edges = np.linspace(low, max(high, low + 1e-3 * (1 + abs(low))), _BINS + 1)
    return {
        "cuts": cuts.tolist(),
        "start": 0 if threshold is None else int(np.searchsorted(cuts, threshold)),
        "totals": {name: int(within.sum()) for name, within in groups.items()},
        "accepted": {
            name: np.searchsorted(some, cuts, side="right").tolist() for name, some in known.items()
        },
        "edges": edges.tolist(),
        "bins": {
            name: np.histogram(np.minimum(some, edges[-1]), edges)[0].tolist()
            for name, some in known.items()
        },
        "dots": _dots(log, drafts),
    }


def _dots(log: Log, drafts: pd.DataFrame) -> list[list[Any]]:
    table = log.scores.reindex(index=drafts.index, columns=["au", "eu"]).dropna().round(4)
    kinds = drafts["correct"].map({1.0: "right", 0.0: "wrong"}).fillna("all")
    table = table.assign(kind=kinds[table.index])
    if (table["kind"] != "all").any():
        table = table[table["kind"] != "all"]
    sample = table.sample(min(len(table), _MOST_DOTS), random_state=0)
    return [list(dot) for dot in sample.itertuples(index=False)]
