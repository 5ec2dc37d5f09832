"""Writes CSV in which no text can become a formula."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

# A spreadsheet that expects semicolons or tabs also starts a cell after one, or after a newline,
# whatever the quotes say. An item of a list, "- word", is common there and is left alone.
_FORMULA = re.compile(
    r"^(?=[\s\x00\ufeff]*[=+@＝＋＠－-]|[\t\r])|(?<=[;\t\r\n])(?=[ \"]*(?:[=+@]|-(?! \w+[^\w(|])))"
)


def as_text(value: Any) -> Any:
    """Only a number stays as it is. A list or a dict is written as JSON, and is text like any."""
    if value is None or isinstance(value, Real):
        return value
    if isinstance(value, list | tuple | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    return _FORMULA.sub("'", str(value))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    # Excel reads UTF-8 only behind a byte order mark.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, header))
        writer.writerows(map(as_text, row) for row in rows)
