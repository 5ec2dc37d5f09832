"""A check as a stream of chunks. Only the last one carries metadata, so they add up cleanly."""

from __future__ import annotations

import json
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.base import merge_content
from langchain_core.messages.tool import tool_call_chunk

from uncertainty_guard.check.release import Releaser
from uncertainty_guard.models.runtime import Runtime, waitable

RETRACT_KEY = "uncertainty_retract"
"""True in the last chunk's metadata when its content replaces all that was streamed."""

_SAFE_BLOCKS = {"text", "reasoning", "thinking"}
Block = str | dict[str, Any]

# By these, LangChain merges a piece into its block, and a provider finds its own item.
_ADDRESS = ("type", "index", "id")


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
            self._send(AIMessageChunk(content=chunk.content))

    def ending(self, reply: AIMessage) -> AIMessageChunk:
        chunk = last_chunk(reply)
        if not self._sent:
            return chunk
        if _joined([*self._sent, *self._held]) == reply.content:
            return chunk.model_copy(update={"content": _joined(self._held), "id": None})
        metadata = {**chunk.response_metadata, RETRACT_KEY: True}
        return chunk.model_copy(update={"response_metadata": metadata, "id": None})

    def _send(self, chunk: AIMessageChunk) -> None:
        link, self.tail = self.tail, waitable()
        link.set_result((chunk, self.tail))


class CheckedRelay(Relay):
    """Sends only what has passed. The reply starts with that, so nothing is ever retracted.

    A sentence leaves in the draft's own block, after the blocks before it, such as signed thinking.
    Providers take a reply back as history only with those in their order, and with their ids.
    """

    def __init__(self) -> None:
        super().__init__()
        self.releaser = Releaser(self._release)
        self._lock = threading.Lock()
        self._draft = self._before_calls = AIMessageChunk(content="")
        self._released = ""

    def push(self, chunk: AIMessageChunk) -> None:
        with self._lock:
            # A model that cannot stream gives one whole message.
            self._draft += chunk if isinstance(chunk, AIMessageChunk) else last_chunk(chunk)
            if not self._draft.tool_call_chunks:
                self._before_calls = self._draft
        self.releaser.push(chunk)

    def ending(self, reply: AIMessage) -> AIMessageChunk:
        if not self._sent:
            return last_chunk(reply)
        if (blocks := _as_blocks(reply.content)) == _as_blocks(self._draft.content):
            rest = self._advance_to(blocks)
        else:
            rest = self._going_on_with(reply.text)
        content = _joined(list(map(_as_content, rest)))
        return last_chunk(reply.model_copy(update={"content": content, "id": None}))

    def _release(self, text: str) -> None:
        with self._lock:
            self._released += text
            draft = self._before_calls
            # Otherwise it waits for the ending, as a call must.
            if draft.text.startswith(self._released):
                for piece in self._advance_to(_start_of(draft.content, len(self._released))):
                    self._send(AIMessageChunk(content=_as_content(piece), id=draft.id))

    def _advance_to(self, blocks: list[Block]) -> list[Block]:
        """The pieces that make what was sent add up to `blocks`."""
        pieces = [_added_to(sent, block) for sent, block in zip(self._sent, blocks, strict=False)]
        pieces += blocks[len(self._sent) :]
        self._sent = [*map(_updated, self._sent, blocks), *blocks[len(self._sent) :]]
        return [piece for piece in pieces if piece]

    def _going_on_with(self, text: str) -> list[Block]:
        """A route's reply adds only text, as its other blocks belong to another response."""
        length = sum(len(_text_of(block)) for block in self._sent)
        rest, last = text[length:], self._sent[-1]
        if isinstance(last, str):
            return [rest]
        # A block's id can come with its last chunk.
        blocks = _start_of(self._draft.content, length)
        pieces = self._advance_to(blocks)
        return [*pieces, _text_block(rest, like=blocks[-1])] if rest.strip() else pieces


def _is_only_text(chunk: AIMessageChunk) -> bool:
    kinds = {block.get("type") for block in chunk.content if isinstance(block, dict)}
    return not chunk.tool_calls and not chunk.invalid_tool_calls and kinds <= _SAFE_BLOCKS


def _joined(contents: list[Any]) -> Any:
    return merge_content(*contents) if contents else ""


def _as_blocks(content: str | list[Block]) -> list[Block]:
    return [block for block in ([content] if isinstance(content, str) else content) if block]


def _as_content(block: Block) -> str | list[Block]:
    return block if isinstance(block, str) else [block]


def _text_of(block: Block) -> str:
    if isinstance(block, str):
        return block
    return str(block.get("text", "")) if block.get("type") == "text" else ""


def _start_of(content: str | list[Block], length: int) -> list[Block]:
    """Up to that much text. A block that is cut keeps no other key, which might quote its rest."""
    blocks: list[Block] = []
    for block in _as_blocks(content):
        if length <= 0:
            break
        text = _text_of(block)
        if len(text) <= length:
            blocks.append(block)
        elif isinstance(block, str):
            blocks.append(text[:length])
        else:
            blocks.append({**_address(block), "text": text[:length]})
        length -= len(text)
    return blocks


def _added_to(before: Block, after: Block) -> Block:
    """The piece that makes one state of a block into a later one. It is empty if they are equal."""
    added: Block = _growth(before, after)
    if added and isinstance(added, dict):
        return {**_address(after), **({"text": ""} if _text_of(after) else {}), **added}
    return added


def _updated(before: Block, after: Block) -> Block:
    """A block that has grown is cut again, yet the keys that it was sent with stay sent."""
    return {**before, **after} if isinstance(before, dict) and isinstance(after, dict) else after


def _text_block(text: str, like: Block) -> Block:
    """A new block, in the same item of the provider's."""
    address = {key: value for key, value in _address(like).items() if key != "index"}
    return {**address, "type": "text", "text": text}


def _address(block: Block) -> dict[str, Any]:
    return {} if isinstance(block, str) else {key: block[key] for key in _ADDRESS if key in block}


def _growth(before: Any, after: Any) -> Any:
    if isinstance(before, dict) and isinstance(after, dict):
        changed = (key for key in after if key not in before or before[key] != after[key])
        return {key: _growth(before.get(key), after[key]) for key in changed}
    return after[len(before) :] if isinstance(before, str | list) else after
