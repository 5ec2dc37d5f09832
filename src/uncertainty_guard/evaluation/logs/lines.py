"""Reads the lines of a large file one at a time, whether it is plain or gzipped."""

from __future__ import annotations

import gzip
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import cast

from uncertainty_guard.core.files import NOT_UNICODE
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
    """The number and bytes of each line that is not empty. UTF-16 and 32 become UTF-8."""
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
        except UnicodeError:
            yield BadLine(number + 1, f"from here on, it {NOT_UNICODE}")


def _lines(file: BufferedReader) -> Iterator[bytes | None]:
    """Each line, or None for one that is too long, which is skipped without being kept."""
    # A stray byte is kept, so that it costs only its own line.
    text = TextIOWrapper(file, json.detect_encoding(file.peek(4)), "surrogateescape", newline=None)
    while line := text.readline(MAX_LINE_BYTES + 1):
        if len(data := line.encode(errors="surrogateescape")) <= MAX_LINE_BYTES:
            yield data
            continue
        while line and not line.endswith("\n"):
            line = text.readline(2**20)
        yield None
