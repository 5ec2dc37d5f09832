"""Reads the rows of a CSV or JSON file by column name, as people and spreadsheets save it."""

from __future__ import annotations

import csv
import io
import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.files import NO_LABEL, decoded, some_of

_COLUMNS = {
    "id": ("verdictid", "id"),
    "correct": ("correct", "iscorrect", "label"),
    "reply_correct": ("replycorrect",),
    "quality": ("quality",),
    "wrong_spans": ("wrongspans",),
    "labelled_by": ("labelledby", "labeledby"),
    "answer_of": ("answerof",),
    "question": ("question",),
    "reference": ("reference", "references", "gold"),
}
# A header needs one column from each group.
_Wanted = Sequence[Sequence[str]]
_TITLE_ROWS = 30
# Spreadsheets translate TRUE and FALSE when they save a file.
_YES = re.compile(r"1([.,]0+)?|y(es)?|t(rue)?|correct|right|wahr|vrai|verdadero|vero|waar|[✓✔✅👍]")
_NO = re.compile(r"0([.,]0+)?|no?|f(alse)?|incorrect|wrong|falsch|faux|falso|onwaar|[✗✘❌👎]")


def named_rows(
    path: Path, wanted: _Wanted, warnings: list[str], errors: str = "strict"
) -> Iterator[tuple[str, dict[str, Any]]]:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a workbook. Save the sheet as 'CSV UTF-8'.")
    try:
        text = io.StringIO(decoded(path.read_bytes(), path, errors), newline=None).read()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if not text.strip():
        raise InputError(f"{path} is empty.")
    if path.suffix.lower() in (".json", ".jsonl") or re.match(r"\s*\[?\s*\{", text):
        return _json_rows(path, text, wanted, warnings)
    return _csv_rows(path, text, wanted)


def _json_rows(
    path: Path, text: str, wanted: _Wanted, warnings: list[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(whole := _parsed(text), list):
        items = [(f"item {number}", item) for number, item in enumerate(whole, start=1)]
    else:
        lines = enumerate(text.split("\n"), start=1)
        items = [(f"line {number}", _parsed(line)) for number, line in lines if line.strip()]
    # A feedback file is appended to live, so a crash can tear a line of it.
    torn = [place for place, item in items if not isinstance(item, dict)]
    if len(torn) == len(items):
        raise InputError(f"{path} is not JSON lines: each line holds one whole object.")
    if torn:
        warnings.append(f"Left out of {path}, as torn or not a JSON object: {some_of(torn)}.")
    usable = False
    for place, item in items:
        if isinstance(item, dict):
            columns, values = _columns(list(item), f"{path}, {place}"), list(item.values())
            usable = usable or _is_header(columns, wanted)
            yield f"{path}, {place}", _by_name(columns, values, f"{path}, {place}")
    if not usable:
        raise InputError(f"{path} needs the keys {_named(wanted)}.")


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _csv_rows(path: Path, text: str, wanted: _Wanted) -> Iterator[tuple[str, dict[str, Any]]]:
    delimiter, title_rows, header = _find_header(path, text, wanted)
    columns = _columns(header, str(path))
    lines = islice(io.StringIO(text), title_rows + 1, None)
    # Strict, because an unclosed quote would silently swallow the rows below it.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        place = f"{path}, line {title_rows + reader.line_num + 2}"
        try:
            with _cells_up_to(len(text)):
                cells = next(reader, None)
        except csv.Error as error:
            raise InputError(f"{place} is not valid CSV ({error}). Check its quotes.") from None
        if cells is None:
            return
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{place} has more cells than the header. Quote any text that holds {delimiter!r}."
            )
        if cells != header:
            yield place, _by_name(columns, cells, place)


def _find_header(path: Path, text: str, wanted: _Wanted) -> tuple[str, int, list[str]]:
    """The delimiter, the number of lines above the header, and the header's cells.

    The delimiter is taken from the header alone, since the texts below it may hold any.
    """
    for number, line in enumerate(islice(io.StringIO(text), _TITLE_ROWS)):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
            if _is_header(_columns(cells, str(path)), wanted):
                return delimiter, number, cells
    raise InputError(f"{path} needs a header row with the columns {_named(wanted)}.")


def _named(wanted: _Wanted) -> str:
    return " and ".join(
        first + (f" (or {' or '.join(rest)})" if rest else "") for first, *rest in wanted
    )


def _is_header(columns: dict[str, list[int]], wanted: _Wanted) -> bool:
    return all(any(name in columns for name in group) for group in wanted)


def _columns(header: list[str], place: str) -> dict[str, list[int]]:
    """Maps each known column to its places in the header, where it may have several spellings."""
    plain = [re.sub(r"[\W_]", "", name.casefold()) for name in header]
    found = {}
    for name, spellings in _COLUMNS.items():
        present = [one for one in spellings if one in plain]
        if any(plain.count(one) > 1 for one in present):
            raise InputError(f"{place} has two columns named {name}. Keep one.")
        if present:
            found[name] = list(map(plain.index, present if name == "correct" else present[:1]))
    return found


def _by_name(columns: dict[str, list[int]], cells: list[Any], place: str) -> dict[str, Any]:
    """A row's cells by column name. Of `correct` and `label`, the first that is filled counts."""
    row = {}
    for name, places in columns.items():
        if values := [cells[at] for at in places if at < len(cells)]:
            filled = [one for one in values if not NO_LABEL.fullmatch(text_in(one).casefold())]
            if len(filled) > 1 and _say_yes_and_no(filled):
                raise InputError(f"{place} has two labels that differ. Keep one of their columns.")
            row[name] = (filled or values)[0]
    return row


@contextmanager
def _cells_up_to(size: int) -> Iterator[None]:
    """Raise the csv module's limit on a cell's size, only briefly since the process shares it."""
    before = csv.field_size_limit(max(csv.field_size_limit(), min(size, 2**31 - 1)))
    try:
        yield
    finally:
        csv.field_size_limit(before)


def text_in(value: Any) -> str:
    return "" if value is None else str(value).strip()


def yes_or_no_in(value: Any, place: str) -> float:
    word = _word(value)
    for words, meaning in ((_YES, 1.0), (_NO, 0.0), (NO_LABEL, math.nan)):
        if words.fullmatch(word):
            return meaning
    raise InputError(
        f"{place}: {value!r:.60} is not a label. Write yes or no, or leave it empty. "
        "A grade goes in a column named quality."
    )


def number_in(value: Any, place: str) -> float:
    word = text_in(value).casefold()
    if NO_LABEL.fullmatch(word):
        return math.nan
    try:
        number = float(word.removesuffix("%").replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{place}: the quality {value!r:.60} is not a number.")
    return number / 100 if word.endswith("%") else number


def _say_yes_and_no(values: Sequence[Any]) -> bool:
    words = list(map(_word, values))
    return any(map(_YES.fullmatch, words)) and any(map(_NO.fullmatch, words))


def _word(value: Any) -> str:
    return text_in(value).casefold().removesuffix("\ufe0f")
