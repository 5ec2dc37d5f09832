"""What `Trim` would deliver of labelled drafts, at every threshold."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.record import Record
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.estimators.claims import DOUBTFUL
from uncertainty_guard.evaluation.calibration.risk_control import Steps
from uncertainty_guard.evaluation.logs.frames import Log
from uncertainty_guard.scoring.fitted import FittedScore, is_refuted
from uncertainty_guard.scoring.scorer import lack_of_quorum
from uncertainty_guard.scoring.screen import screen
from uncertainty_guard.scoring.trimmed import trimmed
from uncertainty_guard.text.cutting import overlap
from uncertainty_guard.text.sentences import Span

_COLUMNS = ["row", "at", "delivered", "wrong", "kept"]


def trim_outcomes(log: Log, rows: pd.DataFrame, fitted: FittedScore | None = None) -> pd.DataFrame:
    """From each threshold `at`, how a row's delivery, wrongness and characters `kept` change."""
    if (rows["texts"] != "kept").any():
        raise InputError(
            "--claims trims the logged drafts, so it needs a log with its texts as they were."
        )
    changes = []
    for row, record in log.records(rows.dropna(subset="score").index):
        before, spans = np.zeros(3), _wrong_spans(rows.loc[row], record)
        for at, *outcome in _outcomes(record, rows.at[row, "score"], spans, fitted):
            changes.append((row, at, *(np.array(outcome, float) - before)))
            before = np.array(outcome, float)
    return pd.DataFrame(changes, columns=_COLUMNS, dtype=float).astype({"row": int})


def as_steps(outcomes: pd.DataFrame, rows: pd.DataFrame) -> Steps:
    own = outcomes[outcomes["row"].isin(rows.index)]
    return Steps(
        rows.index.get_indexer(own["row"]), *(own[name].to_numpy() for name in _COLUMNS[1:4])
    )


def _wrong_spans(row: pd.Series, record: Record) -> Sequence[Span] | None:
    """None for a wrong draft with no part marked, of which no part can be taken as right."""
    spans = row["wrong_spans"] or ()
    draft = record.evidence.draft
    if any(not start < end or start >= draft.offset + len(draft.text) for start, end in spans):
        raise InputError(f"A wrong span of {row['id']} is empty, or lies outside its answer.")
    return None if row["correct"] == 0 and not spans else spans


def _outcomes(
    record: Record, score: float, wrong: Sequence[Span] | None, fitted: FittedScore | None
) -> Iterator[tuple[float, bool, bool, int]]:
    # A guard with a policy has no conditions of its own.
    verdict, evidence = replace(record.verdict, conditions={}), record.evidence
    is_capped = fitted is not None and is_refuted(verdict)
    if is_capped:
        # Every higher threshold delivers what the default does.
        score = math.nextafter(DOUBTFUL, 1)
    cuts = sorted({claim["score"] for claim in verdict.claims if claim["score"] < score})
    for at, until in pairwise([*cuts, score]):
        found = trimmed(cut := replace(verdict, threshold=at), evidence)
        if isinstance(found, Reason):
            yield at, False, False, 0
            continue
        # Up to the next claim's score the cut is the same, but what is left may only pass later.
        passes_at = max(at, fitted.of_the_rest(cut, found.text)) if fitted else at
        if passes_at > at:
            yield at, False, False, 0
        if passes_at < until:
            is_wrong = wrong is None or any(overlap(a, b) for a in found.kept for b in wrong)
            yield passes_at, True, is_wrong, len(found.text)
    if not is_capped and not lack_of_quorum(verdict.built_in_method, evidence, screen(evidence)):
        yield score, True, wrong is None or bool(wrong), len(evidence.draft.text)
