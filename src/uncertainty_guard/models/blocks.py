"""Gives the content blocks of every provider one shape: a dict with a `type`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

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
