"""A scripted chat model, for testing a guarded program without a provider."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field, PrivateAttr

from uncertainty_guard.guard.streaming import last_chunk
from uncertainty_guard.models.client import JUDGE_TAG, SAMPLE_TAG

__all__ = ["ScriptedChatModel", "tool_call"]

_call_ids = itertools.count(1)


@dataclass(frozen=True)
class _Received:
    messages: list[BaseMessage]
    kwargs: dict[str, Any]
    is_sample: bool


class ScriptedChatModel(BaseChatModel):
    """Gives `replies` in turn, and starts again at the end.

    An entry is a string, an AIMessage, an exception to raise, or a function of the messages that
    gives one of those. A guard's samples take their own turns through `samples`, or through
    `replies` if there are none, so the draft never depends on which request comes first. Requests
    to judge take their turns through `rulings` in the same way. Without any, the model gives no
    ruling, and the local reader decides.
    """

    replies: Sequence[Any] = Field(min_length=1)
    samples: Sequence[Any] = ()
    rulings: Sequence[Any] = ()
    model_name: str = "scripted"

    # The guard samples from copies, which share these.
    _received: list[_Received] = PrivateAttr(default_factory=list)
    _turns: Iterator[int] = PrivateAttr(default_factory=itertools.count)
    _sample_turns: Iterator[int] = PrivateAttr(default_factory=itertools.count)
    _ruling_turns: Iterator[int] = PrivateAttr(default_factory=itertools.count)

    def __init__(self, replies: Any = (), **fields: Any) -> None:
        listed = replies if isinstance(replies, list | tuple) else [replies]
        super().__init__(**{"replies": listed, **fields})

    @property
    def calls(self) -> list[_Received]:
        """Each request so far, with its `messages`, `kwargs` and `is_sample`."""
        return list(self._received)

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(
        self, tools: Sequence[Any], **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tools=list(map(convert_to_openai_tool, tools)), **kwargs)

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        is_sample = run_manager is not None and SAMPLE_TAG in run_manager.tags
        kwargs = {**kwargs, "stop": stop} if stop else kwargs
        self._received.append(_Received(messages, kwargs, is_sample))
        is_ruling = run_manager is not None and JUDGE_TAG in run_manager.tags
        entry = self._ruling() if is_ruling else self._entry(is_sample)
        entry = entry(messages) if callable(entry) else entry
        if isinstance(entry, BaseException):
            raise entry
        reply = AIMessage(entry) if isinstance(entry, str) else entry.model_copy(deep=True)
        reply.response_metadata.setdefault("model_name", self.model_name)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _stream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        reply: Any = self._generate(messages, stop, run_manager, **kwargs).generations[0].message
        last = last_chunk(reply).model_copy(update={"usage_metadata": reply.usage_metadata})
        if isinstance(reply.content, str):
            for word in re.findall(r"\s*\S+|\s+", reply.content):
                yield ChatGenerationChunk(message=AIMessageChunk(content=word))
            last.content = ""
        yield ChatGenerationChunk(message=last)

    def _ruling(self) -> Any:
        return self.rulings[next(self._ruling_turns) % len(self.rulings)] if self.rulings else ""

    def _entry(self, is_sample: bool) -> Any:
        script = self.samples if is_sample and self.samples else self.replies
        return script[next(self._sample_turns if is_sample else self._turns) % len(script)]


def tool_call(name: str, /, **args: Any) -> AIMessage:
    """A reply that calls one tool."""
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": f"call_{next(_call_ids)}"}])
