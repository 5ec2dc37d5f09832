"""Turns a conversation into the plain data of `Evidence.prompt`.

Each entry has a `role` and its own text as `content`. Where they apply, it also has `attachments`,
an assistant's `calls`, and a tool's `call_id`, `name` and `failed`.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from uncertainty_guard.core.evidence import nests_too_deeply
from uncertainty_guard.models.attachments import attachments_in, file_in
from uncertainty_guard.models.messages import (
    THINKING,
    Block,
    as_json,
    blocks_in,
    is_result,
    readable,
    role_of,
    text_in,
)

Entry = dict[str, Any]

_OWN_CALLS = {"tool_use", "tool_call", "function_call", "custom_tool_call"}
_PROVIDER_CALLS = {"server_tool_use", "mcp_tool_use", "server_tool_call", "executable_code"}
# The Responses API keeps a call and its result in one block.
_CALLS_WITH_RESULTS = {"file_search_call", "web_search_call", "code_interpreter_call", "mcp_call"}
_NO_CONTENT = {*THINKING, "text", "cachePoint"}
_CALL_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolUseId", "id")
_ARGUMENTS = ("args", "input", "arguments", "partial_json", "action")
_OUTPUTS = ("content", "output", "outputs", "results", "response", "code_execution_result")


def transcript(messages: Sequence[BaseMessage]) -> tuple[Entry, ...]:
    return _with_names([entry for message in messages for entry in _entries(message)])


def tool_entries(draft: AIMessage) -> tuple[Entry, ...]:
    """The calls that the provider ran while it wrote this reply, and then their results."""
    return _with_names(_run_by_the_provider(blocks_in(draft.content)))


def calls_of(message: BaseMessage) -> list[Entry]:
    """A call that could not be parsed stays, since a tool's message answers it."""
    given = [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]
    in_blocks = [block for block in blocks_in(message.content) if block["type"] in _OWN_CALLS]
    legacy = message.additional_kwargs.get("function_call")
    return [_call(one) for one in given or in_blocks or ([legacy] if legacy else [])]


def call_id_of(block: Mapping[str, Any]) -> str:
    return str(_first(block, _CALL_IDS) or "")


def output_of(result: Mapping[str, Any]) -> Any:
    return _first(result, _OUTPUTS)


def _entries(message: BaseMessage) -> Iterator[Entry]:
    role, blocks = role_of(message), blocks_in(message.content)
    if role == "tool":
        yield _result({**message.additional_kwargs, **vars(message), "id": None})
    elif role == "assistant":
        yield from _run_by_the_provider(blocks)
        shown = [block for block in blocks if block["type"] == "text" or file_in(block)]
        calls = calls_of(message)
        yield _entry(role, shown) | ({"calls": calls} if calls else {})
    else:
        results = [block for block in blocks if is_result(block)]
        yield from map(_result, results)
        if len(results) < len(blocks) or not results:
            yield _entry(role, [block for block in blocks if not is_result(block)])


def _entry(role: str, blocks: list[Block]) -> Entry:
    others = (block for block in blocks if block["type"] not in _NO_CONTENT)
    entry: Entry = {"role": role, "content": text_in(blocks)}
    if attachments := [one for block in others for one in attachments_in(block)]:
        entry["attachments"] = attachments
    return entry


def _run_by_the_provider(blocks: list[Block]) -> list[Entry]:
    calls, results = [], []
    quotes = _quotes_by_url(blocks)
    for block in blocks:
        kind = block["type"]
        if kind in _PROVIDER_CALLS | _CALLS_WITH_RESULTS:
            calls.append(_call(block))
        if kind in _CALLS_WITH_RESULTS or is_result(block):
            results.append(_result(block, quotes))
    return [{"role": "assistant", "content": "", "calls": calls}, *results] if calls else results


