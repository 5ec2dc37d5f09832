"""Shares the processor among checks in turns, and ends the work of one whose time is up."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from statistics import median
from typing import Any, TypeVar

from uncertainty_guard.core.pacing import Allowance, current_pacer
from uncertainty_guard.models.resilience import Limiter
from uncertainty_guard.models.runtime import BLOCKING, Runtime, block_on, raise_if_cancelled

T = TypeVar("T")

_FEWEST_TIMED = 5
"""The first turns include imports, and say nothing of the rest."""
_UNBROKEN, _BETWEEN_BREATHS = 0.02, 0.001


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
