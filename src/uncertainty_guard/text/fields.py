"""Finds the values of JSON, or of a printed Python dict, with their names and offsets."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

_KEY = r"""(?:["'][^"'\n]{0,200}["']|[^\W\d]\w{0,40})\s{0,40}:"""
OPENS_OBJECT = rf"(?:\[\s{{0,40}})?\{{\s{{0,40}}{_KEY}"
_OPENS_DATA = re.compile(rf'\s*(?:{OPENS_OBJECT}|\[\s*"[^\n])')
# A model's JSON may lack quotes, hold an apostrophe between single ones, or stop short.
_TOKEN = re.compile(
    r"""("(?:[^"\\]|\\.)*+"|'.{0,2000}?'(?=\s{0,9}[,:}\]])|[^\s{}\[\],:][^{}\[\],:\n]*+)(\s*+:)?|"""
    r"[{}\[\]]"
)
_WORD_BREAK = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]{2})|_+")
_NAMES_KEPT = 2


@dataclass(frozen=True)
class Field:
    start: int
    end: int
    name: str
    """The field's key in words, after the key of the object around it."""
    value: str
    owner: int
    """The offset of the bracket around the field, which the fields of one object share."""


def is_data(text: str) -> bool:
    return _OPENS_DATA.match(text) is not None


def in_words(name: str) -> str:
    return _WORD_BREAK.sub(" ", name).strip()


def read_fields(text: str) -> Iterator[Field]:
    """Every value with its name, in order, even where the brackets do not pair up."""
    # For each open bracket: its offset, and the names above it.
    opened: list[tuple[int, tuple[str, ...]]] = [(0, ())]
    key: re.Match[str] | None = None
    for token in _TOKEN.finditer(text):
        owner, above = opened[-1]
        names = (*above, in_words(_unquoted(key[1])))[-_NAMES_KEPT:] if key else above
        if token[0] in "{[":
            opened.append((token.start(), names))
        elif token[0] in "}]":
            del opened[max(1, len(opened) - 1) :]
        elif not token[2]:
            start = (key or token).start()
            yield Field(start, token.end(), " ".join(names), _unquoted(token[1]), owner)
        key = token if token[2] else None


def _unquoted(token: str) -> str:
    try:
        return str(json.loads(token, strict=False)) if token[0] == '"' else token.strip("' ")
    except ValueError:
        return token.strip('"')
