"""Sends the requests of one check: traced under its run, within its limits, and metered."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig

from uncertainty_guard.models.client import Call, Source
from uncertainty_guard.models.cost import Meter
from uncertainty_guard.models.limits import Limiter
from uncertainty_guard.models.runtime import Runtime

SAMPLE_TAG = "uncertainty:sample"


@dataclass(frozen=True)
class Asker:
    io: Runtime
    config: RunnableConfig
    meter: Meter
    limiters: Sequence[Limiter] = ()

    async def ask(self, source: Source, call: Call, role: str) -> AIMessage:
        tags = [*self.config.get("tags", ()), f"uncertainty:{role}"]
        async with AsyncExitStack() as slots:
            for limiter in self.limiters:
                await slots.enter_async_context(limiter.slot(self.io))
            await self.io.take_turn()
            config: RunnableConfig = {**self.config, "tags": tags}
            return await self.count(source, partial(source.ask, self.io, call, config))

    async def count(self, source: Source, request: Callable[[], Awaitable[AIMessage]]) -> AIMessage:
        spend, sent = self.meter.open(source.name), time.monotonic()
        try:
            reply = await request()
        finally:
            spend.seconds = time.monotonic() - sent
        spend.settle(reply, source.name)
        return reply
