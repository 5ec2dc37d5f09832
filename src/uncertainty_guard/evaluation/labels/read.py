"""Reads labels and reference answers from the rows of a file."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.evaluation.labels.cells import number_in, text_in, yes_or_no_in
from uncertainty_guard.evaluation.labels.table import named_rows

_FOR_LABELS = (("id",), ("correct", "reply_correct", "quality"))
_FOR_REFERENCES = (("id", "question"), ("reference",))


@dataclass(frozen=True)
class Label:
    """One row of labels. `correct` is about the draft, `reply_correct` about what was delivered."""

    id: str
    correct: float
    reply_correct: float
    quality: float
    labelled_by: str
    peer: str = ""
    """If set, `correct` is about this peer's first answer."""


def read_labels(path: Path, warnings: list[str]) -> Iterator[Label]:
    for place, cells in named_rows(path, _FOR_LABELS, warnings):
        correct = yes_or_no_in(cells.get("correct"), place)
        values = (
            correct,
            yes_or_no_in(cells.get("reply_correct"), place),
            number_in(cells.get("quality"), place),
        )
        whose, _, peer = (part.strip() for part in text_in(cells.get("answer_of")).partition(":"))
        if (whose.casefold(), peer) == ("reply", ""):
            values = math.nan, correct, math.nan
        elif whose.casefold() == "peer" and peer:
            values = correct, math.nan, math.nan
        elif peer or whose.casefold() not in ("", "draft"):
            raise InputError(
                f"{place}: answer_of is draft, reply or peer: NAME, not {whose!r:.60}."
            )
        if verdict_id := text_in(cells.get("id")):
            yield Label(verdict_id, *values, text_in(cells.get("labelled_by")) or "file", peer)
        elif not all(map(math.isnan, values)):
            raise InputError(f"{place} has a label and no id.")


def read_references(path: Path, warnings: list[str]) -> dict[str, list[str]]:
    """Reference answers by the `reference_key` of a verdict id or, failing that, a question."""
    references: dict[str, list[str]] = {}
    for _, cells in named_rows(path, _FOR_REFERENCES, warnings):
        given = cells.get("reference")
        texts = list(filter(None, map(text_in, given if isinstance(given, list) else [given])))
        for column in ("id", "question"):
            if texts and (value := text_in(cells.get(column))):
                references.setdefault(reference_key(column, value), []).extend(texts)
    return references


def reference_key(column: str, value: str) -> str:
    return f"{column} {' '.join(value.casefold().split())}"
