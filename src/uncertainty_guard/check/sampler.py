"""Asks for the draft, the samples and the peers' answers: all at once, or in waves."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk

from uncertainty_guard.check.assembling import Gathered, assemble, draft_alone
from uncertainty_guard.check.request import Request
from uncertainty_guard.check.round import Round
from uncertainty_guard.core.evidence import MODEL, Evidence
from uncertainty_guard.models.asking import Asker
from uncertainty_guard.models.client import Call, Source
from uncertainty_guard.models.health import Health
from uncertainty_guard.models.runtime import Job, Runtime
from uncertainty_guard.scoring.adaptive import FIRST_WAVE, Adaptive, in_order

# Answers that come this close together are scored together.
_LEAST_LULL_SECONDS = 0.02
_LULL_SHARE = 0.15

OnChunk = Callable[[AIMessageChunk], None]
Drafting = Callable[[], Coroutine[Any, Any, AIMessage]]
Review = Callable[[Evidence, Sequence[str]], Awaitable[int]]
"""Scores the answers so far, and says how many of the awaited ones are still needed."""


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
    health: Mapping[str, Health] = field(default_factory=dict)
    adaptive: Adaptive | None = None
    use_n: bool = False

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
        review: Review,
        draft: Drafting,
    ) -> Gathered:
        io = asker.io
        drafting = io.spawn(draft())
        order = in_order({MODEL: self.samples, **dict.fromkeys(self.peers, self.peer_samples)})
        call_for = partial(self._call, request)
        extras = Round(asker, self.sources, self.health, call_for, order, self.timeout, self.use_n)

        async def so_far() -> Gathered:
            return self._assemble(request, await io.result(drafting), extras)

        try:
            settled = await self._follow(io, extras, drafting, so_far, review)
            await extras.end(late=not settled)
            return await so_far()
        finally:
            await io.cancel([drafting, *extras.jobs])

    async def _follow(
        self,
        io: Runtime,
        extras: Round,
        drafting: Job[AIMessage],
        so_far: Callable[[], Awaitable[Gathered]],
        review: Review,
    ) -> bool:
        """Whether it ended because the rest was not needed, and not for lack of time."""
        started, is_reviewed = time.monotonic(), True
        extras.send(FIRST_WAVE if self.adaptive == "waves" else len(extras.unsent))
        while extras.awaited and (left := extras.deadline - time.monotonic()) > 0:
            if drafting.done():
                # A failed draft ends the check now.
                drafting.result()
            if not extras.jobs:
                paused = time.monotonic()
                more = await review((await so_far()).evidence, extras.unsent)
                if not more:
                    return True
                # The timeout does not cover the draft, which the next wave has had to wait for.
                extras.deadline += time.monotonic() - paused
                extras.send(more)
                continue
            if extras.unsent and (left := left - self.timeout / 2) <= 0:
                # A stalled peer must not use up the others' time.
                extras.send(len(extras.unsent))
                continue
            may_review = drafting.done() and not is_reviewed
            lull = max(_LEAST_LULL_SECONDS, _LULL_SHARE * (time.monotonic() - started))
            waiting = [*extras.jobs, *([] if drafting.done() else [drafting])]
            await io.wait_for_any(waiting, min(left, lull) if may_review else left)
            if extras.collect():
                is_reviewed = False
            elif may_review:
                is_reviewed = True
                more = await review((await so_far()).evidence, extras.awaited)
                if self.adaptive == "early" and not more:
                    return True
        extras.collect()
        return False

    def _call(self, request: Request, name: str) -> Call:
        options = {"temperature": self.temperature}
        if name == MODEL:
            return request.for_own_model({**options, **self.sample_options})
        return request.for_another_model(options)

    def _assemble(self, request: Request, draft: AIMessage, extras: Round) -> Gathered:
        alone = draft_alone(request, draft, bool(self.draft_options))
        alone = replace(alone, unasked=dict(Counter(extras.awaited)))
        return assemble(request, Gathered(draft, alone), extras.outcomes, self.sources)


def in_hand(draft: AIMessage) -> Drafting:
    async def give() -> AIMessage:
        return draft

    return give
