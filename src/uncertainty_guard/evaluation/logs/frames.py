"""A log as tables of numbers. Texts stay on disk, and are fetched for the few rows shown."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.files import FilePaths, some_of
from uncertainty_guard.core.record import Record, ScoringSetup
from uncertainty_guard.evaluation.logs.entries import (
    Entry,
    Spending,
    answer_text,
    find_logs,
    log_lines,
    read_entries,
)
from uncertainty_guard.evaluation.logs.lines import BadLine
from uncertainty_guard.evaluation.logs.recorded import parse_line

DELIVERS_DRAFT = ("accept", "flag")
SPENT = list(Spending.model_fields)

_Setups = dict[str, tuple[int, ScoringSetup]]

_BATCH = 2_000
_NO_METADATA: dict[str, str] = {}
_NUMBERS = ["score", "threshold", "error_probability", "correct", "quality", "stronger_correct"]
_PEER_COLUMNS = {"row": int, "peer": object, "answers": int, "usable": int, "characters": int}
_amounts = attrgetter(*SPENT)
_COLUMNS: dict[str, dict[str, type]] = {
    "peers": {**_PEER_COLUMNS, "correct": float},
    "steps": {"row": int, "route": object, "outcome": object, "score": float},
    "reasons": {"row": int, "source": object, "code": object},
    "doubts": {"row": int, "status": object, "reason": object},
    "costs": {"row": int, **dict.fromkeys(SPENT, float)},
    "model_costs": {"row": int, "model": object, **dict.fromkeys(SPENT, float)},
}


@dataclass(frozen=True)
class Log:
    """One or more log files as tables.

    `rows` and `scores` share an index, which is the `row` column of the other tables. Labels are
    1.0, 0.0 or NaN for unknown.
    """

    files: list[Path]
    setups: list[ScoringSetup]
    rows: pd.DataFrame
    scores: pd.DataFrame
    """A column for each method, with NaN where it gave no score."""
    peers: pd.DataFrame
    steps: pd.DataFrame
    reasons: pd.DataFrame
    doubts: pd.DataFrame
    """A row for each claim that scored above its record's threshold."""
    costs: pd.DataFrame
    model_costs: pd.DataFrame
    warnings: list[str]

    def records(self, rows: Iterable[int]) -> Iterator[tuple[int, Record]]:
        """Read these rows again, whole, in the order of the log."""
        for file, some in self.rows.loc[list(rows)].groupby("file"):
            path, wanted = self.files[file], dict(zip(some["line"], some.index, strict=True))
            for line in log_lines(path):
                if not isinstance(line, BadLine) and line[0] in wanted:
                    row = wanted.pop(line[0])
                    yield row, _whole(line[1], some.at[row, "id"], f"{path}, line {line[0]}")
                if not wanted:
                    break
            else:
                raise InputError(f"{path} changed while it was being read. Run this again.")


def load_log(logs: FilePaths, *, texts: bool = False) -> Log:
    files = find_logs(logs)
    bad_lines: list[str] = []
    setups: _Setups = {}
    entries = enumerate(_good_entries(files, bad_lines))
    batches = []
    while batch := _tabulate(islice(entries, _BATCH), setups, texts):
        batches.append(batch)
    if not batches:
        causes = f" {some_of(bad_lines[:2], '; ')}." if bad_lines else ""
        raise InputError(f"No log record was found in {some_of(files)}.{causes}")
    tables = {
        name: pd.concat([batch.pop(name) for batch in batches], ignore_index=True)
        for name in list(batches[0])
    }
    warnings = []
    if bad_lines:
        warnings.append(f"Lines left out: {len(bad_lines):,}. {some_of(bad_lines, '; ')}.")
    copies = tables["rows"].duplicated(["id", "prompt_hash", "setup", "score"])
    if copies.any():
        ids = tables["rows"]["id"][copies].tolist()
        warnings.append(f"Records that stand twice and count once: {len(ids):,} ({some_of(ids)}).")
        for name, table in tables.items():
            tables[name] = table[~copies.to_numpy()[table.get("row", table.index)]]
    return Log(files, [setup for _, setup in setups.values()], **tables, warnings=warnings)


def _good_entries(files: list[Path], bad_lines: list[str]) -> Iterator[tuple[int, int, Entry]]:
    for file, path in enumerate(files):
        for item in read_entries(path):
            if isinstance(item, BadLine):
                bad_lines.append(f"{path}, line {item.line}: {item.cause}")
            else:
                yield file, *item


