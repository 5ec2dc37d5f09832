"""Makes a conversation fit to send to another provider."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    convert_to_messages,
    convert_to_openai_messages,
)

_PROVIDER_MARKS = {"cache_control", "extras", "id", "index", "citations", "annotations"}
_PRIVATE_BLOCKS = {"thinking", "redacted_thinking", "reasoning", "reasoning_content"}
_PORTABLE_BLOCKS = {"text", "image_url", "file", "input_audio"}


class UnsupportedInputError(ValueError):
    """Dropping part of a prompt would make the model answer a different question."""


def portable_messages(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    plain = convert_to_openai_messages([_without_private_parts(m) for m in messages])
    for message in plain:
        if isinstance(message["content"], list):
            message["content"] = list(map(_portable_block, message["content"]))
    return convert_to_messages(
        {**message, "role": "system"} if message["role"] == "developer" else message
        for message in plain
        if message["content"] or message.get("tool_calls") or message["role"] == "tool"
    )


def has_images(messages: Sequence[BaseMessage]) -> bool:
    blocks = (block for message in messages for block in message.content if isinstance(block, dict))
    return any(block.get("type") in ("image", "image_url") for block in blocks)


def last_user_text(messages: Sequence[BaseMessage]) -> str:
    index = last_user_index(messages)
    return "" if index is None else str(messages[index].text)


def last_user_index(messages: Sequence[BaseMessage]) -> int | None:
    users = [
        index
        for index, message in enumerate(messages)
        if isinstance(message, HumanMessage) or getattr(message, "role", None) == "user"
    ]
    return users[-1] if users else None


def transcript(messages: Sequence[BaseMessage]) -> tuple[dict[str, Any], ...]:
    """The prompt as the log keeps it: text, with a short digest in place of each attachment."""
    roles = {"human": "user", "ai": "assistant"}
    return tuple(
        {"role": getattr(m, "role", None) or roles.get(m.type, m.type), "content": _as_text(m)}
        for m in messages
    )


def _as_text(message: BaseMessage) -> str:
    parts = [str(message.text)] if message.text else []
    if isinstance(message, AIMessage):
        parts += [f"[{call['name']} {call['args']}]" for call in message.tool_calls]
    elif isinstance(message.content, list):
        attached = [b for b in message.content if isinstance(b, dict) and b.get("type") != "text"]
        parts += [f"[{b.get('type')} {zlib.crc32(repr(b).encode()):08x}]" for b in attached]
    return "\n".join(parts)


def _without_private_parts(message: BaseMessage) -> BaseMessage:
    if isinstance(message, AIMessage):
        calls = message.tool_calls or [
            {"name": block["name"], "args": block["input"], "id": block["id"]}
            for block in message.content
            if isinstance(block, dict) and block.get("type") == "tool_use"
        ]
        return AIMessage(str(message.text), tool_calls=calls)
    if isinstance(message.content, str):
        return message
    blocks = [
        block
        for block in message.content
        if isinstance(block, str)
        or not (block.get("type") in _PRIVATE_BLOCKS or "cachePoint" in block)
    ]
    return message.model_copy(update={"content": blocks})


def _portable_block(block: dict[str, Any]) -> dict[str, Any]:
    if block.get("type") not in _PORTABLE_BLOCKS:
        raise UnsupportedInputError(f"a {block.get('type')!r} block has no portable form")
    return {key: value for key, value in block.items() if key not in _PROVIDER_MARKS}
