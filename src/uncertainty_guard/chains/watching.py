"""Finds the model call that a chain's answer came from."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import LLMResult
from pydantic import BaseModel

from uncertainty_guard.sampling.reading import visible_text

_LEAST_SHARE = 0.5


@dataclass(frozen=True)
class ModelCall:
    messages: list[BaseMessage]
    params: Mapping[str, Any]
    reply: AIMessage


class Watcher(BaseCallbackHandler):
    run_inline = True

    def __init__(self) -> None:
        self._started: dict[UUID, tuple[list[BaseMessage], Mapping[str, Any]]] = {}
        self._calls: list[ModelCall] = []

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
        self._calls.append(ModelCall(*self._started.pop(run_id), reply))

    def behind(self, answer: Any) -> ModelCall | None:
        """By shared words, since a rewriter may come before that call and a grader after it."""
        wanted = _words(answer)
        best, best_overlap = None, 0.0
        for call in self._calls:
            said = _words(call.reply)
            shared = len(wanted & said)
            overlap = shared / len(wanted | said) if wanted | said else 1.0
            # A string is judged as it stands; an object by the reply, so it must be in it.
            is_in_it = isinstance(answer, str) or shared >= _LEAST_SHARE * len(wanted)
            if is_in_it and overlap >= best_overlap and (shared or not wanted):
                best, best_overlap = call, overlap
        return best


def mostly_within(text: str, reply: AIMessage) -> bool:
    return len(_words(text) & _words(reply)) >= _LEAST_SHARE * len(_words(text))


def _words(value: Any) -> set[str]:
    if isinstance(value, AIMessage):
        value = [visible_text(value), [call["args"] for call in value.tool_calls]]
    elif isinstance(value, BaseModel):
        value = value.model_dump(mode="json", exclude_unset=True, by_alias=True)
    if isinstance(value, Mapping):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return set().union(*map(_words, value))
    return set(re.findall(r"\w+", str(value).casefold()))
