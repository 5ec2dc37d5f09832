"""Finds the model call that a chain's answer came from."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import LLMResult
from pydantic import BaseModel

from uncertainty_guard.check.replies import visible_text

_LEAST_SHARE = 0.5
_TRAILING_ZEROS = re.compile(r"(?<=\d)(\.\d{0,20}?)0{1,20}\b")


@dataclass(frozen=True)
class TracedCall:
    messages: list[BaseMessage]
    params: Mapping[str, Any]
    reply: AIMessage


class ModelCallTracer(BaseCallbackHandler):
    run_inline = sees_withheld_text = True

    def __init__(self) -> None:
        self._started: dict[UUID, tuple[list[BaseMessage], Mapping[str, Any]]] = {}
        self._calls: list[TracedCall] = []

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **kwargs: Any
    ) -> None:
        self._started[run_id] = (messages[0], kwargs.get("invocation_params") or {})

    def on_llm_start(
        self, serialized: Any, prompts: list[str], *, run_id: UUID, **kwargs: Any
    ) -> None:
        self.on_chat_model_start(serialized, [[HumanMessage(prompts[0])]], run_id=run_id, **kwargs)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        first = response.generations[0][0]
        reply = getattr(first, "message", None) or AIMessage(first.text)
        self._calls.append(TracedCall(*self._started.pop(run_id), reply))

    def behind(self, answer: Any) -> TracedCall | None:
        """By shared words, since a rewriter may come before that call and a grader after it."""
        wanted = _words(answer)
        best, best_overlap = None, 0.0
        for call in self._calls:
            said = _words(call.reply)
            shared = len(wanted & said)
            overlap = shared / len(wanted | said) if wanted | said else 1.0
            if best and overlap == best_overlap and _hands_back(call, best):
                continue
            if overlap >= best_overlap and (shared or not wanted):
                best, best_overlap = call, overlap
        return best

    def before(self, call: TracedCall) -> list[AIMessage]:
        """The replies that had come when `call` ended."""
        return [one.reply for one in takewhile(lambda one: one is not call, self._calls)]


def mostly_within(text: str, reply: AIMessage) -> bool:
    return len(_words(text) & _words(reply)) >= _LEAST_SHARE * len(_words(text))


def values_within(value: Any, reply: AIMessage) -> bool:
    return _words(value, with_keys=False) <= _words(reply)


def is_part_of(value: Any, said: Any) -> bool:
    """By structure, since words would not show that two fields had traded values."""
    if isinstance(value, BaseModel):
        # Parsing may respell a value, such as a date.
        with suppress(ValueError):
            if value == value.model_validate(said):
                return True
    are_objects = isinstance(value, Mapping) and isinstance(said, Mapping)
    if are_objects and value and value.items() <= said.items():
        return True
    parts = said.values() if isinstance(said, Mapping) else said if isinstance(said, list) else ()
    return value == said or any(is_part_of(value, part) for part in parts)


def _hands_back(later: TracedCall, earlier: TracedCall) -> bool:
    """An editor that is shown the answer repeats it, and so would any peer in its place."""
    said = visible_text(earlier.reply).strip()
    was_shown = (any(said in one.text for one in call.messages) for call in (earlier, later))
    return tuple(was_shown) == (False, True)


def _words(value: Any, with_keys: bool = True) -> set[str]:
    if isinstance(value, AIMessage):
        value = [visible_text(value), [call["args"] for call in value.tool_calls]]
    elif isinstance(value, BaseModel):
        value = value.model_dump(mode="json", exclude_unset=True, by_alias=True)
    if isinstance(value, Mapping):
        value = list(value.items() if with_keys else value.values())
    if isinstance(value, list | tuple):
        return set().union(*(_words(item, with_keys) for item in value))
    text = "" if value is None else _TRAILING_ZEROS.sub(r"\1", str(value))
    return set(re.findall(r"(?<![\w-])-\d+|\w+", text.casefold()))
