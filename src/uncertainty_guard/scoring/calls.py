"""Compares tool calls and structured objects field by field, from the draft's side."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from uncertainty_guard.claims.checker import ClaimChecker
from uncertainty_guard.claims.statements import is_ignored
from uncertainty_guard.core.evidence import Evidence, ToolCall
from uncertainty_guard.programs.recognition import language_of_program
from uncertainty_guard.scoring.arguments import (
    Schema,
    as_schema,
    coerced,
    keyword,
    property_of,
    required_in,
)
from uncertainty_guard.scoring.strings import string_distance
from uncertainty_guard.text.scripts import word_count

Distances = dict[str, float]
"""By field path, such as `refund.amount` or `Invoice.lines.0.price`."""

# The distances of disputes that are weaker than two different values, whose distance is 1.
_OTHER_HARMLESS_STEP = 0.1
_HARMLESS_ANYWAY = 0.4
"""The draft only looks something up, where the other answer acts or replies."""
_LOOKS_FIRST = 0.45
"""The other answer looks something up, where the draft acts."""
_ONE_AT_A_TIME = 0.7
"""The other answer makes some of the draft's calls, and no others."""
_LEFT_TO_THE_TOOL = 0.35
"""One side leaves out an optional argument, and the prompt sides with the draft."""
_ADDED_UNASKED = 0.5
"""The draft adds an optional word that nobody gave, or the tool's default is another value."""
_LEFT_OUT_AGAINST_THE_PROMPT = 0.8
"""The draft leaves out what the prompt gives, or adds a number or a switch that it does not."""
_NOTHING: tuple[Any, ...] = (None, [], {})
_LONGEST_VALUE = 4
"""In words."""


