"""The wrong drafts that the guard was surest of, with all their answers."""

from __future__ import annotations

from typing import Any

import pandas as pd

from uncertainty_guard.core.record import Record
from uncertainty_guard.evaluation.logs.entries import answer_text
from uncertainty_guard.evaluation.logs.frames import Log
from uncertainty_guard.evaluation.report.tables import cut

_MOST_ERRORS = 10
_MOST_ANSWERS = 100
_CHARACTERS_AN_ERROR = 80_000
_LONGEST_QUESTION = 10_000


def worst_errors(log: Log, drafts: pd.DataFrame) -> list[dict[str, Any]]:
    errors = drafts[drafts["accepted"] & (drafts["correct"] == 0)].nsmallest(_MOST_ERRORS, "score")
    records = dict(log.records(errors.index))
    return [_shown(records[row], score) for row, score in errors["score"].items()]


def _shown(record: Record, score: float) -> dict[str, Any]:
    evidence = record.evidence
    answers = [
        ("Draft", answer_text(evidence.draft)),
        *([("Reference", " | ".join(record.gold))] if record.gold else []),
        *(("Sample", answer_text(sample)) for sample in evidence.samples),
        *((name, answer_text(one)) for name, some in evidence.peers.items() for one in some),
    ]
    shown = answers[:_MOST_ANSWERS]
    return {
        "id": cut(record.verdict.id),
        "score": score,
        "dropped": record.texts == "dropped",
        "heading": " ".join(evidence.question[-2_000:].split())[-160:],
        "question": cut(evidence.question, _LONGEST_QUESTION),
        "answers": [
            (cut(who), cut(text, _CHARACTERS_AN_ERROR // len(shown))) for who, text in shown
        ],
        "more": len(answers) - len(shown),
    }
