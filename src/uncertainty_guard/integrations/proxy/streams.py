"""Passes a stream through its checks: held back whole, or sentence by sentence."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk

from uncertainty_guard.integrations.proxy import responses
from uncertainty_guard.integrations.proxy.checks import Checks


async def checked_chunks(upstream: AsyncIterable[Any], checks: Checks) -> AsyncGenerator[Any, None]:
    chunks: list[Any] = []
    reading = asyncio.create_task(_read_and_check(upstream, checks, chunks))
    reading.add_done_callback(lambda _: checks.released.put_nowait(None))
    is_first = True
    try:
        while (text := await checks.released.get()) is not None:
            yield responses.text_chunk(chunks[0], text, is_first)
            is_first = False
        replies = await reading
    finally:
        reading.cancel()
        checks.cancel()
    shown = checks.releaser.shown if checks.releaser else ""
    for (index, stream), reply in zip(responses.by_choice(chunks).items(), replies, strict=True):
        for chunk in responses.checked_stream(index, stream, reply, shown):
            yield chunk
    for chunk in responses.usage_chunks(chunks):
        yield responses.checked_usage(chunk, replies)


async def _read_and_check(
    upstream: AsyncIterable[Any], checks: Checks, chunks: list[Any]
) -> list[AIMessage]:
    async for chunk in upstream:
        chunks.append(chunk)
        if checks.releaser and chunk.choices:
            checks.releaser.push(AIMessageChunk(content=chunk.choices[0].delta.content or ""))
    usage = responses.usage_chunks(chunks)
    streams = responses.by_choice(chunks).values()
    return await checks.replies_to([responses.draft_of([*stream, *usage]) for stream in streams])
