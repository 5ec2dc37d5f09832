"""Reads labels and reference answers from the rows of a file."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.files import NO_LABEL, NOT_UNICODE, some_of
from uncertainty_guard.evaluation.labels.table import named_rows, number_in, text_in, yes_or_no_in
from uncertainty_guard.evaluation.logs.recorded import Spans
from uncertainty_guard.text.sentences import Span

_FOR_LABELS = (("id",), ("correct", "reply_correct", "quality", "wrong_spans"))
_SPAN = re.compile(r"(\d{1,9}) ?- ?(\d{1,9})")
_SPANS: TypeAdapter[tuple[Span, ...]] = TypeAdapter(Spans)
_FOR_REFERENCES = (("id", "question"), ("reference",))
_UNDECODED = re.compile("[\udc80-\udcff]")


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
    wrong_spans: tuple[Span, ...] | None = None


def read_labels(path: Path, warnings: list[str]) -> list[Label]:
    """A wrong claim makes its draft wrong, even if the draft's own row says that it is right.

    Left out as a conflict, such drafts would take only errors with them.
    """
    labels = list(_as_written(path, warnings))
    by_claims = (one for one in labels if one.wrong_spans is not None)
    marked = {(one.id, one.labelled_by) for one in by_claims if one.correct == 0}
    overruled = [
        number
        for number, one in enumerate(labels)
        if one.correct == 1 and not one.peer and (one.id, one.labelled_by) in marked
    ]
    for number in overruled:
        labels[number] = replace(labels[number], correct=0.0)
    if ids := [labels[number].id for number in overruled]:
        warnings.append(
            f"Drafts that are labelled right but have a wrong claim, and so count as wrong: "
            f"{len(ids):,} ({some_of(ids)})."
        )
    return labels


def _as_written(path: Path, warnings: list[str]) -> Iterator[Label]:
    """The rows about one draft's claims become one label of that draft."""
    claims: dict[tuple[str, str], dict[Span | str, float]] = {}
    wrong_drafts = set()
    for place, cells in _label_rows(path, warnings):
        correct = yes_or_no_in(cells.get("correct"), place)
        values = (
            correct,
            yes_or_no_in(cells.get("reply_correct"), place),
            number_in(cells.get("quality"), place),
        )
        whose, _, peer = (part.strip() for part in text_in(cells.get("answer_of")).partition(":"))
        verdict_id, source = text_in(cells.get("id")), text_in(cells.get("labelled_by")) or "file"
        if verdict_id and (at := _part_named(whose, peer)):
            marks = claims.setdefault((verdict_id, source), {})
            # Of two marks on one claim, the worse counts.
            marks[at] = float(np.fmin(correct, marks.get(at, math.nan)))
            continue
        spans = _spans_in(cells.get("wrong_spans"), place)
        if spans is not None and math.isnan(correct):
            values = (float(not spans), *values[1:])
        if (whose.casefold(), peer) == ("reply", ""):
            values = math.nan, correct, math.nan
        elif whose.casefold() == "peer" and peer:
            values = correct, math.nan, math.nan
        elif peer or whose.casefold() not in ("", "draft"):
            raise InputError(
                f"{place}: answer_of is draft, reply or peer: NAME (or claim: START-END, or field: "
                f"PATH), not {whose!r:.60}."
            )
        if values[0] == 0 and not peer:
            wrong_drafts.add(verdict_id)
        if verdict_id:
            yield Label(verdict_id, *values, source, peer, spans)
        elif not all(map(math.isnan, values)):
            raise InputError(f"{place} has a label and no id.")
    for (verdict_id, source), marks in claims.items():
        wrong = [part for part, mark in marks.items() if mark == 0]
        # A draft is right only if all its claims are, and may even then be wrong as a whole.
        if wrong or not (verdict_id in wrong_drafts or any(map(math.isnan, marks.values()))):
            spans = tuple(part for part in wrong if not isinstance(part, str))
            yield Label(verdict_id, float(not wrong), math.nan, math.nan, source, "", spans)


def _part_named(kind: str, place: str) -> Span | str | None:
    """A claim's offsets, or the path of an object's field."""
    if kind.casefold() == "claim" and (span := _SPAN.fullmatch(place)):
        return int(span[1]), int(span[2])
    return place if kind.casefold() == "field" else None


def _label_rows(path: Path, warnings: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Excel's plain CSV is in a code page, which matters only in the cells that are read."""
    renamed = f"{path} names a labeller in bytes that are shown as codes: it {NOT_UNICODE}"
    for place, cells in named_rows(path, _FOR_LABELS, warnings, errors="surrogateescape"):
        for column in ("id", "answer_of", *_FOR_LABELS[1]):
            if _UNDECODED.search(text_in(cells.get(column))):
                raise InputError(f"{place}: {column} {NOT_UNICODE}")
        if _UNDECODED.search(name := text_in(cells.get("labelled_by"))):
            cells["labelled_by"] = _UNDECODED.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:X}", name)
            if renamed not in warnings:
                warnings.append(renamed)
        yield place, cells


def _spans_in(value: Any, place: str) -> tuple[Span, ...] | None:
    if NO_LABEL.fullmatch(text_in(value).casefold()):
        return None
    try:
        return _SPANS.validate_python(value)
    except ValidationError:
        raise InputError(
            f"{place}: wrong_spans is a list of [start, end], not {value!r:.60}."
        ) from None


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
