"""Reads a reply: how it ended, which model really gave it, and any `<think>` blocks before it."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk

from uncertainty_guard.core.evidence import Flaw
from uncertainty_guard.models.messages import blocks_of
from uncertainty_guard.models.wrappers import model_id

_ENDING_KEYS = (
    "native_finish_reason",
    "finish_reason",
    "stop_reason",
    "done_reason",
    "stopReason",
    "status",
)
# A stream that names its ending twice has both joined.
_GOOD = re.compile(
    r"(stop|stop_sequence|stop_word|stopped|end|end_turn|eos|eos_token|complete|completed|finished"
    r"|normal|success|tool_calls?|tool_use|function_call)+"
)
_REFUSED = {"content_filter", "content_filtered", "refusal", "safety", "guardrail_intervened"}
REASONING_KEY = "reasoning_content"
_OPEN, _CLOSE = "<think>", "</think>"

Message = TypeVar("Message", bound=AIMessage)
ANSWERED_BY = "uncertainty_answered_by"
"""Marks a reply whose server does not name its model. It is taken off before delivery."""
_PLACEHOLDERS = {"", "default", "local-model", "model", "scripted", "tgi", "unknown"}


def flaw_in_ending(reply: AIMessage) -> Flaw | None:
    """Only an ending that is known to be good makes a reply whole."""
    endings = _endings(reply)
    # LangChain calls any ending that it does not know "other", a good one too.
    if (normalized := reply.response_metadata.get("normalized_finish_reason")) not in (
        None,
        "other",
    ):
        endings.append(normalized)
    blocks = {block.get("type") for block in blocks_of(reply)}
    if reply.additional_kwargs.get("refusal") or "refusal" in blocks or _REFUSED & set(endings):
        return "refusal"
    if reply.tool_calls:
        # Gemini's Interactions API ends a whole call so.
        endings = [ending for ending in endings if ending != "requires_action"]
    return None if all(map(_GOOD.fullmatch, endings)) else "cut_off"


def with_lost_ending_marked(streamed: AIMessage, model: BaseChatModel) -> AIMessage:
    """A provider's stream that names no ending was broken off, unless the user says otherwise."""
    metadata = streamed.response_metadata
    may_be_silent = getattr(model, "require_finish_signal", None) is False
    if may_be_silent or "model_provider" not in metadata or _endings(streamed):
        return streamed
    return streamed.model_copy(
        update={"response_metadata": metadata | {"finish_reason": "incomplete"}}
    )


def _endings(reply: AIMessage) -> list[str]:
    given = (reply.response_metadata.get(key) for key in _ENDING_KEYS)
    # Some clients give a member of an enum, such as FinishReason.STOP.
    return [str(getattr(one, "name", one)).lower() for one in given if one and type(one) is not int]


def split_thoughts(text: str) -> tuple[list[str], str]:
    """The leading thoughts, and the rest. One that never closes takes all of the text."""
    thoughts = []
    while text.lstrip().startswith(_OPEN):
        thought, _, text = text.lstrip().removeprefix(_OPEN).partition(_CLOSE)
        thoughts.append(thought.strip())
        text = text.lstrip()
    return thoughts, text


def with_thoughts_apart(message: Message) -> Message:
    """They are never checked, so they go where other providers put reasoning."""
    thoughts, rest = split_thoughts(message.text)
    if not thoughts:
        return message
    reasoning = "\n\n".join(filter(None, [message.additional_kwargs.get(REASONING_KEY), *thoughts]))
    kwargs = {**message.additional_kwargs, REASONING_KEY: reasoning}
    content = _without_start(message.content, len(message.text) - len(rest))
    return message.model_copy(update={"content": content, "additional_kwargs": kwargs})


class ThoughtFilter:
    """Passes a stream on, so that its content adds up to that of `with_thoughts_apart`."""

    def __init__(self, send: Callable[[AIMessageChunk], None]) -> None:
        self._send = send
        self._held: AIMessageChunk | None = None
        self._is_past = False

    def push(self, chunk: AIMessageChunk) -> None:
        if self._is_past or (self._held is None and not chunk.text):
            self._send(chunk)
            return
        self._held = chunk if self._held is None else self._held + chunk
        if not _OPEN.startswith(split_thoughts(self._held.text)[1].lstrip()):
            self.flush()

    def flush(self) -> None:
        held, self._held, self._is_past = self._held, None, True
        if held is not None:
            self._send(with_thoughts_apart(held))


def _without_start(content: Any, length: int) -> Any:
    if isinstance(content, str):
        return content[length:]
    kept = []
    for block in content:
        if length <= 0 or not (isinstance(block, str) or block.get("type") == "text"):
            kept.append(block)
            continue
        text = block if isinstance(block, str) else block.get("text", "")
        if rest := text[length:]:
            kept.append(rest if isinstance(block, str) else {**block, "text": rest})
        length -= len(text)
    return kept


def answered_by(reply: AIMessage) -> str | None:
    metadata = reply.response_metadata
    served = _plain(metadata.get("model_name") or metadata.get("model") or "")
    return metadata.get(ANSWERED_BY) or (None if served in _PLACEHOLDERS else served)


def signed(reply: AIMessage, model: BaseChatModel) -> AIMessage:
    """The reply, in a form from which `answered_by` can tell its model from any other."""
    if answered_by(reply):
        return reply
    name = _plain(model_id(model))
    is_nameless = name in _PLACEHOLDERS or name == type(model).__name__.casefold()
    mark = {ANSWERED_BY: f"{name}@{id(model):x}" if is_nameless else name}
    return reply.model_copy(update={"response_metadata": reply.response_metadata | mark})


def _plain(name: object) -> str:
    return str(name).rpartition("/")[2].casefold()
