"""Reads chat messages: their blocks, the question, and the prompt as the log keeps it."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
)


def blocks_of(message: BaseMessage) -> list[dict[str, Any]]:
    content = message.content
    return [] if isinstance(content, str) else [b for b in content if isinstance(b, dict)]


def has_images(messages: Sequence[BaseMessage]) -> bool:
    kinds = {block.get("type") for message in messages for block in blocks_of(message)}
    return bool(kinds & {"image", "image_url"})


def last_user_text(messages: Sequence[BaseMessage]) -> str:
    index = last_user_index(messages)
    return "" if index is None else str(messages[index].text)


def is_from_the_user(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) or getattr(message, "role", None) == "user"


def last_user_index(messages: Sequence[BaseMessage]) -> int | None:
    return max((at for at, one in enumerate(messages) if is_from_the_user(one)), default=None)


def transcript(messages: Sequence[BaseMessage]) -> tuple[dict[str, Any], ...]:
    """The prompt as the log keeps it: text, with a short digest in place of each attachment."""
    roles = {"human": "user", "ai": "assistant"}
    return tuple(
        {"role": getattr(m, "role", None) or roles.get(m.type, m.type), "content": _as_text(m)}
        for m in messages
    )


def attached_text(block: Mapping[str, Any]) -> str | None:
    """The text of a block that is a plain-text document, in any provider's form."""
    source, data = block.get("source"), block.get("base64")
    holder = source if isinstance(source, Mapping) else block
    if block.get("type") in ("input_text", "output_text", "text-plain") and "text" in block:
        text = str(block["text"])
    elif block.get("type") in ("document", "search_result") and "content" in holder:
        text = str(HumanMessage(holder["content"]).text)
    elif block.get("type") == "document" and holder.get("type") == "text":
        text = str(holder["data"])
    elif block.get("type") == "file" and block.get("source_type") == "text":
        text = str(block["text"])
    elif data and str(block.get("mime_type")).startswith("text/"):
        text = base64.b64decode(data).decode(errors="replace")
    else:
        return None
    return "\n".join(filter(None, (block.get("title"), block.get("context"), text)))


def _as_text(message: BaseMessage) -> str:
    parts = [str(message.text)] if message.text else []
    if isinstance(message, AIMessage):
        return "\n".join([*parts, *(f"[{c['name']} {c['args']}]" for c in message.tool_calls)])
    for block in blocks_of(message):
        if block.get("type") != "text":
            digest = f"[{block.get('type')} {zlib.crc32(repr(block).encode()):08x}]"
            parts.append(attached_text(block) or digest)
    return "\n".join(parts)


def with_text(message: AIMessage, text: str) -> AIMessage:
    """The message with other text. Its calls and its blocks that are not text stay."""
    others = [block for block in blocks_of(message) if block.get("type") != "text"]
    content = [*others, {"type": "text", "text": text}] if others else text
    return message.model_copy(update={"content": content})
