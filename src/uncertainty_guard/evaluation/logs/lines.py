"""Reads the lines of a large file one at a time, whether it is plain or gzipped."""

from __future__ import annotations

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import cast

import chardet

from uncertainty_guard.core.record import MAX_LINE_BYTES

GZIP_ERRORS = (EOFError, zlib.error, gzip.BadGzipFile)
DAMAGED_GZIP = "the gzip data is damaged or cut short from here on"


@dataclass(frozen=True)
class BadLine:
    line: int
    cause: str


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def numbered_lines(path: Path) -> Iterator[tuple[int, bytes] | BadLine]:
    """The number and bytes of each line that is not empty. UTF-16 is turned into UTF-8."""
    number = 0
    with cast(BufferedReader, gzip.open(path) if is_gzipped(path) else path.open("rb")) as file:
        try:
            for number, line in enumerate(_lines(file), start=1):
                if line is None:
                    yield BadLine(number, f"the line is over {MAX_LINE_BYTES // 2**20} MiB long")
                elif line.strip():
                    yield number, line
        except GZIP_ERRORS:
            yield BadLine(number + 1, DAMAGED_GZIP)


def _lines(file: BufferedReader) -> Iterator[bytes | None]:
    """Each line, or None for one that is too long, which is skipped without being kept."""
    # The first two bytes show UTF-16 by its mark. Other encodings end their lines as UTF-8 does.
    wide = chardet.detect(file.peek(2)[:2])["encoding"]
    errors = "replace" if (is_wide := str(wide).upper() == "UTF-16") else "surrogateescape"
    text = TextIOWrapper(file, "utf-16" if is_wide else "utf-8", errors, newline=None)
    while line := text.readline(MAX_LINE_BYTES + 1):
        if len(data := line.encode(errors="surrogateescape")) <= MAX_LINE_BYTES:
            yield data
            continue
        while line and not line.endswith("\n"):
            line = text.readline(2**20)
        yield None
