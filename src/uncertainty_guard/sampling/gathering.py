"""Asks for the draft, the samples and the peers' answers all at once."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk

from uncertainty_guard.evidence import MODEL
from uncertainty_guard.failures import describe_error, scrub
from uncertainty_guard.runtime import Job, Runtime
from uncertainty_guard.sampling.asking import Asker
from uncertainty_guard.sampling.assembling import Failure, Gathered, assemble, draft_alone
from uncertainty_guard.sampling.request import Request
from uncertainty_guard.sampling.retrying import retrying
from uncertainty_guard.sampling.source import Source

_logger = logging.getLogger("uncertainty_guard")

OnChunk = Callable[[AIMessageChunk], None]


@dataclass(frozen=True)
class Gatherer:
    model: Source
    peers: Mapping[str, Source]
    samples: int
    peer_samples: int
    temperature: float
    timeout: float
    draft_options: Mapping[str, Any] = field(default_factory=dict)
    sample_options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def sources(self) -> dict[str, Source]:
        return {MODEL: self.model, **self.peers}

    @property
    def extra_calls(self) -> int:
        return self.samples + self.peer_samples * len(self.peers)

    async def draft(
        self, asker: Asker, request: Request, on_chunk: OnChunk | None = None
    ) -> AIMessage:
        call = replace(request.for_own_model(self.draft_options), on_chunk=on_chunk)
        return await asker.ask(self.model, call, "draft")

    async def gather(
        self,
        asker: Asker,
        request: Request,
        draft: AIMessage | None = None,
        on_chunk: OnChunk | None = None,
    ) -> Gathered:
        """With a draft in hand, only the extra answers are asked for."""
        io = asker.io
        drafting = [] if draft else [io.spawn(self.draft(asker, request, on_chunk))]
        deadline = time.monotonic() + self.timeout
        names = [MODEL] * self.samples + [n for n in self.peers for _ in range(self.peer_samples)]
        extras = [io.spawn(self._extra(asker, name, request, deadline)) for name in names]
        late = Failure("timeout", f"no reply within {self.timeout:g} s.")
        try:
            await _wait(io, extras, drafting, deadline)
            outcomes = [job.result() if job.done() else late for job in extras]
            await io.cancel(extras)
            draft = draft or await io.result(drafting[0])
        finally:
            await io.cancel([*drafting, *extras])
        alone = Gathered(draft, draft_alone(request, draft, bool(self.draft_options)))
        return assemble(request, alone, list(zip(names, outcomes, strict=True)), self.sources)

    async def _extra(
        self, asker: Asker, name: str, request: Request, deadline: float
    ) -> AIMessage | Failure:
        source, options = self.sources[name], {"temperature": self.temperature}
        try:
            if name == MODEL:
                call, role = request.for_own_model({**options, **self.sample_options}), "sample"
            else:
                call, role = request.for_another_model(options), "peer"
            reply: AIMessage = await retrying(asker.io, deadline)(
                asker.ask, source, replace(call, deadline=deadline), role
            )
        except Exception as error:
            if _logger.isEnabledFor(logging.INFO):
                _logger.info("%s gave no answer: %s", name, scrub(str(error), source.secrets))
            return Failure("failed", describe_error(error, source.secrets))
        return reply


async def _wait(
    io: Runtime, extras: Sequence[Job[Any]], drafting: Sequence[Job[Any]], deadline: float
) -> None:
    """Until the extra answers are in or late, or the draft has failed and they are not needed."""
    while not all(job.done() for job in extras) and (left := deadline - time.monotonic()) > 0:
        if any(job.done() and job.exception() for job in drafting):
            return
        if running := [job for job in (*extras, *drafting) if not job.done()]:
            await io.wait_for_any(running, left)
