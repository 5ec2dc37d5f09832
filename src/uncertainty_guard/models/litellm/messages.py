"""Translates between LangChain's messages and litellm's, keeping what a model needs back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.messages.tool import default_tool_parser

from uncertainty_guard.models.attachments import file_in
from uncertainty_guard.models.messages import blocks_of
from uncertainty_guard.models.portable import (
    CACHE_MARK,
    cache_mark_of,
    portable_block,
    said_by,
)
from uncertainty_guard.models.prices import PRICE_KEY
from uncertainty_guard.models.transcript import calls_of

PROVIDER_KEY = "litellm_provider"
_THINKING_KEYS = ("reasoning_content", "thinking_blocks")
_BREAKPOINT = "prompt_cache_breakpoint"
"""OpenAI's cache mark."""


def to_litellm(
    messages: Sequence[BaseMessage], provider: str | None, *, is_claude: bool
) -> list[dict[str, Any]]:
    entries = (entry for message in messages for entry in _entries(message, provider, is_claude))
    return list(map(_with_a_result_marked_whole, entries))


def as_message(data: Any, choice: Any, hidden: Any) -> AIMessage:
    """One choice of a dumped litellm response."""
    said = choice["message"]
    own_fields = said.get("provider_specific_fields") or {}
    calls, invalid_calls = default_tool_parser(said.get("tool_calls") or [])
    kept = {
        key: said.get(key) or own_fields.get(key) or data.get(key)
        for key in ("refusal", "citations", "annotations", *_THINKING_KEYS)
    }
    # litellm calls an error, and any ending that it does not know, "stop".
    ending = (choice.get("provider_specific_fields") or {}).get("native_finish_reason")
    return AIMessage(
        said.get("content") or "",
        tool_calls=calls,
        invalid_tool_calls=invalid_calls,
        additional_kwargs={key: value for key, value in kept.items() if value},
        usage_metadata=_usage(data.get("usage") or {}),
        response_metadata={
            "id": data.get("id"),
            "model_name": data.get("model"),
            "finish_reason": choice.get("finish_reason"),
            **({"native_finish_reason": ending} if ending else {}),
            "logprobs": choice.get("logprobs"),
            PROVIDER_KEY: hidden.get("custom_llm_provider"),
            # litellm gives 0 for a model that it has no price for.
            PRICE_KEY: hidden.get("response_cost") or None,
            "cache_hit": bool(hidden.get("cache_hit")),
        },
    )


def _entries(message: BaseMessage, provider: str | None, is_claude: bool) -> list[dict[str, Any]]:
    extra, blocks = message.additional_kwargs, blocks_of(message)
    passed = {CACHE_MARK: extra[CACHE_MARK]} if CACHE_MARK in extra else {}
    if isinstance(message, AIMessage):
        if message.response_metadata.get(PROVIDER_KEY) in (None, provider) or provider is None:
            passed |= {key: extra[key] for key in _THINKING_KEYS if extra.get(key)}
        message = AIMessage(said_by(message), tool_calls=calls_of(message))
    elif blocks and not any(block.get("type") == "tool_result" for block in blocks):
        entry = convert_to_openai_messages(message.model_copy(update={"content": ""}))
        return [entry | {"content": _content(message, is_claude)} | passed]
    entries = [entry | passed for entry in convert_to_openai_messages([message])]
    # The blocks have become plain text, so their marks go at its end.
    if marks := {name: mark for block in blocks for name, mark in _marks_of(block).items()}:
        _mark_the_end(entries[-1], marks)
    return entries


def _content(message: BaseMessage, is_claude: bool) -> list[dict[str, Any]]:
    content: list[dict[str, Any]] = []
    for given in message.content:
        block = {"type": "text", "text": given} if isinstance(given, str) else given
        if "cachePoint" not in block:
            content.append((is_claude and _citable(block)) or _block(block))
        if content:
            content[-1] = content[-1] | _marks_of(block)
    return content


def _block(given: dict[str, Any]) -> dict[str, Any]:
    block = portable_block(given)
    if "url" in block:
        return {"type": "file", "file": {"file_id": block["url"], "format": block["mime_type"]}}
    return block


def _citable(block: dict[str, Any]) -> dict[str, Any] | None:
    """A document that Claude is to cite, in Claude's form, as OpenAI's has no such setting."""
    if not _setting(block, "citations"):
        return None
    if block.get("type") == "document":
        return block
    if block.get("type") not in ("file", "text-plain", "search_result"):
        return None
    if (file := file_in(block)) and file.text is not None:
        source = {"type": "text", "media_type": "text/plain", "data": file.text}
    elif "base64" in block:
        source = {"type": "base64", "media_type": block["mime_type"], "data": block["base64"]}
    elif "url" in block:
        source = {"type": "url", "url": block["url"]}
    else:
        return None
    settings = {name: _setting(block, name) for name in ("title", "context", "citations")}
    return {"type": "document", "source": source} | {k: v for k, v in settings.items() if v}


def _setting(block: Mapping[str, Any], name: str) -> Any:
    return block.get(name) or (block.get("extras") or {}).get(name)


def _marks_of(block: dict[str, Any]) -> dict[str, Any]:
    marks = {CACHE_MARK: cache_mark_of(block), _BREAKPOINT: _setting(block, _BREAKPOINT)}
    return {name: mark for name, mark in marks.items() if mark}


def _mark_the_end(entry: dict[str, Any], marks: dict[str, Any]) -> None:
    if entry.get("tool_calls") and CACHE_MARK in marks:
        entry["tool_calls"][-1][CACHE_MARK] = marks[CACHE_MARK]
    elif content := entry["content"]:
        *before, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
        entry["content"] = [*before, last | marks]


def _with_a_result_marked_whole(entry: dict[str, Any]) -> dict[str, Any]:
    """Claude's mark belongs on a tool's result, and not on a block within it."""
    if entry["role"] != "tool" or isinstance(entry["content"], str):
        return entry
    if not (mark := next(filter(None, map(cache_mark_of, entry["content"])), None)):
        return entry
    blocks = [{k: v for k, v in block.items() if k != CACHE_MARK} for block in entry["content"]]
    return entry | {"content": blocks, CACHE_MARK: mark}


def _usage(usage: Mapping[str, Any]) -> Any:
    read, written = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
    of_input, of_output = (usage.get(f"{k}_tokens_details") or {} for k in ("prompt", "completion"))
    details = {
        "input_token_details": {
            "cache_read": of_input.get("cached_tokens"),
            "cache_creation": usage.get("cache_creation_input_tokens"),
        },
        "output_token_details": {"reasoning": of_output.get("reasoning_tokens")},
    }
    counted = {kind: {k: v for k, v in some.items() if v} for kind, some in details.items()}
    totals = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
    return totals | {kind: some for kind, some in counted.items() if some}
