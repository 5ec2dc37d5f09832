"""Reads chat messages: their roles, their blocks and the question."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    FunctionMessage,
    SystemMessage,
    ToolMessage,
)

from uncertainty_guard.models.blocks import blocks_in, is_result, text_in

_ROLES = {
    **{role: role for role in ("system", "developer", "assistant", "tool")},
    **{"ai": "assistant", "model": "assistant", "function": "tool"},
}


def blocks_of(message: BaseMessage) -> list[dict[str, Any]]:
    content = message.content
    return [] if isinstance(content, str) else [b for b in content if isinstance(b, dict)]


def has_images(messages: Sequence[BaseMessage]) -> bool:
    kinds = {block.get("type") for message in messages for block in blocks_of(message)}
    return bool(kinds & {"image", "image_url"})


def last_user_text(messages: Sequence[BaseMessage]) -> str:
    index = last_user_index(messages)
    return "" if index is None else text_of(messages[index])


def text_of(message: BaseMessage) -> str:
    """Its own text blocks. `message.text` would join them with nothing in between."""
    return text_in(blocks_in(message.content))


def role_of(message: BaseMessage) -> str:
    if isinstance(message, AIMessage):
        return "assistant"
    if isinstance(message, ToolMessage | FunctionMessage):
        return "tool"
    if isinstance(message, SystemMessage):
        return _ROLES.get(message.additional_kwargs.get("__openai_role__", ""), "system")
    return _ROLES.get(getattr(message, "role", ""), "user")


def is_from_the_user(message: BaseMessage) -> bool:
    """Anthropic and Bedrock also send the results of tools in the user's role."""
    blocks = blocks_in(message.content)
    only_reports = any(map(is_result, blocks)) and not text_in(blocks).strip()
    return role_of(message) == "user" and not only_reports


def last_user_index(messages: Sequence[BaseMessage]) -> int | None:
    return max((at for at, one in enumerate(messages) if is_from_the_user(one)), default=None)


def with_text(message: AIMessage, text: str) -> AIMessage:
    """The message with other text. Its calls and its blocks that are not text stay."""
    others = [block for block in blocks_of(message) if block.get("type") != "text"]
    # The Responses API refuses a reasoning item without the id of the message that followed it.
    ids = [{"id": b["id"]} for b in blocks_of(message) if b.get("type") == "text" and "id" in b]
    content = (
        [*others, {"type": "text", "text": text, **(ids[0] if ids else {})}] if others else text
    )
    return message.model_copy(update={"content": content})
