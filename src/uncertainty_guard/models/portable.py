"""Rewrites a conversation so that a model of any provider can follow it.

The rules that it keeps are listed, with their sources, in `quirks.py`.
"""

from __future__ import annotations

import base64
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_openai_messages,
)

from uncertainty_guard.core.errors import UnsupportedInputError
from uncertainty_guard.models.attachments import PDF, File, file_in
from uncertainty_guard.models.messages import (
    THINKING,
    Block,
    as_json,
    blocks_in,
    blocks_of,
    is_result,
    readable,
    role_of,
    text_in,
    typed,
)
from uncertainty_guard.models.transcript import call_id_of, calls_of, output_of

CACHE_MARK = "cache_control"
_PROVIDER_MARKS = {CACHE_MARK, "extras", "id", "index", "citations", "annotations"}
_PORTABLE = {"text", "image_url", "file", "input_audio"}
# The text and the calls of an earlier reply are read from the message itself.
_READ_ELSEWHERE = {"text", "tool_use", "tool_call", "function_call", "custom_tool_call"}
_NO_CONTENT = {"invalid_tool_call", "mcp_list_tools", "cachePoint", "tool_call_chunk"}

Message = TypeVar("Message", bound=BaseMessage)


def portable_messages(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Cache marks stay, as `cache_control` on text blocks. A quirk takes them off where needed."""
    portable: list[BaseMessage] = []
    new_ids: dict[str | None, str] = {}
    numbers = itertools.count(1)
    attachments: list[Any] = []
    for message in _with_results_apart(messages):
        if attachments and not isinstance(message, ToolMessage):
            portable.append(HumanMessage(attachments))
            attachments = []
        if isinstance(message, AIMessage):
            calls = []
            for call in calls_of(message):
                new_ids[call["id"]] = f"call{next(numbers):05}"
                calls.append(
                    {"name": call["name"], "args": call["args"], "id": new_ids[call["id"]]}
                )
            if (text := said_by(message)) or calls:
                portable.append(AIMessage(text, tool_calls=calls))
        elif isinstance(message, ToolMessage):
            content = _content(message)
            blocks = [] if isinstance(content, str) else content
            # A tool's message may hold only text, so its images follow in the user's turn.
            attachments += [
                {k: v for k, v in one.items() if k != CACHE_MARK}
                for one in blocks
                if one["type"] != "text"
            ]
            text = _joined_text(content) or "(no text)"
            call_id = new_ids.get(message.tool_call_id)
            portable.append(
                ToolMessage(text, tool_call_id=call_id) if call_id else HumanMessage(text)
            )
        elif content := _content(message):
            role = role_of(message)
            kind = SystemMessage if role in ("system", "developer") else HumanMessage
            portable.append(
                (AIMessage if role == "assistant" else kind)(content, name=message.name)
            )
        if portable and portable[-1].content and (mark := _mark_lost_with(message)):
            portable[-1] = with_cache_mark(portable[-1], mark)
    return [*portable, HumanMessage(attachments)] if attachments else portable


def portable_block(block: Block) -> Block:
    """One block of a user's message, in OpenAI's form."""
    file = file_in(block)
    if file and file.text is not None:
        return {"type": "text", "text": "\n".join(filter(None, (file.label, file.note, file.text)))}
    if file and block["type"] not in ("image_url", "input_audio"):
        block = _standard_block(file) or block
    if block["type"] == "file" and "url" in block:
        # OpenAI's form has no place for a file's address, and LangChain's has.
        return block
    (converted,) = convert_to_openai_messages(HumanMessage([block]), text_format="block")["content"]
    if converted.get("type") not in _PORTABLE:
        raise UnsupportedInputError(f"a {block.get('type')!r} block has no portable form")
    return {key: value for key, value in converted.items() if key not in _PROVIDER_MARKS}


def _standard_block(file: File) -> Block | None:
    medium = file.mime_type.partition("/")[0]
    kind = medium if medium in ("image", "audio") else "file"
    if file.data:
        data = base64.b64encode(file.data).decode()
        block = {"type": kind, "base64": data, "mime_type": file.mime_type or PDF}
        return block | {"filename": file.name or "document.pdf"} if kind == "file" else block
    if file.address.startswith(("http:", "https:", "gs:")) and kind != "audio":
        return {"type": kind, "url": file.address, "mime_type": file.mime_type or PDF}
    return None


def cache_mark_of(block: Block) -> Any:
    """Anthropic's mark for a block, or for the one before Bedrock's cache point."""
    if "cachePoint" in (*block, block.get("type")):
        return {"type": "ephemeral"}
    return block.get(CACHE_MARK) or (block.get("extras") or {}).get(CACHE_MARK)


def with_cache_mark(message: Message, mark: Any) -> Message:
    """The message with a mark at its end, so that all up to there may be cached."""
    content: Any = message.content
    *before, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return message.model_copy(update={"content": [*before, {**last, CACHE_MARK: mark}]})


def without_cache_marks(message: Message) -> Message:
    if not any(CACHE_MARK in block for block in blocks_of(message)):
        return message
    blocks = [{k: v for k, v in one.items() if k != CACHE_MARK} for one in blocks_of(message)]
    return message.model_copy(update={"content": _plainest(blocks)})


def calls_as_text(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """For a model that refuses a history with calls that it did not think through itself."""
    rewritten: list[BaseMessage] = []
    for message in messages:
        if isinstance(message, AIMessage) and message.tool_calls:
            calls = (f"I called {c['name']} with {as_json(c['args'])}." for c in message.tool_calls)
            message = AIMessage("\n".join(filter(None, (message.text, *calls))))
        elif isinstance(message, ToolMessage):
            message = HumanMessage(f"The tool returned:\n{message.text}")
        rewritten.append(message)
    return rewritten


def without_signed_thinking(message: Message) -> Message:
    """Claude's thinking is signed for one prompt, and is refused after any other."""
    signed = [
        block
        for block in blocks_of(message)
        if block.get("type") in THINKING
        and ({"signature", "data"} & {*block} or "signature" in str(block.get("extras", "")))
    ]
    kwargs = {k: v for k, v in message.additional_kwargs.items() if k != "thinking_blocks"}
    if not signed and kwargs == message.additional_kwargs:
        return message
    content = (
        [block for block in message.content if block not in signed] if signed else message.content
    )
    return message.model_copy(update={"content": content, "additional_kwargs": kwargs})


def _mark_lost_with(message: BaseMessage) -> Any:
    """A reply and a tool's result become plain text, and a mark may stand beside the content."""
    blocks = blocks_of(message) if isinstance(message, AIMessage | ToolMessage) else ()
    marks = [message.additional_kwargs.get(CACHE_MARK), *map(cache_mark_of, blocks)]
    return next(filter(None, marks), None)


def _with_results_apart(messages: Sequence[BaseMessage]) -> Iterator[BaseMessage]:
    """Anthropic's own format puts a tool's result inside the user's message."""
    for message in messages:
        results = [block for block in blocks_in(message.content) if is_result(block)]
        if results and not isinstance(message, AIMessage | ToolMessage):
            for result in results:
                output = output_of(result) or ""
                content = output if isinstance(output, str | list) else [output]
                yield ToolMessage(content, tool_call_id=call_id_of(result))
            rest = [block for block in message.content if not is_result(typed(block))]
            message = message.model_copy(update={"content": rest})
            if not rest:
                continue
        yield message


def said_by(message: AIMessage) -> str:
    """Its text, with whatever the provider's own tools did or found along the way."""
    passed_over = THINKING | _READ_ELSEWHERE | _NO_CONTENT
    others = (block for block in blocks_in(message.content) if block["type"] not in passed_over)
    said = (
        block.get("text", "") for block in blocks_in(message.content) if block["type"] == "text"
    )
    return "\n".join(filter(None, (*map(_as_text, others), "".join(said))))


def _as_text(block: Block) -> str:
    if "image" in block["type"]:
        return "[an image]"
    file = file_in(block)
    return file.text if file and file.text else as_json(readable(block))


def _content(message: BaseMessage) -> Any:
    if isinstance(message.content, str):
        return message.content
    blocks: list[Block] = []
    for block in blocks_in(message.content):
        if block["type"] not in {*THINKING, "cachePoint"}:
            blocks.append(portable_block(block))
        if blocks and (mark := cache_mark_of(block)):
            blocks[-1] = {**blocks[-1], CACHE_MARK: mark}
    return _plainest(blocks)


def _plainest(blocks: list[Block]) -> Any:
    is_only_text = all(block["type"] == "text" and CACHE_MARK not in block for block in blocks)
    return _joined_text(blocks) if is_only_text else blocks


def _joined_text(content: str | list[Block]) -> str:
    if isinstance(content, str):
        return content
    return text_in(content)
