"""A check as a stream of chunks. Only the last one carries metadata, so they add up cleanly."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator, Awaitable, Callable
from concurrent.futures import Future
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.base import merge_content
from langchain_core.messages.tool import tool_call_chunk

from uncertainty_guard.check.sampler import OnChunk
from uncertainty_guard.models.runtime import Runtime

RETRACT_KEY = "uncertainty_retract"
"""True in the last chunk's metadata when its content replaces all that was streamed."""

_SAFE_BLOCKS = {"text", "reasoning", "thinking"}


def last_chunk(reply: AIMessage) -> AIMessageChunk:
    calls = [(c["name"], json.dumps(c["args"]), c["id"]) for c in reply.tool_calls]
    chunk = AIMessageChunk(
        content=reply.content,
        id=reply.id,
        name=reply.name,
        additional_kwargs=reply.additional_kwargs,
        response_metadata=reply.response_metadata,
        tool_call_chunks=[
            tool_call_chunk(name=name, args=args, id=call_id, index=index)
            for index, (name, args, call_id) in enumerate(calls)
        ],
        chunk_position="last",
    )
    # Not as chunks: those are parsed leniently, which would mend a broken call and let it run.
    chunk.invalid_tool_calls = reply.invalid_tool_calls
    return chunk


async def draft_first(
    io: Runtime, check: Callable[[OnChunk], Awaitable[AIMessage]]
) -> AsyncGenerator[AIMessageChunk, None]:
    """The draft's text as it comes, and then the verdict with whatever was held back."""
    relay = _Relay()
    link = relay.tail

    async def run() -> AIMessage:
        try:
            return await check(relay.push)
        finally:
            relay.tail.set_result(None)

    job = io.spawn(run())
    try:
        while item := await io.result(link):
            chunk, link = item
            yield chunk
        yield relay.ending(await io.result(job))
    finally:
        await io.cancel([job])


class _Relay:
    """A queue that a thread and an event loop can both wait on: each link holds the next."""

    def __init__(self) -> None:
        self.tail = _link()
        self._sent: list[Any] = []
        self._held: list[Any] = []

    def push(self, chunk: AIMessageChunk) -> None:
        if self._held or not _is_only_text(chunk):
            self._held.append(chunk.content)
        elif chunk.content:
            self._sent.append(chunk.content)
            link, self.tail = self.tail, _link()
            link.set_result((AIMessageChunk(content=chunk.content), self.tail))

    def ending(self, reply: AIMessage) -> AIMessageChunk:
        chunk = last_chunk(reply)
        if not self._sent:
            return chunk
        if _joined([*self._sent, *self._held]) == reply.content:
            return chunk.model_copy(update={"content": _joined(self._held), "id": None})
        metadata = {**chunk.response_metadata, RETRACT_KEY: True}
        return chunk.model_copy(update={"response_metadata": metadata, "id": None})


def _link() -> Future[Any]:
    link: Future[Any] = Future()
    # A running future cannot be cancelled, so a reader that leaves does not break the writer.
    link.set_running_or_notify_cancel()
    return link


def _is_only_text(chunk: AIMessageChunk) -> bool:
    kinds = {block.get("type") for block in chunk.content if isinstance(block, dict)}
    return not chunk.tool_calls and not chunk.invalid_tool_calls and kinds <= _SAFE_BLOCKS


def _joined(contents: list[Any]) -> Any:
    return merge_content(*contents) if contents else ""
