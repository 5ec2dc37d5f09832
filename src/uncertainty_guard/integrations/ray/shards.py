"""The files of a job that runs in parts: pieces of the input, and the log shards made of them."""

from __future__ import annotations

import itertools
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.evaluation.logs.lines import BadLine
from uncertainty_guard.evaluation.logs.recorded import row_lines
from uncertainty_guard.evaluation.logs.score_file import ScoreRow, Tally, score_file

_UNFINISHED = ".unfinished"
_SHARD = re.compile(r"part-\d{7,}\.jsonl")
_MOST_TRIES = 5


@dataclass(frozen=True)
class Piece:
    path: Path
    lines_before: int

    def score(self, load: Callable[[], ScoreRow]) -> Tally:
        """Score this piece into a shard, which appears whole or not at all. A retry replaces it."""
        if not self.path.exists():
            raise InputError(
                f"A worker cannot see {self.path.parent.parent}. Write to a folder that every "
                "node has at the same path."
            )
        self._count_try()
        draft, tally = self.path.with_name(f"{uuid.uuid4().hex}.draft"), Tally()
        for one in score_file(self.path, load(), lambda: draft.open("xb"), self.lines_before):
            tally.add(one)
        if tally.rows:
            draft.replace(self.path.with_suffix(".jsonl"))
        return tally

    def _count_try(self) -> None:
        """Count a try of this piece, and raise if there were too many.

        Ray retries without end, so a row that exhausts a worker's memory would stall the job.
        """
        with self.path.with_suffix(".tries").open("ab") as marks:
            if marks.tell() >= _MOST_TRIES:
                raise InputError(
                    f"{_MOST_TRIES} workers died on the shard that starts at line "
                    f"{self.lines_before + 1}. If they ran out of memory, lower --workers."
                )
            marks.write(b".")


@contextmanager
def workspace(folder: Path, source: Path, overwrite: bool) -> Iterator[Path]:
    """A hidden folder to work in. Its shards move to `folder` only if the whole job succeeds."""
    _require_usable(folder, source, overwrite)
    was_there, work = folder.exists(), folder.resolve() / _UNFINISHED
    # Making it is also the lock against a second job.
    work.mkdir(parents=True)
    try:
        yield work
        if shards := _shards(work):
            for old in _shards(folder):
                old.unlink()
            for shard in shards:
                shard.replace(folder / shard.name)
    finally:
        shutil.rmtree(work, ignore_errors=True)
        if not was_there:
            with suppress(OSError):
                folder.rmdir()


def split(source: Path, work: Path, lines: int) -> tuple[list[Piece], list[BadLine]]:
    """Cut `source` into pieces of `lines` lines, and return them and the unreadable lines.

    The rows are copied unparsed, so that this costs little and gzip needs no seeking.
    """
    pieces: list[Piece] = []
    damage: list[BadLine] = []

    def readable() -> Iterator[tuple[int, bytes]]:
        for line in row_lines(source):
            if isinstance(line, BadLine):
                damage.append(line)
            else:
                yield line

    for number, rows in itertools.groupby(readable(), key=lambda row: (row[0] - 1) // lines):
        pieces.append(Piece(work / f"part-{number:07}.rows", copied := number * lines))
        with pieces[-1].path.open("xb") as copy:
            for at, row in rows:
                # Empty lines keep each row at its number.
                copy.write(b"\n" * (at - copied - 1) + row)
                copied = at
    return pieces, damage


def _shards(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if _SHARD.fullmatch(path.name))


def _require_usable(folder: Path, source: Path, overwrite: bool) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, and shards need a folder. Choose another name.")
    if (folder / _UNFINISHED).exists():
        raise InputError(
            f"Another job is writing to {folder}, or was killed there. If none is running, "
            f"remove {folder / _UNFINISHED}."
        )
    shards = _shards(folder)
    if any(shard.samefile(source) for shard in shards):
        raise InputError(f"{folder} holds the input too. Write the log to another folder.")
    if others := sorted(
        {one for one in folder.iterdir() if ".jsonl" in one.name.lower()} - set(shards)
    ):
        raise InputError(
            f"{folder} holds {others[0].name}, which evaluate would read with the shards. "
            "Choose another folder."
        )
    if shards and not overwrite:
        raise InputError(f"{folder} already holds a log. Choose another name, or pass --overwrite.")
