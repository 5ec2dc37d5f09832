"""Moves the `<think>` blocks that some servers leave at the front of a reply out of its text."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, AIMessageChunk

REASONING_KEY = "reasoning_content"
_OPEN, _CLOSE = "<think>", "</think>"

Message = TypeVar("Message", bound=AIMessage)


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
