"""Writes CSV in which no text can become a formula."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

# A spreadsheet that expects semicolons or tabs also starts a cell after one, or after a newline,
# whatever the quotes say. An item of a list, "- word", is common there and is left alone.
_FORMULA = re.compile(
    r"^(?=[\s\x00\ufeff]*[=+@＝＋＠－-]|[\t\r])|(?<=[;\t\r\n])(?=[ \"]*(?:[=+@]|-(?! \w+[^\w(|])))"
)


def as_text(value: Any) -> Any:
    return _FORMULA.sub("'", value) if isinstance(value, str) else value


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    # Excel reads UTF-8 only behind a byte order mark.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, header))
        writer.writerows(map(as_text, row) for row in rows)
