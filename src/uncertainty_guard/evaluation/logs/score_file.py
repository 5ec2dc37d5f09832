"""Scores a file of rows into a log. One process and each of Ray's workers run the same code."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import IO

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.record import Record
from uncertainty_guard.core.redaction import storable_line
from uncertainty_guard.evaluation.logs.lines import BadLine
from uncertainty_guard.evaluation.logs.recorded import Row, read_rows
from uncertainty_guard.evaluation.logs.score_row import OTHER_SETUP

ScoreRow = Callable[[Row | Record], Record]


@dataclass
class Tally:
    statuses: Counter[str] = field(default_factory=Counter)
    accepted: int = 0
    bad_lines: list[BadLine] = field(default_factory=list)
    similarity_failure: str | None = None
    """The message of the first failure of the similarity, which tells the user what to mend."""
    other_setup: str | None = None
    """How the first row differs that a policy was not certified for."""
    judge_failure: str | None = None

    @property
    def rows(self) -> int:
        return self.statuses.total()

    @classmethod
    def of(cls, result: Record | BadLine) -> Tally:
        if isinstance(result, BadLine):
            return cls(bad_lines=[result])
        verdict = result.verdict
        messages = {one.code: one.message for one in verdict.reasons}
        troubles = map(messages.get, ("similarity_failed", OTHER_SETUP, "judge_failed"))
        return cls(Counter([verdict.status]), int(verdict.confident), [], *troubles)

    @classmethod
    def from_json(cls, text: str) -> Tally:
        statuses, accepted, bad_lines, *troubles = json.loads(text)
        return cls(Counter(statuses), accepted, [BadLine(*bad) for bad in bad_lines], *troubles)

    def to_json(self) -> str:
        bad_lines = [astuple(bad) for bad in self.bad_lines]
        troubles = self.similarity_failure, self.other_setup, self.judge_failure
        return json.dumps([self.statuses, self.accepted, bad_lines, *troubles])

    def add(self, other: Tally) -> None:
        self.statuses += other.statuses
        self.accepted += other.accepted
        self.bad_lines += other.bad_lines
        self.similarity_failure = self.similarity_failure or other.similarity_failure
        self.judge_failure = self.judge_failure or other.judge_failure
        self.other_setup = self.other_setup or other.other_setup


def score_file(
    source: Path, score: ScoreRow, open_log: Callable[[], IO[bytes]], lines_before: int = 0
) -> Iterator[Tally]:
    """Score each row of `source` into the log, and yield a tally for each.

    The log is opened at the first good row, so that a wrong input file leaves no log behind.
    """
    log = None
    try:
        for result in _results(source, score, lines_before):
            if isinstance(result, Record):
                log = log or open_log()
                log.write(storable_line(result))
            yield Tally.of(result)
    finally:
        if log:
            log.close()


def _results(source: Path, score: ScoreRow, lines_before: int) -> Iterator[Record | BadLine]:
    for item in read_rows(source):
        line = lines_before + (item.line if isinstance(item, BadLine) else item[0])
        try:
            yield BadLine(line, item.cause) if isinstance(item, BadLine) else score(item[1])
        except InputError as error:
            yield BadLine(line, str(error))