def _tabulate(
    entries: Iterable[tuple[int, tuple[int, int, Entry]]], setups: _Setups, texts: bool
) -> dict[str, pd.DataFrame]:
    rows, scores = [], []
    long: dict[str, list[tuple[Any, ...]]] = {name: [] for name in _COLUMNS}
    for row, (file, line, entry) in entries:
        verdict, judges = entry.verdict, entry.evidence.judges
        setup, _ = setups.setdefault(repr(entry.settings), (len(setups), entry.settings))
        rows.append({**_facts(entry, texts), "setup": setup, "file": file, "line": line})
        scores.append(_scores(entry))
        long["steps"] += [(row, step.route, step.outcome, step.score) for step in verdict.steps]
        long["reasons"] += [(row, one.source, one.code) for one in verdict.reasons]
        doubted = (one for one in verdict.claims if one.score > max(verdict.threshold or 0, 0))
        long["doubts"] += [(row, one.status, one.reason) for one in doubted]
        if verdict.cost:
            long["costs"].append((row, *_amounts(verdict.cost)))
            for model, spent in verdict.cost.by_model.items():
                long["model_costs"].append((row, model, *_amounts(spent)))
        for peer, answers in entry.evidence.peers.items():
            if judges and not answers and peer not in judges and peer in entry.evidence.unasked:
                continue
            has_ruled = any(one.judge == peer for one in entry.evidence.rulings)
            usable = verdict.counts.peers.get(peer, len(answers)) or int(has_ruled)
            characters = sum(len(answer.text) for answer in answers)
            # Only a peer's first answer counts, as the guarded model has only its draft.
            correct = answers[0].correct if answers else None
            long["peers"].append((row, peer, len(answers), usable, characters, correct))
    if not rows:
        return {}
    table = pd.DataFrame(rows)
    table[_NUMBERS] = _finite(table[_NUMBERS])
    return {
        "rows": table,
        "scores": _finite(pd.DataFrame(scores, index=table.index)),
        **{
            name: pd.DataFrame(long[name], columns=list(columns)).astype(columns)
            for name, columns in _COLUMNS.items()
        },
    }


def _facts(entry: Entry, texts: bool) -> dict[str, Any]:
    verdict, evidence = entry.verdict, entry.evidence
    by_spans = None if entry.wrong_spans is None else not entry.wrong_spans
    labels = entry.correct, evidence.draft.correct, by_spans
    facts: dict[str, Any] = {
        "id": verdict.id,
        "time": entry.time,
        "prompt_hash": entry.prompt_hash,
        "status": verdict.status,
        "method": verdict.method,
        "score": verdict.score if _is_scored(entry) else None,
        "threshold": verdict.threshold,
        "unmet": ", ".join(
            name
            for name, most in verdict.conditions.items()
            if (verdict.scores.get(name) or 0) > most
        ),
        "action": verdict.action,
        "error_probability": verdict.error_probability,
        "correct": next((label for label in labels if label is not None), None),
        "quality": entry.quality,
        "stronger_correct": entry.stronger.correct if entry.stronger else None,
        "texts": entry.texts,
        "built_in_method": verdict.fitted_from or verdict.method,
        "characters": len(evidence.draft.text),
        "group": entry.group,
        "tags": entry.tags,
        "metadata": entry.metadata or _NO_METADATA,
        "wrong_spans": entry.wrong_spans,
    }
    if texts:
        facts |= {
            "question": evidence.question,
            "draft": answer_text(evidence.draft),
            "gold": entry.gold,
        }
    return facts


def _scores(entry: Entry) -> dict[str, float | None]:
    verdict = entry.verdict
    return {**verdict.scores, verdict.method: verdict.score} if _is_scored(entry) else {}


def _is_scored(entry: Entry) -> bool:
    return entry.verdict.status in ("scored", "degraded")


def _finite(table: pd.DataFrame) -> pd.DataFrame:
    numbers = table.astype(float)
    return numbers.where(np.isfinite(numbers), math.nan)


def _whole(text: str, verdict_id: str, place: str) -> Record:
    try:
        record = parse_line(text)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    if not isinstance(record, Record) or record.verdict.id != verdict_id:
        raise InputError(f"{place} changed while it was being read. Run this again.")
    return record
