"""Translates between LangChain's messages and litellm's, keeping what a model needs back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.messages.tool import default_tool_parser

from uncertainty_guard.models.cost import PRICE_KEY
from uncertainty_guard.models.messages import blocks_of
from uncertainty_guard.models.portable import (
    CACHE_MARK,
    cache_mark_of,
    calls_of,
    portable_block,
    said_by,
)

PROVIDER_KEY = "litellm_provider"
_THINKING_KEYS = ("reasoning_content", "thinking_blocks")


def to_litellm(messages: Sequence[BaseMessage], provider: str | None) -> list[dict[str, Any]]:
    return [entry for message in messages for entry in _entries(message, provider)]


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


def _entries(message: BaseMessage, provider: str | None) -> list[dict[str, Any]]:
    extra = message.additional_kwargs
    passed = {"cache_control": extra["cache_control"]} if "cache_control" in extra else {}
    kinds = {block.get("type") for block in blocks_of(message)}
    if isinstance(message, AIMessage):
        if message.response_metadata.get(PROVIDER_KEY) in (None, provider) or provider is None:
            passed |= {key: extra[key] for key in _THINKING_KEYS if extra.get(key)}
        reply = AIMessage(said_by(message), tool_calls=calls_of(message))
        return [convert_to_openai_messages(reply) | passed]
    if isinstance(message.content, str) or "tool_result" in kinds:
        return [entry | passed for entry in convert_to_openai_messages([message])]
    entry = convert_to_openai_messages(message.model_copy(update={"content": ""}))
    blocks = [_block(block) for block in message.content if "cachePoint" not in block]
    return [entry | {"content": blocks} | passed]


def _block(given: str | dict[str, Any]) -> dict[str, Any]:
    if isinstance(given, str):
        return {"type": "text", "text": given}
    block = portable_block(given)
    if "url" in block:
        block = {"type": "file", "file": {"file_id": block["url"], "format": block["mime_type"]}}
    return {**block, CACHE_MARK: mark} if (mark := cache_mark_of(given)) else block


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
