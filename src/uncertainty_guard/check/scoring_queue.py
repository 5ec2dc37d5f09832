"""Lets only a few checks score at once, so that the requests still get processor time."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Callable
from functools import cache
from statistics import median
from typing import Any, TypeVar

from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.models.resilience import Limiter
from uncertainty_guard.models.runtime import Runtime
from uncertainty_guard.similarity.catalog import NAMED

T = TypeVar("T")

OVERLOADED = Reason("overloaded", "Scoring would have to wait longer than max_queue_seconds.")
_FEWEST_TIMED = 5
"""The first turns include the loading of models, and say nothing of the rest."""


class ScoringQueue:
    def __init__(self, slots: int | None) -> None:
        self._turns = Limiter(slots)
        self._seconds: deque[float] = deque(maxlen=64)

    @property
    def has_backlog(self) -> bool:
        return self._turns.waiting > 0

    @property
    def expected_wait(self) -> float:
        if not self.has_backlog or len(seconds := self._seconds.copy()) < _FEWEST_TIMED:
            return 0.0
        return self._turns.waiting * median(seconds) / (self._turns.limit or 1)

    async def run(self, io: Runtime, function: Callable[..., T], *args: Any) -> T:
        async with self._turns.slot(io):
            started = time.monotonic()
            result = await io.offload(function, *args)
        self._seconds.append(time.monotonic() - started)
        return result


def queue_for(similarity: str) -> ScoringQueue:
    """All guards share one for each built-in similarity. A user's own may only wait on a server."""
    return _shared(similarity if similarity in NAMED else None)


@cache
def _shared(similarity: str | None) -> ScoringQueue:
    return ScoringQueue(max(2, os.cpu_count() or 2) if similarity else None)
