"""A check as a stream of chunks. Only the last one carries metadata, so they add up cleanly."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.base import merge_content
from langchain_core.messages.tool import tool_call_chunk

from uncertainty_guard.check.release import Releaser
from uncertainty_guard.models.messages import with_text
from uncertainty_guard.models.runtime import Runtime, waitable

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


async def relayed(
    io: Runtime, relay: Relay, check: Callable[[], Awaitable[AIMessage]]
) -> AsyncGenerator[AIMessageChunk, None]:
    """What the check sends to `relay` as it goes, and then the verdict with whatever is left."""
    link = relay.tail

    async def run() -> AIMessage:
        try:
            return await check()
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


class Relay:
    """A queue that a thread and an event loop can both wait on: each link holds the next."""

    def __init__(self) -> None:
        self.tail = waitable()
        self._sent: list[Any] = []
        self._held: list[Any] = []

    def push(self, chunk: AIMessageChunk) -> None:
        if self._held or not _is_only_text(chunk):
            self._held.append(chunk.content)
        elif chunk.content:
            self._sent.append(chunk.content)
            link, self.tail = self.tail, waitable()
            link.set_result((AIMessageChunk(content=chunk.content), self.tail))

    def ending(self, reply: AIMessage) -> AIMessageChunk:
        chunk = last_chunk(reply)
        if not self._sent:
            return chunk
        if _joined([*self._sent, *self._held]) == reply.content:
            return chunk.model_copy(update={"content": _joined(self._held), "id": None})
        metadata = {**chunk.response_metadata, RETRACT_KEY: True}
        return chunk.model_copy(update={"response_metadata": metadata, "id": None})


class CheckedRelay(Relay):
    """Sends only what has passed. The reply starts with that, so nothing is ever retracted."""

    def __init__(self) -> None:
        super().__init__()
        self.releaser = Releaser(lambda text: self.push(AIMessageChunk(content=text)))

    def ending(self, reply: AIMessage) -> AIMessageChunk:
        if not (shown := self.releaser.shown):
            return last_chunk(reply)
        rest = with_text(reply, reply.text[len(shown) :])
        return last_chunk(rest).model_copy(update={"id": None})


def _is_only_text(chunk: AIMessageChunk) -> bool:
    kinds = {block.get("type") for block in chunk.content if isinstance(block, dict)}
    return not chunk.tool_calls and not chunk.invalid_tool_calls and kinds <= _SAFE_BLOCKS


def _joined(contents: list[Any]) -> Any:
    return merge_content(*contents) if contents else ""
