"""Has checks take turns to send and to score, and ends the work of one whose time is up."""

from __future__ import annotations

import asyncio
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from statistics import median
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from uncertainty_guard.core.cores import usable_cores
from uncertainty_guard.core.pacing import Allowance, current_pacer
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.models.resilience import Limiter
from uncertainty_guard.models.runtime import ASYNC, BLOCKING, Runtime, block_on, raise_if_cancelled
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

_FEWEST_TIMED = 5
"""The first turns include imports, and say nothing of the rest."""
_UNBROKEN, _BETWEEN_BREATHS = 0.02, 0.001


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


class OutOfTimeError(Exception):
    pass


class _TimeIsUp(BaseException):
    """Like a cancellation, it passes the handlers that turn an error into a lesser score."""


class Line:
    """First come, first served, with an estimate of the wait."""

    def __init__(self, slots: int | None, longest_turn: float) -> None:
        self.turns, self.longest_turn = Limiter(slots), longest_turn
        self.seconds: deque[float] = deque(maxlen=64)

    @property
    def expected_wait(self) -> float:
        if not self.turns.waiting or len(seconds := self.seconds.copy()) < _FEWEST_TIMED:
            return 0.0
        return self.turns.waiting * median(seconds) / (self.turns.limit or 1)

    async def enter(self, io: Runtime) -> Callable[[], float]:
        """Gives the function that ends the turn, and says how long it took."""
        release = await self.turns.take(io)
        started = time.monotonic()

        def leave() -> float:
            release()
            self.seconds.append(seconds := time.monotonic() - started)
            return seconds

        return leave


class Work:
    """One call of a function. If it outlasts its first turn, it goes on in the `later` line."""

    def __init__(self, first: Line, later: Line, allowance: Allowance) -> None:
        self._first, self._later, self._allowance = first, later, allowance
        self._turn: list[Callable[[], float]] = []
        """A list, so that of a cancelled caller and its thread only one ends the turn."""
        self._turn_ends = self._next_breath = 0.0
        self._loads = 0

    async def done(self, io: Runtime, function: Callable[..., T], *args: Any) -> T:
        try:
            await self._enter(self._first, io)
            return await io.apart(self._paced, function, *args)
        finally:
            self._leave()

    def pause(self) -> None:
        if self._loads:
            return
        raise_if_cancelled()
        now = time.monotonic()
        if now >= self._turn_ends:
            self._leave()
            if self._allowance.seconds <= 0:
                raise _TimeIsUp
            block_on(self._enter(self._later, BLOCKING))
        elif now >= self._next_breath and threading.active_count() > 1:
            # Otherwise every other thread waits 5 ms for the interpreter, each time that it wakes.
            time.sleep(0)
            self._next_breath = time.monotonic() + _BETWEEN_BREATHS

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """The next pause point takes a new turn, since a lock may be in hand until then."""
        self._leave()
        self._loads += 1
        try:
            yield
        finally:
            self._loads -= 1

    def _paced(self, function: Callable[..., T], *args: Any) -> T:
        token = current_pacer.set(self)
        try:
            return function(*args)
        except _TimeIsUp:
            raise OutOfTimeError from None
        finally:
            current_pacer.reset(token)
            self._leave()

    async def _enter(self, line: Line, io: Runtime) -> None:
        self._turn.append(await line.enter(io))
        now = time.monotonic()
        self._turn_ends = now + min(line.longest_turn, self._allowance.seconds)
        self._next_breath = now + _UNBROKEN

    def _leave(self) -> None:
        self._turn_ends = -math.inf
        with suppress(IndexError):
            seconds = self._turn.pop()()
            self._allowance.seconds -= seconds
