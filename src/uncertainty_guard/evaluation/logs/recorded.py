"""Reads what `score` takes: rows of recorded answers, or the records of an earlier log."""

from __future__ import annotations

import difflib
import gzip
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Annotated, Any, cast

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.evidence import (
    LOWEST_LOGPROB,
    MAX_ANSWER_CHARS,
    MAX_NESTING,
    Answer,
    Evidence,
    nests_too_deeply,
)
from uncertainty_guard.core.record import FORMAT, MAX_LINE_BYTES, Record

MAX_ANSWERS_A_ROW = 500

_RECORD = TypeAdapter(Record)


def _clamp(logprob: float) -> float:
    # A little above zero is rounding; more means that these are not logarithms.
    if math.isnan(logprob) or logprob > 1e-3:
        raise ValueError("a logprob is a number of at most 0")
    return min(0.0, max(LOWEST_LOGPROB, logprob))


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [] if value is None else [value]


class _Keys(BaseModel):
    """Letter case and stray spaces in a key do not matter, and null means absent."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return {"text": "" if data is None else data}
        tidy = {key.strip().lower(): value for key, value in data.items()}
        if len(tidy) < len(data):
            raise ValueError("two keys differ only in letter case or spaces")
        for key in tidy.keys() - cls.model_fields.keys():
            lacking = cls.model_fields.keys() - tidy.keys() - {"id"}
            if meant := difflib.get_close_matches(key, lacking, n=1, cutoff=0.85):
                raise ValueError(f"the key {key!r} would be ignored; write {meant[0]!r}")
        return {k: v for k, v in tidy.items() if v is not None or k in ("answer", "text")}


class _Answer(_Keys):
    text: Annotated[str, Field(max_length=MAX_ANSWER_CHARS)] | None
    logprobs: tuple[Annotated[float, AfterValidator(_clamp)], ...] | None = None
    entropies: tuple[Annotated[float, Field(ge=-1e-3, le=1e3)], ...] | None = None
    tokens: tuple[str, ...] | None = None
    correct: bool | None = None

    def plain(self) -> Answer:
        return Answer(
            self.text or "", self.logprobs, self.entropies, self.tokens, correct=self.correct
        )


_Answers = Annotated[list[_Answer], BeforeValidator(_as_list)]


class Row(_Keys):
    """One line of recorded answers."""

    id: int | str | None = None
    question: str
    context: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    answer: _Answer
    samples: _Answers = []
    peers: dict[str, _Answers] = {}
    correct: bool | None = None
    quality: Annotated[float, Field(allow_inf_nan=False)] | None = None
    gold: Annotated[tuple[str, ...], BeforeValidator(_as_list)] | None = None
    stronger: _Answer | None = None

    @model_validator(mode="after")
    def _limit_answers(self) -> Row:
        if len(self.samples) + sum(map(len, self.peers.values())) > MAX_ANSWERS_A_ROW:
            raise ValueError(f"a row may hold at most {MAX_ANSWERS_A_ROW} answers")
        return self

    def evidence(self) -> Evidence:
        passages = tuple(passage for passage in self.context if passage.strip())
        prompt = "\n\n".join([*passages, self.question])
        draft = self.answer.plain()
        return Evidence(
            question=prompt,
            prompt=({"role": "user", "content": prompt},),
            draft=draft if self.correct is None else replace(draft, correct=self.correct),
            samples=tuple(sample.plain() for sample in self.samples),
            peers={name: tuple(a.plain() for a in some) for name, some in self.peers.items()},
            context=passages or None,
        )


@dataclass(frozen=True)
class BadLine:
    line: int
    cause: str


def read_rows(path: Path) -> Iterator[tuple[int, Row | Record] | BadLine]:
    """Each line with its number, one at a time. Empty lines are passed over."""
    with cast(IO[bytes], gzip.open(path) if path.suffix == ".gz" else path.open("rb")) as file:
        for number, line in enumerate(_lines(file), start=1):
            try:
                if line is None:
                    raise InputError(f"the line is over {MAX_LINE_BYTES // 2**20} MiB long")
                if text := line.decode("utf-8-sig").strip():
                    yield number, parse_line(text)
            except UnicodeDecodeError:
                yield BadLine(number, "the text is not UTF-8; save the file as UTF-8")
            except InputError as error:
                yield BadLine(number, str(error))


def parse_line(text: str) -> Row | Record:
    too_deep = InputError(f"the line nests more than {MAX_NESTING + 8} levels deep")
    try:
        data = json.loads(text, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg} at column {error.colno}"
        raise InputError(f"not JSON ({cause}); each line holds one whole object") from None
    except ValueError as error:
        raise InputError(str(error)) from None
    if not isinstance(data, dict):
        raise InputError("not a JSON object; each line holds one whole object")
    if nests_too_deeply(data, MAX_NESTING + 8):
        raise too_deep
    try:
        return _record(data) if "format" in data and "verdict" in data else Row.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the row"
        raise InputError(f"{place}: {first['msg'].removeprefix('Value error, ')}") from None


def _record(data: dict[str, Any]) -> Record:
    if data["format"] != FORMAT:
        raise InputError(
            f"log format {data['format']!r} is not format {FORMAT}, which this release reads; "
            "upgrade uncertainty-guard"
        )
    return _RECORD.validate_python(data)


def _without_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(items)
    if len(found) < len(items):
        raise ValueError("a key stands twice in one object")
    return found


def _lines(file: IO[bytes]) -> Iterator[bytes | None]:
    """None stands for a line that is too long, which is passed over without being held."""
    while line := file.readline(MAX_LINE_BYTES + 1):
        if len(line) <= MAX_LINE_BYTES:
            yield line
            continue
        while line and not line.endswith(b"\n"):
            line = file.readline(2**20)
        yield None
