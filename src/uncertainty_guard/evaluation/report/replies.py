"""Chooses the replies that the report lists: at any threshold, the worst of each list."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from uncertainty_guard.evaluation.logs.frames import Log
from uncertainty_guard.evaluation.report.chart_data import kinds_of, passes_from
from uncertainty_guard.evaluation.report.entry import entry_for

_MOST_SCORED, _MOST_UNSCORED = 100, 20
_CHARACTERS_A_REPLY = 7_000
"""On average. Where replies are longer, a list holds fewer."""


@dataclass(frozen=True)
class Listing:
    name: str
    kind: str
    """Whether its replies are "right", "wrong" or "all"."""
    are_accepted: bool
    total: int
    """How many belong in it at the threshold in use."""
    entries: list[dict[str, Any]]


def listings(log: Log, drafts: pd.DataFrame) -> list[Listing]:
    kinds, drafts = kinds_of(drafts), drafts.assign(passes_from=passes_from(drafts))
    wanted = [("errors", "wrong", True), ("withheld", "right", False)]
    if drafts["correct"].isna().all():
        wanted = [("withheld", "all", False)]
    found = []
    for name, kind, are_accepted in wanted:
        own = drafts[kinds[kind]]
        can_pass = own["passes_from"].notna()
        # Those of the threshold in use come first, even where a log has several.
        ranked = own[can_pass].sort_values(
            ["accepted", "score"], ascending=[not are_accepted, are_accepted], kind="stable"
        )
        parts = [(ranked, _MOST_SCORED)]
        if not are_accepted:
            parts.append((own[~can_pass], _MOST_UNSCORED))
        entries = [one for rows, most in parts for one in _fitting(log, rows, most, are_accepted)]
        total = int((own["accepted"] == are_accepted).sum())
        found.append(Listing(name, kind, are_accepted, total, entries))
    return found


def _fitting(
    log: Log, drafts: pd.DataFrame, most: int, are_accepted: bool
) -> Iterator[dict[str, Any]]:
    rows = {row.Index: row for row in drafts.head(most).itertuples()}
    entries = {at: entry_for(record, rows[at], are_accepted) for at, record in log.records(rows)}
    room = most * _CHARACTERS_A_REPLY
    for at in rows:
        if room > 0:
            yield entries[at]
            room -= len(str(entries[at]))
