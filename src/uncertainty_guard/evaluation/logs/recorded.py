"""Reads what `score` takes: rows of recorded answers, or the records of an earlier log."""

from __future__ import annotations

import ast
import codecs
import difflib
import itertools
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.evidence import (
    LOWEST_LOGPROB,
    MAX_ANSWER_CHARS,
    MAX_ANSWERS,
    MAX_NESTING,
    Answer,
    Evidence,
    ToolCall,
    nests_too_deeply,
)
from uncertainty_guard.core.files import NO_LABEL, decoded
from uncertainty_guard.core.record import FORMAT, MAX_LINE_BYTES, Record
from uncertainty_guard.core.tools import schema_of
from uncertainty_guard.evaluation.logs.format_1 import migrated
from uncertainty_guard.evaluation.logs.lines import BadLine, numbered_lines
from uncertainty_guard.scoring.arguments import fits_schema

if TYPE_CHECKING:
    from langchain_core.messages import BaseMessage

_RECORD = TypeAdapter(Record)
_OF_A_MESSAGE = ("role", "content")
_NOT_SUGGESTED = {"id", "messages", "want", "sample", "peer", "output_schema"}
_SCHEMA_KEYWORDS = {"type", "properties", "$ref", "anyOf", "oneOf", "allOf", "schema"}


def _clamp(logprob: float) -> float:
    # A little above zero is rounding; more means that these are not logarithms.
    if math.isnan(logprob) or logprob > 1e-3:
        raise ValueError("a logprob is a number of at most 0")
    return min(0.0, max(LOWEST_LOGPROB, logprob))


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [] if value is None else [value]


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _unless_blank(value: Any) -> Any:
    return (
        None if isinstance(value, str) and NO_LABEL.fullmatch(value.strip().casefold()) else value
    )


def _written_out(value: Any, kind: type) -> Any:
    """A list or a dict that went through CSV, as JSON or as Python prints it. Else None."""
    is_short_text = isinstance(value, str) and len(value) <= MAX_ANSWER_CHARS
    for parse in (
        (json.loads, ast.literal_eval) if is_short_text and value.startswith(("[", "{")) else ()
    ):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return found if isinstance(found := parse(value), kind) else None
    return None


_Label = Annotated[bool | None, BeforeValidator(_unless_blank)]


class _Keys(BaseModel):
    """Letter case and stray spaces in a key do not matter, and null or NaN means absent."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return {
                "text": "" if _is_missing(data) else str(data) if isinstance(data, bool) else data
            }
        tidy = {key.strip().lower(): value for key, value in data.items()}
        if len(tidy) < len(data):
            raise ValueError("two keys differ only in letter case or spaces")
        for key in tidy.keys() - cls.model_fields.keys() - {"tool_calls"}:
            lacking = cls.model_fields.keys() - tidy.keys() - _NOT_SUGGESTED
            if meant := difflib.get_close_matches(key, lacking, n=1, cutoff=0.85):
                raise ValueError(f"the key {key!r} would be ignored; write {meant[0]!r}")
            meant = [name for name in lacking & {"peers", "samples"} if name[:-1] in key.split("_")]
            if meant and isinstance(tidy[key], dict | list) and "answer" in key:
                raise ValueError(f"the key {key!r} would be ignored; write {meant[0]!r}")
        kept = {key: None if _is_missing(value) else value for key, value in tidy.items()}
        return {k: v for k, v in kept.items() if v is not None or k in ("answer", "text")}


class _Call(BaseModel):
    """Ours, with `name` and `args`, or OpenAI's, whose `arguments` are JSON text."""

    name: str
    args: dict[str, Any]
    id: Any = None
    is_broken: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_any_form(cls, data: Any) -> Any:
        if not isinstance(
            call := data.get("function", data) if isinstance(data, dict) else data, dict
        ):
            return call
        known = {"id": data.get("id")}
        call = {key.strip().lower(): value for key, value in call.items()}
        args = call.get("args", call.get("arguments", call.get("input"))) or {}
        try:
            args = json.loads(
                json.dumps(json.loads(args) if isinstance(args, str) else args, allow_nan=False)
            )
        except (ValueError, RecursionError):
            return {**known, "name": call.get("name"), "args": {}, "is_broken": True}
        return {**known, "name": call.get("name"), "args": args}


