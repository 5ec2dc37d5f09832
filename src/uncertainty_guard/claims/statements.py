"""The statements of a draft: those of its text, and one for each value of its objects."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.programs.reading import unfenced
from uncertainty_guard.reading.split import Statement, split_object, split_reply
from uncertainty_guard.text.fields import is_data

_INDEX = re.compile(r"\.\d+(?=\.|$)")

Key = tuple[int, int, str]
"""A claim's offsets in the draft's text and its field, by which a ruling names it."""


def statements_of(evidence: Evidence) -> list[Statement]:
    text = evidence.draft.text
    is_the_object = bool(evidence.draft.calls) and is_data(unfenced(text)[0])
    fields = (one for call in evidence.objects for one in split_object(call.name, call.args))
    return [
        *([] if is_the_object else split_reply(text)),
        *(one for one in fields if not is_ignored(one.field, evidence.ignored_fields)),
    ]


def key_of(statement: Statement) -> Key:
    return statement.start, statement.end, statement.field


def whole_claims(statements: Sequence[Statement]) -> dict[Key, Statement]:
    """A long row or value is read in pieces by a small model, and is still one claim."""
    claims: dict[Key, Statement] = {}
    for one in statements:
        known = claims.get(key_of(one))
        claims[key_of(one)] = replace(known, text=f"{known.text} {one.text}") if known else one
    return claims


def is_blank(statement: Statement) -> bool:
    """Whether it is a field with no value, which only a judge can hold against a source."""
    return statement.form == "field" and statement.text.endswith((": null", ": []", ": {}", ": "))


def is_ignored(path: str, patterns: Sequence[str]) -> bool:
    """Whether `ignore_fields` names this field, or one that holds it."""
    name, *keys = path.split(".")
    below = [".".join(keys[:depth]) for depth in range(1, len(keys) + 1)]
    forms = (form for one in below for form in (f"{name}.{one}", one, _INDEX.sub("", one)))
    return any(fnmatchcase(form, pattern) for form in forms for pattern in patterns)