def _quotes_by_url(blocks: list[Block]) -> dict[str, list[str]]:
    """Anthropic encrypts the pages that its search finds, and quotes them in its citations."""
    quotes: dict[str, list[str]] = {}
    for block in blocks:
        for citation in block.get("citations") or block.get("annotations") or ():
            if isinstance(citation, Mapping) and citation.get("cited_text"):
                quotes.setdefault(str(citation.get("url")), []).append(citation["cited_text"])
    return quotes


def _call(block: Mapping[str, Any]) -> Entry:
    extras = block.get("extras") or {}
    name = extras.get("tool_name") or block.get("name")
    if not name and block.get("type") in _PROVIDER_CALLS | _CALLS_WITH_RESULTS:
        name = block["type"].removesuffix("_call")
    args = _first(block, _ARGUMENTS) or {
        key: block[key] for key in ("queries", "code", "executable_code") if key in block
    }
    if block.get("type") == "web_search_call" and isinstance(args, Mapping):
        args = {key: value for key, value in args.items() if key != "sources"}
    return {"id": call_id_of(block), "name": str(name or "unknown"), "args": _plain_arguments(args)}


def _plain_arguments(args: Any) -> dict[str, Any]:
    text = args if isinstance(args, str) else as_json(args)
    with suppress(ValueError, RecursionError):
        # No log can hold NaN, or a value that nests without end.
        parsed = json.loads(text, parse_constant=str)
        if isinstance(parsed, dict) and not nests_too_deeply(parsed):
            return parsed
    return {"unparsed": text}


def _result(block: Mapping[str, Any], quotes: Mapping[str, list[str]] | None = None) -> Entry:
    error = block.get("error") or (block.get("extras") or {}).get("error")
    output = output_of(block) or block.get("action") or error
    if isinstance(output, Mapping) and (block.get("action") or set(output) == {"sources"}):
        output = output.get("sources")
    failed = _has_failed(block) or _reports_failure(output)
    parts = [_as_output(part, quotes or {}) for part in blocks_in(output)]
    entry = _entry("tool", parts) | {"call_id": call_id_of(block)}
    if block.get("name"):
        entry["name"] = str(block["name"])
    return entry | {"failed": True} if failed else entry


def _as_output(part: Block, quotes: Mapping[str, list[str]]) -> Block:
    if "encrypted_content" in part and part.get("url") in quotes:
        return {**part, "text": "\n\n".join(dict.fromkeys(quotes[part["url"]]))}
    if isinstance(part.get("text"), str) and part["type"] == "text":
        return part
    # What a tool returns is data, even if it has a key called "type".
    return part if file_in(part) else {"type": "text", "text": as_json(readable(part))}


def _has_failed(result: Mapping[str, Any]) -> bool:
    outcome = getattr(result.get("outcome"), "value", result.get("outcome"))
    return (
        _is_flagged(result)
        or result.get("status") in ("error", "failed", "incomplete")
        or bool(result.get("error"))
        or outcome not in (None, 1, "OUTCOME_OK")
    )


def _reports_failure(output: Any) -> bool:
    """By a protocol's own fields: MCP's result passed on whole, or a provider's error block."""
    if isinstance(output, str) and output.startswith("{") and 'rror"' in output:
        with suppress(ValueError, RecursionError):
            return _is_flagged(json.loads(output))
    if not isinstance(output, Mapping):
        return False
    is_error_block = str(output.get("type")).endswith("_error")
    return _is_flagged(output) or is_error_block or bool(output.get("return_code"))


def _is_flagged(fields: Mapping[str, Any]) -> bool:
    return fields.get("is_error") is True or fields.get("isError") is True


def _with_names(entries: list[Entry]) -> tuple[Entry, ...]:
    """A result takes the name of the latest call with its id, since some servers reuse ids."""
    names: dict[str, str] = {}
    for entry in entries:
        names |= {call["id"]: call["name"] for call in entry.get("calls", ())}
        if entry.get("call_id") in names:
            entry.setdefault("name", names[entry["call_id"]])
    return tuple(entries)


def _first(fields: Mapping[str, Any], keys: Sequence[str]) -> Any:
    return next((fields[key] for key in keys if fields.get(key)), None)
