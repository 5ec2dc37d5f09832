"""Has checks take turns to send and to score, so that open requests still get processor time."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from uncertainty_guard.check.turns import Line, Work
from uncertainty_guard.core.cores import usable_cores
from uncertainty_guard.core.pacing import Allowance
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.models.runtime import ASYNC, Runtime
from uncertainty_guard.similarity.catalog import NAMED

T = TypeVar("T")

OVERLOADED = Reason("overloaded", "Scoring would have to wait longer than max_queue_seconds.")
OUT_OF_TIME = Reason("scoring_timeout", "Scoring took longer than max_scoring_seconds.")
_FIRST_TURN, _LATER_TURN = 0.25, 1.0
_TICK, _LATE_TICK = 0.002, 0.05
_RECENTLY = 0.25
_LONGEST_TURN = 0.5
_LONGEST_WAIT_FOR_A_LULL = 5.0
"""From a check's arrival, so that other work which keeps the process busy cannot ration checks."""


class ScoringQueue:
    """Work that proves long moves to a line of its own, so a short check never waits behind it."""

    def __init__(self, slots: int | None) -> None:
        self._to_score, self._to_go_on = Line(slots, _FIRST_TURN), Line(slots, _LATER_TURN)
        self._to_send = Line(1, _LONGEST_TURN)
        self._last_sent = -math.inf

    @property
    def has_backlog(self) -> bool:
        return self._to_score.turns.waiting > 0

    @property
    def expected_wait(self) -> float:
        return self._to_send.expected_wait + self.expected_wait_to_score

    @property
    def expected_wait_to_score(self) -> float:
        return self._to_score.expected_wait + self._to_go_on.expected_wait

    async def run(
        self, io: Runtime, allowance: Allowance, function: Callable[..., T], *args: Any
    ) -> T:
        """Raises `OutOfTimeError` once the allowance is spent."""
        return await Work(self._to_score, self._to_go_on, allowance).done(io, function, *args)

    async def room_to_send(self, io: Runtime) -> None:
        """Wait for a lull, since requests that a busy process cannot attend to would time out."""
        patient_until = time.monotonic() + _LONGEST_WAIT_FOR_A_LULL
        leave = await self._to_send.enter(io)
        try:
            give_up = time.monotonic() + self._to_send.longest_turn
            is_recent = time.monotonic() < min(self._last_sent + _RECENTLY, patient_until)
            is_busy = self.has_backlog or is_recent
            while is_busy and (before := time.monotonic()) < give_up:
                await io.sleep(_TICK)
                is_late = time.monotonic() - before > _LATE_TICK and before < patient_until
                is_busy = self.has_backlog or is_late
            self._last_sent = time.monotonic()
        finally:
            leave()


_Queues = dict[str | None, ScoringQueue]
_of_threads: _Queues = {}
_of_loops: WeakKeyDictionary[asyncio.AbstractEventLoop, _Queues] = WeakKeyDictionary()


def queue_for(similarity: str, io: Runtime) -> ScoringQueue:
    """All guards share one for each built-in similarity. A user's own may only wait on a server.

    Each event loop has its own, or a blocking call would wait for the tasks that it has halted.
    """
    queues = _of_loops.setdefault(asyncio.get_running_loop(), {}) if io is ASYNC else _of_threads
    name = similarity if similarity in NAMED else None
    if name not in queues:
        queues.setdefault(name, ScoringQueue(max(2, usable_cores()) if name else None))
    return queues[name]
