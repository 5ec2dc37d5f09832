"""Puts the claim scores of a log's older records on the present scale."""

from __future__ import annotations

from dataclasses import replace

import pandas as pd

from uncertainty_guard.core.old_scale import from_old_scale, is_on_old_scale
from uncertainty_guard.estimators.methods import CLAIM_METHODS
from uncertainty_guard.evaluation.logs.frames import Log
from uncertainty_guard.scoring.fitted import FITTED


def has_two_scales(log: Log) -> bool:
    return len(set(map(is_on_old_scale, log.setups))) > 1


def on_present_scale(log: Log) -> Log:
    """Only the tables change, and a warning says so. `records` still gives what was logged."""
    rows, scores = log.rows.copy(), log.scores.copy()
    converted = pd.Series(False, rows.index)
    for number, setup in enumerate(log.setups):
        if not is_on_old_scale(setup):
            continue
        is_own = rows["setup"] == number
        by_claims = is_own & rows["built_in_method"].isin(list(CLAIM_METHODS))
        parts = [(rows, by_claims, "score"), (rows, by_claims, "threshold")]
        parts += [(scores, is_own, name) for name in CLAIM_METHODS]
        for table, chosen, column in [*parts, (scores, by_claims, FITTED)]:
            if column in table and (known := chosen & table[column].notna()).any():
                table.loc[known, column] = from_old_scale(table[column][known], setup.similarity)
                converted |= known
    if not converted.any():
        return log
    warning = (
        f"Records whose claim scores were converted from an earlier release's scale: "
        f"{converted.sum():,}. That release read drafts in another way, so run the log through "
        "`score` to measure this one."
    )
    return replace(log, rows=rows, scores=scores, warnings=[*log.warnings, warning])
