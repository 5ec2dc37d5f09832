"""Puts JSON, or a printed Python object, into words, a record at a time."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from uncertainty_guard.text.fields import OPENS_OBJECT, end_of_data, in_words
from uncertainty_guard.text.scripts import encodable

_OPENS = re.compile(rf'{OPENS_OBJECT}|\[\s{{0,40}}"')
_LABEL_KEYS = re.compile(r"(?i)(?:\w+ )?(?:id|source|file ?name|index)")
_COLUMNS = ("columns", "headers", "header", "cols")
_MOST_FAILURES = 8
_LONGEST_LITERAL = 200_000
_DEEPEST = 40
_RECORD, _VALUE, _NAME = 260, 140, 80
"""The most characters of a record, of a value within one, and of the field that names one."""


@dataclass(frozen=True)
class Record:
    text: str
    heading: str
    label: str
    is_prose: bool = False
    """Whether it is one long value, which has still to be cut up."""


def read_records(text: str) -> Iterator[str | Record]:
    """The records of each object that parses, and the text around them."""
    done = at = failures = 0
    while failures < _MOST_FAILURES and (opening := _OPENS.search(text, at)):
        try:
            value, at = _parsed(text, opening.start())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            at, failures = opening.end(), failures + 1
            continue
        yield text[done : opening.start()]
        yield from _records("", _plain(value, _DEEPEST), "", "")
        done = at
    yield text[done:]


def _parsed(text: str, start: int) -> tuple[Any, int]:
    try:
        # Numbers stay as they were written.
        return json.JSONDecoder(strict=False, parse_float=str, parse_int=str).raw_decode(
            text, start
        )
    except ValueError:
        end = min(end_of_data(text, start), start + _LONGEST_LITERAL)
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text[start:end]), end


def _plain(value: Any, depth: int) -> Any:
    """Dicts with keys in words, lists of more than one item, and strings."""
    if isinstance(value, dict) and value and depth:
        value = _with_named_cells(value)
        named = {in_words(encodable(str(key))): key for key in value}
        keys = named if len(named) == len(value) else {encodable(repr(key)): key for key in value}
        return {name: _plain(value[key], depth - 1) for name, key in keys.items()}
    if isinstance(value, list | tuple) and value and depth:
        items = [_plain(item, depth - 1) for item in value]
        return items if len(items) > 1 else items[0]
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None:
        return "not given"
    return "nothing found" if value in ([], {}) else encodable(str(value))


def _with_named_cells(fields: dict[Any, Any]) -> dict[Any, Any]:
    """A table that lists its columns once, as databases give it, gets their names in each row."""
    names = next((value for key, value in fields.items() if key in _COLUMNS), None)
    if not isinstance(names, list | tuple) or len(set(map(str, names))) < len(names):
        return fields

    def named(row: Any) -> Any:
        fits = isinstance(row, list | tuple) and len(row) == len(names)
        return dict(zip(map(str, names), row, strict=True)) if fits else row

    return {k: list(map(named, v)) if isinstance(v, list) else v for k, v in fields.items()}


def _records(key: str, value: Any, owner: str, label: str) -> Iterator[Record]:
    heading = ", ".join(filter(None, [owner, key]))
    if isinstance(value, str):
        if len(value) > _VALUE:
            yield Record(value, heading, label, is_prose=True)
        else:
            yield Record(_said(key, value), owner, label)
    elif isinstance(value, list):
        for item in value:
            yield from _records(key, item, owner, label)
    else:
        yield from _of_object(value, heading, key, label)


def _of_object(fields: dict[str, Any], heading: str, key: str, label: str) -> Iterator[Record]:
    """Short values stay together, so that each is beside the name of what it is about."""
    scalars = {name: value for name, value in fields.items() if isinstance(value, str)}
    label = next((v[:_NAME] for name, v in scalars.items() if _LABEL_KEYS.fullmatch(name)), label)
    short = {name: _said(name, value) for name, value in fields.items() if _is_short(value)}
    # The first field with words in it most often says what the others are about.
    names = [said for name, said in short.items() if name in scalars and len(said) <= _NAME]
    name = next((one for one in names if re.search(r": .*[^\W\d]{3}", one)), "".join(names[:1]))
    chunks: list[str] = []
    for said in short.values():
        if chunks and len(chunks[-1]) + len(said) <= _RECORD:
            chunks[-1] += f"; {said}"
        else:
            chunks.append(said)
    owner = " ".join(filter(None, [key[:_NAME], name])) if name else heading[-2 * _NAME :]
    yield from (Record(chunk, heading if name in chunk else owner, label) for chunk in chunks)
    for field, value in fields.items():
        if field not in short:
            yield from _records(field, value, owner, label)


def _is_short(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= _VALUE
    if isinstance(value, list):
        return all(isinstance(item, str) for item in value) and sum(map(len, value)) <= _VALUE
    return all(map(_is_short, value.values())) and len(_said("", value)) <= _RECORD


def _said(key: str, value: Any) -> str:
    if isinstance(value, dict):
        return f"{key} ({'; '.join(_said(*field) for field in value.items())})".lstrip()
    said = ", ".join(value) if isinstance(value, list) else value
    return f"{key}: {said}" if key else str(said)
