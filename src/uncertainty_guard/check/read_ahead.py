"""Reads the context while the draft is being written, and each sentence as it arrives.

Nothing is decided here. The check's scoring finds the work done, or does it and reports any error.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from langchain_core.messages import AIMessage, AIMessageChunk

from uncertainty_guard.check.replies import draft_alone
from uncertainty_guard.check.request import Request
from uncertainty_guard.check.sampler import Drafting, OnChunk
from uncertainty_guard.check.scoring_queue import ScoringQueue
from uncertainty_guard.models.runtime import Runtime, Wakeup
from uncertainty_guard.scoring.compare import Comparer
from uncertainty_guard.text.sentences import finished_sentence_ends, next_look

_WORTH_A_THREAD = 1000
"""The characters of a prompt that declares no context, from which it is read ahead."""
_LONGEST_SENTENCE = 1000


class ReadAhead:
    """Serves one check. It sees single sentences only if the draft is streamed."""

    def __init__(self) -> None:
        self._wake = Wakeup()
        self._written = ""
        self._whole: AIMessage | None = None
        self._is_stopped = False

    def listening(self, on_chunk: OnChunk | None) -> OnChunk:
        def push(chunk: AIMessageChunk) -> None:
            if on_chunk:
                on_chunk(chunk)
            self._written += chunk.text
            self._wake()

        return push

    @asynccontextmanager
    async def during(
        self,
        io: Runtime,
        queue: ScoringQueue,
        comparer: Comparer,
        request: Request,
        draft: Drafting,
    ) -> AsyncIterator[Drafting]:
        """Gives `draft` in a form that tells this reader when it is done."""

        async def drafting() -> AIMessage:
            self._whole = await draft()
            self._wake()
            return self._whole

        async def read(start: AIMessage) -> None:
            evidence = draft_alone(request, start)
            # Only the whole draft can be found flawed, and an empty one stands for the context.
            if start is not self._whole or not (evidence.draft.flaw or evidence.draft.calls):
                await queue.run(io, comparer.allowance, comparer.claims.read_ahead, evidence)

        jobs = [io.spawn(self._follow(io, queue, read))]
        try:
            yield drafting
        finally:
            self._is_stopped = True
            await io.cancel(jobs)

    async def _follow(
        self, io: Runtime, queue: ScoringQueue, read: Callable[[AIMessage], Awaitable[None]]
    ) -> None:
        if not queue.has_backlog:
            await read(AIMessage(""))
        done, sentences = 0, FinishedSentences(io)
        while not (self._is_stopped or queue.has_backlog):
            changed, written = self._wake.next, self._written
            if self._whole is not None:
                await read(self._whole)
                return
            if ends := await sentences.ends(written, done, next_look(done)):
                await read(AIMessage(written[: (done := ends[-1])]))
            else:
                await io.result(changed)


def is_worth_reading_ahead(request: Request) -> bool:
    if request.context is not None:
        return request.context is not False
    return sum(len(message.text) for message in request.messages) >= _WORTH_A_THREAD


class FinishedSentences:
    def __init__(self, io: Runtime) -> None:
        self._io, self._in_vain_until = io, 0

    async def ends(self, written: str, read: int, least: int) -> list[int]:
        """Those after `read`, in order. There are none until one lies past `least`."""
        if len(written) <= max(least, self._in_vain_until):
            return []
        ends = await self._io.offload_if_long(len(written), finished_sentence_ends, written, read)
        if ends and ends[-1] > least:
            return ends
        if len(written) - least > _LONGEST_SENTENCE:
            self._in_vain_until = len(written) + len(written) // 8
        return []
