"""The parts of a draft where an error can be planted, each with the passages that it rests on."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from uncertainty_guard.claims.grounds import Grounds
from uncertainty_guard.claims.sources import answers_of, spelled
from uncertainty_guard.claims.stated_values import StatedValues
from uncertainty_guard.claims.statements import is_ignored, statements_of, whole_claims
from uncertainty_guard.core.evidence import Answer, Evidence, ToolCall
from uncertainty_guard.evaluation.auditing.languages import language_of
from uncertainty_guard.programs.reading import unfenced
from uncertainty_guard.reading.index import Witness, words_of
from uncertainty_guard.reading.passages import Passage
from uncertainty_guard.text.fields import in_words, is_data

_NEAR_CHARS = 300
_MOST_SPOTS = 200
_ASSERTING = ("prose", "item", "row", "field")
_JSON_KEY = re.compile(r'(?s)(?:[{\s]*"[^"]*"\s*:)*')


@dataclass(frozen=True)
class Spot:
    """A sentence, an item, a row, or a value of an object or a call."""

    text: str
    """As it is written, so that an edit can be put back."""
    said: str
    """With the names of its columns or its key."""
    form: str
    topic: str
    witness: Witness
    rewritten: Callable[[str], Answer | None]
    """The draft with another text here. None if that text does not fit the value's type."""
    field: str = ""

    @cached_property
    def near(self) -> list[Passage]:
        """The passages that it rests on, the best first."""
        return self.witness.nearest(self.said, self.topic, _NEAR_CHARS)

    @cached_property
    def near_text(self) -> str:
        return "\n".join(one.in_full for one in self.near)

    @cached_property
    def near_values(self) -> StatedValues:
        return StatedValues([self.near_text])


class Site:
    """One accepted draft, with all that it could be checked against."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, grounds = evidence, Grounds(evidence)
        answers = answers_of(evidence)
        backing = [one for one in grounds.material if one.may_support]
        if evidence.actions:
            backing += [one for one in grounds.sources if one.kind == "user"]
        if evidence.actions or not evidence.is_declared:
            backing += answers
        self.witness, self.question = Witness.of(backing), grounds.question
        texts = [f"{one.label} {one.call} {one.text}" for one in (*grounds.sources, *answers)]
        self.all_text = "\n".join([*texts, spelled(evidence.draft)])
        """Whatever a planted value must not be found in."""
        self.all_values = StatedValues([self.all_text])
        self.language = language_of(f"{spelled(evidence.draft)[:800]} {self.question}")

    @cached_property
    def all_words(self) -> frozenset[str]:
        return words_of(self.all_text)

    @cached_property
    def spots(self) -> list[Spot]:
        if not self.witness.passages:
            return []
        return [*self._in_text(), *self._in_calls()][:_MOST_SPOTS]

    def _in_text(self) -> Iterator[Spot]:
        draft = self.evidence.draft
        for one in whole_claims(statements_of(self.evidence)).values():
            if one.field or one.form not in _ASSERTING or one.plain.endswith(("?", "？", "؟")):
                continue
            key = _JSON_KEY.match(draft.text, one.start, one.end) if one.form == "field" else None
            start = key.end() if key else one.start
            put = partial(_with_text, draft, start, one.end)
            topic = f"{one.heading} {self.question}"
            yield Spot(draft.text[start : one.end], one.plain, one.form, topic, self.witness, put)

    def _in_calls(self) -> Iterator[Spot]:
        draft = self.evidence.draft
        for number, call in enumerate(draft.calls):
            for path, value, beside in _leaves(call.args):
                field = ".".join([call.name, *map(str, path)])
                if is_ignored(field, self.evidence.ignored_fields):
                    continue
                text = value if isinstance(value, str) else json.dumps(value)
                key = next((in_words(k) for k in reversed(path) if isinstance(k, str)), "")
                put = partial(_with_value, draft, number, path)
                topic = f"{beside} {self.question[:200]}"
                yield Spot(text, f"{key}: {text}", "field", topic, self.witness, put, field)


Path = tuple[str | int, ...]


def _leaves(value: Any, path: Path = (), beside: str = "") -> Iterator[tuple[Path, Any, str]]:
    """Each value, with the texts of the same object, which say whose value it is."""
    if isinstance(value, dict):
        texts = " ".join(one[:60] for one in value.values() if isinstance(one, str))[:300]
        for key, item in value.items():
            yield from _leaves(item, (*path, key), texts)
    elif isinstance(value, list):
        for number, item in enumerate(value):
            yield from _leaves(item, (*path, number), beside)
    elif value is not None:
        yield path, value, beside


def _with_text(draft: Answer, start: int, end: int, text: str) -> Answer:
    return replace(draft, text=draft.text[:start] + text + draft.text[end:])


def _with_value(draft: Answer, number: int, path: Path, text: str) -> Answer | None:
    call = draft.calls[number]
    holder: Any = (args := deepcopy(call.args))
    for key in path[:-1]:
        holder = holder[key]
    old = holder[path[-1]]
    try:
        holder[path[-1]] = new = text if isinstance(old, str) else json.loads(text)
    except ValueError:
        return None
    if type(new) is not type(old):
        return None
    calls = (*draft.calls[:number], ToolCall(call.name, args), *draft.calls[number + 1 :])
    is_the_object = is_data(unfenced(draft.text)[0])
    text = json.dumps(args, ensure_ascii=False) if is_the_object else draft.text
    return replace(draft, text=text, calls=calls)
