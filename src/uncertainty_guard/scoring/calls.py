"""Compares tool calls and structured objects field by field."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import product
from typing import Any

from uncertainty_guard.core.evidence import ToolCall

Distances = dict[str, float]
"""By field path, such as `refund.amount` or `Invoice.lines.0.price`."""

Schema = Mapping[str, Any]

_EXACT_KEYWORDS = ("enum", "const", "format", "pattern")
_EXACT_NAMES = re.compile(
    r"(^|[_.\-])(id|uuid|key|code|sku|iban|account|path|file|filename|url|email|command|sql)s?"
    r"(\.\d+)*$"
)
# Inside free text too, a number, an address or a path cannot be reworded.
_LITERAL_MARK = re.compile(r"[\d@/\\_]")
# In an answer, saying more is harmless. In a command, the part left out may be its only limit.
_CODE = re.compile(r"[=*|<>{}`]|\s--?[a-z]|\w\(|^\s*[A-Z]{4,}\s.*\b[A-Z]{2,}\b")
# These scripts put no spaces between words, so one unbroken run can be a whole phrase.
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")


@dataclass(frozen=True)
class CallComparer:
    schemas: Mapping[str, Schema]
    ignored: Sequence[str]
    text_distance: Callable[[str, str], float]

    def distance(self, ours: Sequence[ToolCall], theirs: Sequence[ToolCall]) -> float:
        """The worst field decides, so agreement elsewhere cannot hide a dispute."""
        if len(ours) != len(theirs):
            return 1.0
        return max(self.fields(ours, theirs).values(), default=0.0)

    def fields(self, ours: Sequence[ToolCall], theirs: Sequence[ToolCall]) -> Distances:
        """The distance of each of our fields from the best-matching call of theirs."""
        matched: dict[int, Distances] = {}
        taken = set()
        # Identical calls pair off first, which spares comparing every call with every other.
        for i, j in product(range(len(ours)), range(len(theirs))):
            is_free = i not in matched and j not in taken
            if is_free and ours[i] == theirs[j] and repr(ours[i]) == repr(theirs[j]):
                matched[i] = self._call(ours[i], theirs[j])
                taken.add(j)
        candidates = {
            (i, j): self._call(mine, other)
            for i, mine in enumerate(ours)
            for j, other in enumerate(theirs)
            if mine.name == other.name and i not in matched and j not in taken
        }
        for (i, j), found in sorted(candidates.items(), key=lambda item: _rank(item[1])):
            if i not in matched and j not in taken:
                matched[i] = found
                taken.add(j)
        distances: Distances = {}
        for i, call in enumerate(ours):
            found = matched[i] if i in matched else dict.fromkeys(self._call(call, call), 1.0)
            for path, distance in found.items():
                distances[path] = max(distance, distances.get(path, 0.0))
        return distances

    def _call(self, ours: ToolCall, theirs: ToolCall) -> Distances:
        found = self._value(ours.name, ours.args, theirs.args, self.schemas.get(ours.name, {}))
        return found or {ours.name: 0.0}

    def _value(self, path: str, ours: Any, theirs: Any, schema: Schema) -> Distances:
        if self._is_ignored(path):
            return {}
        if isinstance(ours, dict) and isinstance(theirs, dict):
            return self._object(path, ours, theirs, schema)
        if isinstance(ours, list) and isinstance(theirs, list):
            return self._list(path, ours, theirs, schema)
        if isinstance(ours, dict | list):
            return dict.fromkeys(self._value(path, ours, ours, schema) or [path], 1.0)
        if isinstance(ours, str) and isinstance(theirs, str) and ours != theirs:
            return {path: self._text(path, ours, theirs, schema)}
        equal = ours == theirs and isinstance(ours, bool) == isinstance(theirs, bool)
        return {path: float(not equal)}

    def _object(self, path: str, ours: Schema, theirs: Schema, schema: Schema) -> Distances:
        found: Distances = {}
        properties = _keyword(schema, "properties") or {}
        for key in dict.fromkeys([*ours, *theirs]):
            part = _as_schema(properties.get(key))
            default = part.get("default")
            mine, other = ours.get(key, default), theirs.get(key, default)
            found |= self._value(f"{path}.{key}", mine, other, part)
        return found

    def _list(self, path: str, ours: list[Any], theirs: list[Any], schema: Schema) -> Distances:
        if _keyword(schema, "uniqueItems"):
            ours, theirs = sorted(ours, key=repr), sorted(theirs, key=repr)
        items = _as_schema(_keyword(schema, "items"))
        found = {path: float(len(ours) != len(theirs))}
        for index, mine in enumerate(ours):
            other = theirs[index] if index < len(theirs) else None
            found |= self._value(f"{path}.{index}", mine, other, items)
        return found

    def _text(self, path: str, ours: str, theirs: str, schema: Schema) -> float:
        snake_path = re.sub("(?<=[a-z])(?=[A-Z])", "_", path).lower()
        if _EXACT_NAMES.search(snake_path) or any(_keyword(schema, k) for k in _EXACT_KEYWORDS):
            return 1.0
        if not (ours.strip() and theirs.strip() and (_is_phrase(ours) or _is_phrase(theirs))):
            return 1.0
        if _CODE.search(ours) or _CODE.search(theirs):
            return float(ours.split() != theirs.split())
        if _literals(ours) != _literals(theirs) or _are_other_names(ours, theirs):
            return 1.0
        return self.text_distance(ours, theirs)

    def _is_ignored(self, path: str) -> bool:
        _, _, below_name = path.partition(".")
        return bool(below_name) and any(
            fnmatchcase(candidate, pattern)
            for pattern in self.ignored
            for candidate in (path, below_name, re.sub(r"\.\d+(?=\.|$)", "", below_name))
        )


def _rank(distances: Distances) -> tuple[float, float]:
    return max(distances.values()), sum(distances.values())


def _as_schema(part: Any) -> Schema:
    """JSON Schema also allows `true` and lists here; they say nothing about types."""
    return part if isinstance(part, Mapping) else {}


def _keyword(schema: Schema, keyword: str) -> Any:
    """Look inside unions too: an optional enum is `anyOf` an enum and null."""
    if keyword in schema:
        return schema[keyword]
    branches = (part for union in ("anyOf", "oneOf", "allOf") for part in schema.get(union, ()))
    return next(filter(None, (_keyword(_as_schema(part), keyword) for part in branches)), None)


def _is_phrase(text: str) -> bool:
    return len(text.split()) > 1 or _UNSPACED_SCRIPT.search(text) is not None


def _are_other_names(ours: str, theirs: str) -> bool:
    """Anna need not be Anna Berg. What follows a comma, as in "Paris, France", only describes."""
    both = ours, theirs
    in_capitals = all(word[0].isupper() for text in both for word in text.split())
    mine, other = (set(text.partition(",")[0].casefold().split()) for text in both)
    return mine != other and (in_capitals or not all(map(_is_phrase, both)))


def _literals(text: str) -> set[str]:
    words = _UNSPACED_SCRIPT.sub(" ", text).split()
    return {word.rstrip(".").strip(",;:!?()\"'") for word in words if _LITERAL_MARK.search(word)}
