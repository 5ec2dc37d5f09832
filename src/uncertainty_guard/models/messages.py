"""Reads chat messages: their roles, the question, and their blocks in any provider's form."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    FunctionMessage,
    SystemMessage,
    ToolMessage,
)

Block = dict[str, Any]

THINKING = {"thinking", "redacted_thinking", "reasoning", "reasoning_content"}
# Bedrock and Gemini name a block by its only key.
_BY_KEY = {
    "toolUse": "tool_use",
    "toolResult": "tool_result",
    "searchResult": "search_result",
    "reasoningContent": "reasoning",
    "inlineData": "inline_data",
    "fileData": "file_data",
    "functionCall": "function_call",
    "functionResponse": "function_response",
    **{key: key for key in ("document", "image", "video", "audio", "cachePoint")},
    **{key: key for key in ("inline_data", "file_data", "function_call", "function_response")},
}
_OPAQUE = re.compile(r"encrypted_\w+|signature|cache_control|tool_use_id")
_ROLES = {
    **{role: role for role in ("system", "developer", "assistant", "tool")},
    **{"ai": "assistant", "model": "assistant", "function": "tool"},
}


def blocks_in(content: Any) -> list[Block]:
    """Text of any kind becomes a `text` block, and so does data that is no block."""
    if content is None or content == "":
        return []
    return [typed(one) for one in (content if isinstance(content, list) else [content])]


def typed(block: Any) -> Block:
    if not isinstance(block, Mapping):
        return _text(block)
    kind = block.get("type")
    if kind == "non_standard":
        return typed(block.get("value"))
    if kind in ("text", "input_text", "output_text") and isinstance(block.get("text"), str):
        return {**block, "type": "text"}
    if kind in (None, "json") and set(block) - {"type"} == {"json"}:
        return _text(block["json"])
    if guarded := block.get("guardContent") or block.get("guard_content"):
        return typed(guarded.get("text", guarded) if isinstance(guarded, Mapping) else guarded)
    if isinstance(kind, str):
        return dict(block)
    if isinstance(block.get("text"), str):
        if "file_id" in block:
            return {**block, "type": "search_result"}
        if set(block) <= {"text", "qualifiers"}:
            return _text(block["text"])
    key = next(iter(block), None)
    if len(block) == 1 and key in _BY_KEY and isinstance(block[key], Mapping):
        return {**block[key], "type": _BY_KEY[key]}
    return _text(block)


def text_in(blocks: Iterable[Block]) -> str:
    texts = (block.get("text") for block in blocks if block["type"] == "text")
    return "\n\n".join(text for text in texts if text and isinstance(text, str))


def is_result(block: Block) -> bool:
    kind = block["type"]
    return kind.endswith(("tool_result", "_call_output")) or kind in (
        "function_response",
        "code_execution_result",
    )


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)


def readable(value: Any) -> Any:
    """Without the fields that only the provider can read."""
    if isinstance(value, Mapping):
        return {k: readable(item) for k, item in value.items() if not _OPAQUE.fullmatch(str(k))}
    return list(map(readable, value)) if isinstance(value, list) else value


def _text(value: Any) -> Block:
    return {"type": "text", "text": value if isinstance(value, str) else as_json(value)}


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
