"""Finds the values of JSON, or of a printed Python dict, with their names and offsets."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

_KEY = r"""(?:["'][^"'\n]{0,200}["']|[^\W\d]\w{0,40})\s{0,40}:"""
OPENS_OBJECT = rf"(?:\[\s{{0,40}})?\{{\s{{0,40}}{_KEY}"
_OPENS_DATA = re.compile(rf'\s*(?:{OPENS_OBJECT}|\[\s*"[^\n])')
# A model's JSON may lack quotes, hold an apostrophe between single ones, or stop short.
_TOKEN = re.compile(
    r"""("(?:[^"\\]|\\.)*+"|'.{0,2000}?'(?=\s{0,9}[,:}\]])|[^\s{}\[\],:][^{}\[\],:\n]*+)(\s*+:)?|"""
    r"[{}\[\]]"
)
_CLOSES = re.compile(r"\s*[}\]]")
_WORD_BREAK = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]{2})|_+")
_NAMES_KEPT = 2
_LONGEST_NAME = 200
_COLUMNS = ("columns", "headers", "header", "cols")
_ROWS = ("rows", "data", "values")


@dataclass(frozen=True)
class Field:
    start: int
    end: int
    name: str
    """The field's key in words, after the key of the object around it."""
    value: str
    owner: int
    """The offset of the bracket around the field, which the fields of one object share."""


@dataclass
class _Bracket:
    offset: int
    names: tuple[str, ...] = ()
    key: str = ""
    items: int = 0


def is_data(text: str) -> bool:
    return _OPENS_DATA.match(text) is not None


def in_words(name: str) -> str:
    return _WORD_BREAK.sub(" ", name).strip()


def end_of_data(text: str, start: int) -> int:
    """Where the bracket at `start` is closed, or else where the text ends."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in "{[") - (token[0] in "}]")
        if depth == 0:
            return token.end()
    return len(text)


def read_fields(text: str) -> Iterator[Field]:
    """Every value with its name, in order. A table's cell is named by its column."""
    values = list(_values(text))
    columns = {cell: field.value for field, cell, is_name in values if cell and is_name}
    for field, cell, is_name in values:
        if cell in columns and not is_name:
            yield replace(field, name=in_words(columns[cell][:_LONGEST_NAME]))
        else:
            yield field


def _values(text: str) -> Iterator[tuple[Field, tuple[int, int] | None, bool]]:
    """Even where the brackets do not pair up.

    With each comes its table and column, if it has one, and whether it is that column's name.
    """
    opened = [_Bracket(0)] * 3
    key: re.Match[str] | None = None
    # A field starts at the first key that no other field holds.
    start: int | None = None
    for token in _TOKEN.finditer(text):
        outer, parent, inner = opened[-3:]
        own = in_words(_unquoted(key[1])) if key else ""
        names = (*inner.names, own)[-_NAMES_KEPT:] if key else inner.names
        is_empty = key and token[0] in "{[" and _CLOSES.match(text, token.end())
        if key and (is_empty or token[2] or token[0] in "}]"):
            # A key without a value says something too.
            said = " ".join(names), {"[": "[]", "{": "{}"}.get(token[0], "")
            yield Field(start or 0, key.end(), *said, inner.offset), None, False
            start = None
        if start is None and token[1]:
            start = token.start()
        if token[0] in "{[":
            inner.items += 1
            above = tuple(name[:_LONGEST_NAME] for name in names)
            opened.append(_Bracket(token.start(), above, own.lower()))
        elif token[0] in "}]":
            del opened[max(3, len(opened) - 1) :]
        elif not token[2]:
            is_name = inner.key in _COLUMNS
            is_cell = not key and (is_name or (parent.key in _ROWS and not inner.key))
            cell = ((parent if is_name else outer).offset, inner.items) if is_cell else None
            said = " ".join(names), _unquoted(token[1])
            yield Field(start or 0, token.end(), *said, inner.offset), cell, is_name
            inner.items += 1
            start = None
        key = token if token[2] else None
    if start is not None:
        yield Field(start, len(text), "", text[start:].strip(), opened[-1].offset), None, False


def _unquoted(token: str) -> str:
    try:
        return str(json.loads(token, strict=False)) if token[0] == '"' else token.strip("' ")
    except ValueError:
        return token.strip('"')
