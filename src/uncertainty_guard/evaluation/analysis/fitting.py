"""What a fitted score would gain, and which witnesses it could do without. No model is run."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from uncertainty_guard.core.record import ScoringSetup
from uncertainty_guard.evaluation.calibration.fit import auroc_by_fold, cross_validated, read_inputs
from uncertainty_guard.evaluation.calibration.sampling_checks import in_groups
from uncertainty_guard.evaluation.logs.frames import Log
from uncertainty_guard.scoring.fitted import BUILT_IN
from uncertainty_guard.scoring.measures import JUDGE_DOUBTS, PEER, REFUTED

_MOST_ROWS = 2_000
_MOST_WITNESSES = 12
_BEARABLE_LOSS = 0.01
_SAMPLES = "samples"
_FROM_ALL_WITNESSES = (
    "second_worst_claim",
    "mean_claim",
    "all_claims",
    "disputed_fields",
    "answers:",
    JUDGE_DOUBTS,
    REFUTED,
)


def fitting_gain(log: Log, rows: pd.DataFrame) -> dict[str, Any] | None:
    """`rows` are as `in_groups` gives them, with the built-in `score`."""
    return _gain(*_labelled(log, rows))


def describe_fitting(
    log: Log, drafts: pd.DataFrame, settings: ScoringSetup
) -> tuple[dict[str, Any] | None, list[dict[str, Any]]]:
    """The cross-validated gain, and ever cheaper sets of witnesses that keep the AUROC."""
    inputs, rows = _labelled(log, in_groups(drafts))
    gain = _gain(inputs, rows)
    # What a judge would have ruled with fewer witnesses is not in the log.
    is_judged = settings.judges_all or (
        settings.judge and settings.context in ("prompt", "passages")
    )
    if gain is None or is_judged:
        return gain, []
    return gain, _ever_cheaper(inputs, rows, _prices(log, rows, settings), gain["built_in_auroc"])


def _labelled(log: Log, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = rows.dropna(subset=["correct", "score"]).head(_MOST_ROWS)
    return read_inputs(log, rows["score"]), rows


def _gain(inputs: pd.DataFrame, rows: pd.DataFrame) -> dict[str, Any] | None:
    if len(inputs.columns) < 2 or math.isnan(fitted := cross_validated(inputs, rows)):
        return None
    built_in = auroc_by_fold(rows["score"].to_numpy(), rows)
    return {
        "rows": len(rows),
        "built_in_auroc": built_in,
        "fitted_auroc": fitted,
        "gain": fitted - built_in,
    }


def _prices(log: Log, rows: pd.DataFrame, settings: ScoringSetup) -> pd.DataFrame:
    """By the name of its input, each witness's `calls` and `money` for one check."""
    answers = log.peers[log.peers["row"].isin(rows.index)].groupby("peer")["answers"].sum()
    calls = {PEER + name: count / len(rows) for name, count in answers.items()}
    models = {PEER + name: name for name in answers.index}
    spent = log.model_costs[log.model_costs["row"].isin(rows.index)].groupby("model")
    money, asked = spent["money"].sum(min_count=1), spent["calls"].sum()
    if settings.samples:
        own = asked.get(settings.model)
        calls[_SAMPLES] = settings.samples if own is None else own / len(rows) - 1
        models[_SAMPLES] = settings.model
    table = pd.DataFrame({"calls": calls}, dtype=float)
    return table.assign(
        money=table["calls"] * pd.Series(models, dtype=object).map(money / asked).astype(float)
    )


def _ever_cheaper(
    inputs: pd.DataFrame, rows: pd.DataFrame, prices: pd.DataFrame, to_keep: float
) -> list[dict[str, Any]]:
    """Drops one witness at a time: of those that can go, the dearest, and then the least useful."""
    if not 0 < len(prices) <= _MOST_WITNESSES:
        return []
    price = prices["calls"] if prices["money"].isna().any() else prices["money"]
    # The built-in score has heard every witness, so it cannot speak for a smaller set.
    own = [name for name in inputs if not name.startswith((BUILT_IN, *_FROM_ALL_WITNESSES))]
    has_context = any(name.startswith("context:") for name in own)

    def auroc_without(dropped: Sequence[str]) -> float:
        return cross_validated(inputs[[name for name in own if name not in dropped]], rows)

    gone: list[str] = []
    found = [_described(prices, has_context, to_keep)]
    # Something must be left to compare the draft with.
    while len(left := prices.drop(gone)) > 0:
        may_go = [name for name in left.index if has_context or len(left) > 1]
        tried = {name: auroc_without([*gone, name]) for name in may_go}
        if not (
            bearable := [name for name, kept in tried.items() if kept >= to_keep - _BEARABLE_LOSS]
        ):
            break
        gone.append(max(bearable, key=lambda name: (float(f"{price[name]:.1g}"), tried[name])))
        found.append(_described(prices.drop(gone), has_context, tried[gone[-1]]))
    return found


def _described(prices: pd.DataFrame, has_context: bool, kept: float) -> dict[str, Any]:
    names = ["context"] * has_context + [name.removeprefix(PEER) for name in prices.index]
    return {"witnesses": names, **prices.sum(skipna=False), "auroc": kept}
