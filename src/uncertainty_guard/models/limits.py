"""The limit on how many requests are open at once."""

from __future__ import annotations

import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager

from uncertainty_guard.models.runtime import Runtime


class Limiter:
    """A first-come semaphore that threads and any number of event loops can share."""

    def __init__(self, limit: int | None) -> None:
        self.limit = limit
        self._lock = threading.Lock()
        self._tickets: list[Future[None]] = []

    @asynccontextmanager
    async def slot(self, io: Runtime) -> AsyncIterator[None]:
        if self.limit is None:
            yield
            return
        ticket: Future[None] = Future()
        with self._lock:
            self._tickets.append(ticket)
            self._admit()
        try:
            await io.result(ticket)
            yield
        finally:
            with self._lock:
                self._tickets.remove(ticket)
                self._admit()

    def _admit(self) -> None:
        for ticket in self._tickets[: self.limit]:
            if not ticket.done() and ticket.set_running_or_notify_cancel():
                ticket.set_result(None)