class CallComparer:
    def __init__(self, evidence: Evidence, checker: ClaimChecker) -> None:
        self._evidence, self._checker = evidence, checker
        self._stated = checker.grounds.given
        self._known: dict[str, Distances] = {}

    def distance(self, ours: Sequence[ToolCall], theirs: Sequence[ToolCall]) -> float:
        """The worst field decides, so agreement elsewhere cannot hide a dispute."""
        return max(self.fields(ours, theirs).values(), default=1.0)

    def fields(self, ours: Sequence[ToolCall], theirs: Sequence[ToolCall]) -> Distances:
        """The distance of each of our fields from the best-matching call of theirs.

        A call that only they make stands under its tool's name.
        """
        if (key := repr((ours, theirs))) not in self._known:
            self._known[key] = self._fields(
                *(list(map(self._as_received, c)) for c in (ours, theirs))
            )
        return self._known[key]

    def invented(self, calls: Sequence[ToolCall]) -> Distances:
        """For each field, how far its value is one that nobody gave."""
        found: Distances = {}
        for call in map(self._as_received, calls):
            if not self.only_reads([call]):
                for path, value, schema in self._leaves(call.name, call.args, self._schema(call)):
                    found[path] = max(self._invention(value, schema), found.get(path, 0.0))
        return found

    def only_reads(self, calls: Sequence[ToolCall]) -> bool:
        return bool(calls) and all(call.name in self._evidence.read_only for call in calls)

    def _fields(self, ours: Sequence[ToolCall], theirs: Sequence[ToolCall]) -> Distances:
        matched = self._pair_off(ours, theirs)
        taken = {other for other, _ in matched.values()}
        unmatched = _ONE_AT_A_TIME if theirs and len(taken) == len(theirs) else 1.0
        unmatched = _LOOKS_FIRST if self.only_reads(theirs) else unmatched
        distances: Distances = {}
        for number, call in enumerate(ours):
            found = (
                matched[number][1]
                if number in matched
                else dict.fromkeys(self._call(call, call), unmatched)
            )
            most = 1.0
            if self.only_reads([call]):
                is_alike = any(self.only_reads([other]) for other in theirs) or not self.only_reads(
                    ours
                )
                most = _OTHER_HARMLESS_STEP if is_alike else _HARMLESS_ANYWAY
            for path, distance in found.items():
                distances[path] = max(min(distance, most), distances.get(path, 0.0))
        if len(matched) == len(ours):
            for call in (call for number, call in enumerate(theirs) if number not in taken):
                harmless = _OTHER_HARMLESS_STEP if self.only_reads([call]) else _HARMLESS_ANYWAY
                is_harmless = self.only_reads([call]) or self.only_reads(ours)
                distances[call.name] = harmless if is_harmless and ours else 1.0
        return distances

    def _pair_off(
        self, ours: Sequence[ToolCall], theirs: Sequence[ToolCall]
    ) -> dict[int, tuple[int, Distances]]:
        """For each of our calls, the number of theirs that is most like it, and their distances."""
        matched: dict[int, tuple[int, Distances]] = {}
        free = set(range(len(theirs)))
        pairs = [
            (i, j)
            for i, j in product(range(len(ours)), range(len(theirs)))
            if ours[i].name == theirs[j].name
        ]
        # Identical calls go first, which spares comparing every call with every other.
        for some in ([(i, j) for i, j in pairs if ours[i] == theirs[j]], pairs):
            found = {
                (i, j): self._call(ours[i], theirs[j])
                for i, j in some
                if i not in matched and j in free
            }
            for (i, j), distances in sorted(found.items(), key=lambda item: _rank(item[1])):
                if i not in matched and j in free:
                    matched[i] = j, distances
                    free.remove(j)
        return matched

    def _schema(self, call: ToolCall) -> Schema:
        return self._evidence.schemas.get(call.name, {})

    def _as_received(self, call: ToolCall) -> ToolCall:
        return ToolCall(call.name, coerced(call.args, self._schema(call)))

    def _call(self, ours: ToolCall, theirs: ToolCall) -> Distances:
        return self._value(ours.name, ours.args, theirs.args, self._schema(ours)) or {
            ours.name: 0.0
        }

    def _value(self, path: str, ours: Any, theirs: Any, schema: Schema) -> Distances:
        if self._is_ignored(path):
            return {}
        if isinstance(ours, dict) and isinstance(theirs, dict):
            keys = dict.fromkeys([*ours, *theirs])
            parts = (self._property(path, key, ours, theirs, schema) for key in keys)
            return {field: distance for part in parts for field, distance in part.items()}
        if isinstance(ours, list) and isinstance(theirs, list):
            return self._list(path, ours, theirs, schema)
        if isinstance(ours, dict | list):
            return dict.fromkeys(self._value(path, ours, ours, schema) or [path], 1.0)
        if isinstance(ours, str) and isinstance(theirs, str):
            tool = self._evidence.schemas.get(path.partition(".")[0], {})
            purpose = str(tool.get("description", ""))
            return {
                path: string_distance(ours, theirs, schema, purpose, self._checker, self._stated)
            }
        equal = ours == theirs and isinstance(ours, bool) == isinstance(theirs, bool)
        return {path: float(not equal)}

    def _property(
        self, path: str, key: str, ours: Schema, theirs: Schema, schema: Schema
    ) -> Distances:
        path, part = f"{path}.{key}", property_of(schema, key)
        if key in ours and key in theirs and not ((ours[key] is None) ^ (theirs[key] is None)):
            return self._value(path, ours[key], theirs[key], part)
        default = coerced(part.get("default"), part)
        given, other = (ours, theirs) if ours.get(key) is not None else (theirs, ours)
        # Null is a value of its own where the tool would otherwise use a default.
        filled = None if key in other else default
        if given.get(key) in _NOTHING and filled in _NOTHING:
            return {} if self._is_ignored(path) else {path: 0.0}
        found = self._value(
            path, *((given.get(key), filled) if given is ours else (filled, given.get(key))), part
        )
        if not part or key in required_in(schema) or key in other:
            return found
        most = self._left_out(
            given[key], part, is_ours=given is ours, has_default=default is not None
        )
        return {field: min(distance, most) for field, distance in found.items()}

    def _left_out(self, value: Any, schema: Schema, is_ours: bool, has_default: bool) -> float:
        """The most that it counts if only one side gives `value`, for an optional argument."""
        if isinstance(value, bool):
            # No prompt holds a switch word for word, and it may turn the tool around.
            return _LEFT_OUT_AGAINST_THE_PROMPT if value or has_default else _LEFT_TO_THE_TOOL
        is_given = self._stated.lacks(value) < 0.5
        if is_given == is_ours:
            return _ADDED_UNASKED if has_default else _LEFT_TO_THE_TOOL
        is_only_a_word = is_ours and not has_default and self._invention(value, schema) <= 0.5
        return _ADDED_UNASKED if is_only_a_word else _LEFT_OUT_AGAINST_THE_PROMPT

    def _list(self, path: str, ours: list[Any], theirs: list[Any], schema: Schema) -> Distances:
        if keyword(schema, "uniqueItems"):
            ours, theirs = sorted(ours, key=repr), sorted(theirs, key=repr)
        items = as_schema(keyword(schema, "items"))
        found = {path: float(len(ours) != len(theirs))}
        for index, mine in enumerate(ours):
            other = theirs[index] if index < len(theirs) else None
            found |= self._value(f"{path}.{index}", mine, other, items)
        return found

    def _leaves(self, path: str, value: Any, schema: Schema) -> Iterator[tuple[str, Any, Schema]]:
        if self._is_ignored(path):
            return
        if isinstance(value, dict):
            for key, item in value.items():
                yield from self._leaves(f"{path}.{key}", item, property_of(schema, key))
        elif isinstance(value, list):
            for index, item in enumerate(value):
                yield from self._leaves(
                    f"{path}.{index}", item, as_schema(keyword(schema, "items"))
                )
        else:
            yield path, value, schema

    def _invention(self, value: Any, schema: Schema) -> float:
        """A choice that the schema offers is no invention, and neither is a text or a program."""
        is_offered = (
            value == schema.get("default") or keyword(schema, "enum") or keyword(schema, "const")
        )
        if (
            is_offered
            or value is None
            or isinstance(value, bool)
            or word_count(str(value)) > _LONGEST_VALUE
        ):
            return 0.0
        if isinstance(value, str) and language_of_program(value):
            return 0.0
        lacking = self._stated.lacks(value, str(keyword(schema, "description") or ""))
        # A model may well know a name that nobody gave, but not an id or an amount.
        return lacking if re.search(r"[\d@]", str(value)) else lacking / 2

    def _is_ignored(self, path: str) -> bool:
        return is_ignored(path, self._evidence.ignored_fields)


def _rank(distances: Distances) -> tuple[float, float]:
    return max(distances.values()), sum(distances.values())