class _Tool(BaseModel):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_any_form(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not isinstance(tool := data.get("function", data), dict):
            return data
        parameters = tool.get("parameters") or tool.get("input_schema") or tool.get("inputSchema")
        return {**tool, "parameters": parameters}


class _Answer(_Keys):
    text: Annotated[str, Field(max_length=MAX_ANSWER_CHARS)] | None = None
    calls: Annotated[
        list[_Call],
        BeforeValidator(_as_list),
        Field(validation_alias=AliasChoices("calls", "tool_calls")),
    ] = []
    logprobs: tuple[Annotated[float, AfterValidator(_clamp)], ...] | None = None
    entropies: tuple[Annotated[float, Field(ge=-1e-3, le=1e3)], ...] | None = None
    tokens: tuple[str, ...] | None = None
    correct: _Label = None

    @model_validator(mode="after")
    def _require_content(self) -> _Answer:
        if not {"text", "calls"} & self.model_fields_set:
            raise ValueError("an answer needs text or calls")
        return self

    def with_object(self, name: str) -> _Answer:
        """Under a schema, the JSON of its text counts as a call."""
        from langchain_core.utils.json import parse_json_markdown

        if self.calls:
            return self
        call = _Call.model_construct(name=name, args={}, is_broken=True)
        with suppress(ValueError, RecursionError):
            value = parse_json_markdown(self.text or "", parser=json.loads)
            if not nests_too_deeply(value):
                args = value if isinstance(value, dict) else {"value": value}
                call = _Call(name=name, args=args)
        return self.model_copy(update={"calls": [call]})

    def plain(self, schemas: Mapping[str, Any] | None = None) -> Answer:
        """A call that its tool would refuse is marked as invalid, as it is in a live check."""
        is_invalid = any(
            call.is_broken
            or (
                schemas
                and not (call.name in schemas and fits_schema(call.args, schemas[call.name]))
            )
            for call in self.calls
        )
        return Answer(
            self.text or "",
            self.logprobs,
            self.entropies,
            self.tokens,
            calls=tuple(ToolCall(call.name, call.args) for call in self.calls),
            flaw="invalid" if is_invalid else None,
            correct=self.correct,
        )


class _Message(BaseModel):
    """In OpenAI's chat form. Other keys, such as `is_error`, are passed on."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[str | dict[str, Any]] | None = None
    tool_calls: Annotated[list[_Call], BeforeValidator(_as_list)] = []
    name: str | None = None

    def plain(self) -> BaseMessage:
        from langchain_core.messages import AIMessage, ChatMessage

        content, others = self.content or "", self.model_extra or {}
        if self.role != "assistant":
            return ChatMessage(
                content=content, role=self.role, name=self.name, additional_kwargs=others
            )
        calls = [
            {"name": call.name, "args": call.args, "id": str(call.id or "")}
            for call in self.tool_calls
        ]
        return AIMessage(content, tool_calls=calls, additional_kwargs=others)


def _as_span(value: Any) -> Any:
    return (value.get("start"), value.get("end")) if isinstance(value, dict) else value


_Offset = Annotated[int, Field(ge=0)]
Spans = Annotated[
    tuple[Annotated[tuple[_Offset, _Offset], BeforeValidator(_as_span)], ...],
    BeforeValidator(lambda value: value if (found := _written_out(value, list)) is None else found),
]
_Answers = Annotated[list[_Answer], BeforeValidator(_as_list)]


class Row(_Keys):
    """One line of recorded answers."""

    id: int | str | None = None
    question: str | None = None
    messages: Annotated[list[_Message], Field(min_length=1)] | None = None
    output_schema: Annotated[Any, Field(validation_alias="schema")] = None
    context: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    tools: Annotated[list[_Tool], BeforeValidator(_as_list)] = []
    read_only_tools: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    answer: _Answer
    samples: _Answers = []
    peers: dict[str, _Answers] = {}
    sample: _Answer | None = None
    peer: _Answer | None = None
    correct: _Label = None
    want: Any = None
    quality: Annotated[
        Annotated[float, Field(allow_inf_nan=False)] | None, BeforeValidator(_unless_blank)
    ] = None
    gold: Annotated[tuple[str, ...], BeforeValidator(_as_list)] | None = None
    stronger: _Answer | None = None
    model: str | None = None
    group: str | None = None
    wrong_spans: Spans | None = None
    tags: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    metadata: dict[str, Any] = {}
    signals: dict[str, float | None] = {}

    @field_validator("samples", "peers", mode="before")
    @classmethod
    def _read_written_out(cls, value: Any, info: ValidationInfo) -> Any:
        value = _written_out(value, dict) or value if info.field_name == "peers" else value
        answer = info.data.get("answer")
        answer_is_a_list = answer is not None and _written_out(answer.text, list) is not None

        def answers(given: Any) -> Any:
            if (found := _written_out(given, list)) is not None and answer_is_a_list:
                raise ValueError("this text may be one answer or a list of them; put it in a list")
            return given if found is None else found

        is_by_peer = info.field_name == "peers" and isinstance(value, dict)
        return (
            {name: answers(given) for name, given in value.items()}
            if is_by_peer
            else answers(value)
        )

    @field_validator("sample", "peer", mode="before")
    @classmethod
    def _read_one_answer(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, dict) and {"name", "args"} <= value.keys():
            return {"calls": [value]}
        is_by_name = isinstance(value, dict) and not {"text", "calls", "tool_calls"} & value.keys()
        if isinstance(value, list) or is_by_name:
            raise ValueError(f"this holds one answer; for several, write '{info.field_name}s'")
        return value

    @model_validator(mode="after")
    def _check_prompt(self) -> Row:
        if self.question is None and self.messages is None:
            raise ValueError("a row needs 'question', or 'messages' for a whole conversation")
        if self.question is not None and self.messages is not None:
            raise ValueError("a row has either 'question' or 'messages', and this has both")
        # Beside a question these keys may be the user's own, such as a database's schema.
        schema = self.output_schema
        if schema is not None and not (isinstance(schema, dict) and _SCHEMA_KEYWORDS & {*schema}):
            if self.messages:
                raise ValueError("'schema' is the JSON Schema of the answer, as an object")
            self.output_schema = None
        if self.messages and self.want not in (None, "accept", "withhold"):
            raise ValueError("'want' is either 'accept' or 'withhold'")
        return self

    @model_validator(mode="after")
    def _gather_answers(self) -> Row:
        if self.correct is None and self.want in ("accept", "withhold"):
            self.correct = self.want == "accept"
        if self.sample:
            self.samples = [*self.samples, self.sample]
        if self.peer:
            self.peers = {**self.peers, "peer": [*self.peers.get("peer", ()), self.peer]}
        if len(self.samples) + sum(map(len, self.peers.values())) > MAX_ANSWERS:
            raise ValueError(f"a row may hold at most {MAX_ANSWERS} answers")
        return self

    def evidence(self) -> Evidence:
        passages = tuple(passage for passage in self.context if passage.strip())
        question, prompt = self._prompt(passages)
        outputs = self._outputs()
        schemas = {tool.name: schema_of(vars(tool)) for tool in self.tools} | outputs

        def plain(answer: _Answer) -> Answer:
            return (answer.with_object(*outputs) if outputs else answer).plain(schemas)

        draft = plain(self.answer)
        return Evidence(
            question=question,
            prompt=prompt,
            draft=draft if self.correct is None else replace(draft, correct=self.correct),
            samples=tuple(map(plain, self.samples)),
            peers={name: tuple(map(plain, some)) for name, some in self.peers.items()},
            context=passages or (True if self.messages else None),
            outputs=tuple(outputs),
            signals={n: v for n, v in self.signals.items() if v is not None and math.isfinite(v)},
            schemas=schemas,
            read_only=tuple(sorted(self.read_only_tools)),
        )

    def _prompt(self, passages: tuple[str, ...]) -> tuple[str, tuple[dict[str, Any], ...]]:
        if self.messages is None:
            question = "\n\n".join([*passages, self.question or ""])
            return question, ({"role": "user", "content": question},)
        # Rows of plain questions are scored without loading LangChain.
        from uncertainty_guard.models.messages import last_user_text
        from uncertainty_guard.models.transcript import transcript

        messages = [message.plain() for message in self.messages]
        return last_user_text(messages), transcript(messages)

    def _outputs(self) -> dict[str, dict[str, Any]]:
        """The schema under its name, as a live check reads it."""
        if self.output_schema is None:
            return {}
        from uncertainty_guard.models.output_spec import OutputSpec, Structured

        try:
            return OutputSpec(structured=Structured(self.output_schema)).schemas
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"schema: not a JSON Schema that can be read ({error})") from None


def row_lines(path: Path) -> Iterator[tuple[int, bytes] | BadLine]:
    """A line for each row. The rows of a file that is one JSON list are numbered as its items."""
    lines = numbered_lines(path)
    first = next(lines, None)
    if not (
        isinstance(first, tuple) and first[1].lstrip(codecs.BOM_UTF8 + b" \t").startswith(b"[")
    ):
        yield from itertools.chain([first] if first else [], lines)
        return
    # It has to be held whole, so it gets the limit of one line.
    held, size = [first], len(first[1])
    while size <= MAX_LINE_BYTES and isinstance(line := next(lines, None), tuple):
        held.append(line)
        size += len(line[1])
    try:
        items = json.loads(
            decoded(b"".join(text for _, text in held), path), object_pairs_hook=_without_repeats
        )
    except (ValueError, RecursionError):
        if size > MAX_LINE_BYTES:
            limit = f"{MAX_LINE_BYTES // 2**20} MiB"
            raise InputError(
                f"{path} is one JSON list of over {limit}. Save one row a line."
            ) from None
        yield from numbered_lines(path)
    else:
        yield from enumerate((f"{json.dumps(item)}\n".encode() for item in items), start=1)


def read_rows(path: Path) -> Iterator[tuple[int, Row | Record] | BadLine]:
    for line in row_lines(path):
        try:
            if isinstance(line, BadLine):
                yield line
            elif text := decoded(line[1], "the line").strip():
                yield line[0], parse_line(text)
        except InputError as error:
            yield BadLine(cast(tuple[int, bytes], line)[0], str(error))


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
    if data["format"] not in (1, FORMAT):
        raise InputError(
            f"log format {data['format']!r:.40} is newer than format {FORMAT}, which this release "
            "reads; upgrade uncertainty-guard"
        )
    record = _RECORD.validate_python(data)
    for evidence in (record.evidence, *(one.evidence for one in record.attempts)):
        if not all(isinstance(one.get(k), str) for one in evidence.prompt for k in _OF_A_MESSAGE):
            raise InputError("evidence.prompt: each message needs a role and a content, as text")
    return record if record.format == FORMAT else migrated(record)


def _without_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(items)
    if len(found) < len(items):
        raise ValueError("a key stands twice in one object")
    return found
