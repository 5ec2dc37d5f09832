"""Finds log files and reads, from each line, only what evaluation needs."""

from __future__ import annotations

import glob
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, cast

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.evidence import ToolCall
from uncertainty_guard.core.files import FilePaths, as_paths, first_problem
from uncertainty_guard.core.record import FORMAT, ScoringSetup
from uncertainty_guard.core.verdict import Outcome, Status
from uncertainty_guard.evaluation.logs.lines import BadLine, numbered_lines

_IN_A_FOLDER = re.compile(r"\.jsonl(\.gz|\.[0-9].*)?$", re.IGNORECASE)


class _Part(BaseModel):
    """A part of a log line. Other keys, such as logprobs, are ignored to keep reading quick."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Answer(_Part):
    text: str
    calls: tuple[ToolCall, ...] = ()
    correct: bool | None = None


class _Ruling(_Part):
    judge: str = ""


class _Evidence(_Part):
    question: str
    draft: _Answer
    peers: dict[str, tuple[_Answer, ...]] = Field(default_factory=dict)
    unasked: dict[str, int] = Field(default_factory=dict)
    judges: tuple[str, ...] = ()
    rulings: tuple[_Ruling, ...] = ()


class _Reason(_Part):
    code: str
    source: str | None = None


class _Step(_Part):
    route: str
    outcome: Outcome
    score: float | None = None


class _Claim(_Part):
    score: float
    status: str
    reason: str | None = None


class _Counts(_Part):
    peers: dict[str, int] = Field(default_factory=dict)


class Spending(_Part):
    """What was spent. None means unknown, and a sum must not take it for zero."""

    calls: float | None = None
    input_tokens: float | None = None
    output_tokens: float | None = None
    seconds: float | None = None
    money: float | None = None


class _Cost(Spending):
    by_model: dict[str, Spending] = Field(default_factory=dict)


class _Verdict(_Part):
    id: str
    status: Status
    score: float | None
    method: str
    threshold: float | None
    action: str
    scores: dict[str, float | None] = Field(default_factory=dict)
    steps: tuple[_Step, ...] = ()
    reasons: tuple[_Reason, ...] = ()
    counts: _Counts = Field(default_factory=_Counts)
    error_probability: float | None = None
    cost: _Cost | None = None
    fitted_from: str | None = None
    claims: tuple[_Claim, ...] = ()
    conditions: dict[str, float] = Field(default_factory=dict)


class Entry(_Part):
    """The part of a `Record` that goes into tables."""

    format: Literal[1, 2]
    verdict: _Verdict
    time: str | None = None
    settings: ScoringSetup
    prompt_hash: str
    texts: str = "kept"
    evidence: _Evidence
    correct: bool | None = None
    quality: float | None = None
    gold: tuple[str, ...] | None = None
    stronger: _Answer | None = None
    tags: tuple[str, ...] = ()
    metadata: dict[str, str] = Field(default_factory=dict)
    group: str | None = None
    wrong_spans: tuple[tuple[int, int], ...] | None = None


def answer_text(answer: Any) -> str:
    """An answer as one text, with its tool calls."""
    calls = (f"{call.name}({json.dumps(call.args, ensure_ascii=False)})" for call in answer.calls)
    return "\n".join(filter(None, (answer.text, *calls)))


def find_logs(logs: FilePaths) -> list[Path]:
    """The files that `logs` name, each once. A log is given as a file, a folder or a glob."""
    found: dict[Path, Path] = {}
    for path in as_paths(logs):
        if path.is_dir():
            matches = [file for file in path.iterdir() if _IN_A_FOLDER.search(file.name)]
        elif path.exists():
            matches = [path]
        else:
            matches = [Path(name) for name in glob.glob(str(path), recursive=True)]
        files = [file for file in sorted(matches) if file.is_file() and file.suffix != ".lock"]
        if not files and path.is_dir():
            raise InputError(f"The folder {path} holds no .jsonl or .jsonl.gz file.")
        if not files:
            raise InputError(f"There is no log file at {path}.")
        for file in files:
            found.setdefault(file.resolve(), file)
    if not found:
        raise InputError("No log was given.")
    return list(found.values())


def log_lines(path: Path) -> Iterator[tuple[int, str] | BadLine]:
    """Each line's number and text, or a `BadLine` if it is torn or cannot be read as UTF-8."""
    for line in numbered_lines(path):
        try:
            if isinstance(line, BadLine):
                yield line
            elif text := line[1].decode("utf-8-sig").strip():
                yield line[0], text
        except UnicodeDecodeError:
            yield BadLine(cast(tuple[int, bytes], line)[0], "it is torn, or is not UTF-8 text")


def read_entries(path: Path) -> Iterator[tuple[int, Entry] | BadLine]:
    for line in log_lines(path):
        if isinstance(line, BadLine):
            yield line
            continue
        number, text = line
        try:
            yield number, Entry.model_validate_json(text)
        except ValidationError as error:
            yield BadLine(number, _cause(error, text, f"{path}, line {number}"))


def _cause(error: ValidationError, text: str, place: str) -> str:
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        torn = "EOF" in first["msg"] and text.startswith('{"')
        return "it is torn: the record stops short" if torn else "it is not one whole JSON object"
    if first["loc"] == ("format",) and first["type"] != "missing":
        # An error and not a bad line, since a result from the older records alone would mislead.
        raise InputError(
            f"{place} has log format {first['input']!r:.40}, and this release reads formats "
            f"up to {FORMAT}. Upgrade uncertainty-guard."
        )
    if first["loc"] in ((), ("format",)):
        return "it is not a log record (recorded answers go through `score` first)"
    return first_problem(error)
