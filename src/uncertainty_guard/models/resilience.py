"""Keeps a provider's trouble from spreading: retries, a circuit breaker and a request limit."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import Future
from contextlib import asynccontextmanager
from email.utils import parsedate_to_datetime
from functools import partial

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    stop_before_delay,
    wait_random_exponential,
)

from uncertainty_guard.core.forking import after_fork
from uncertainty_guard.core.secrets import status_code
from uncertainty_guard.models.runtime import Runtime, on_cancel

_ATTEMPTS = 3
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504, 520, 522, 524, 529}
# By name, because each provider's SDK has a class of its own.
_PASSING_TYPES = {"APIConnectionError", "ConnectionError", "TimeoutError", "TransportError"}

_RETRY_DELAY = re.compile(r"retry_?delay\W{1,12}(\d+(?:\.\d+)?)s", re.IGNORECASE)

_backoff = wait_random_exponential(multiplier=0.25, max=2)


def retrying(io: Runtime, deadline: float) -> AsyncRetrying:
    return AsyncRetrying(
        sleep=io.sleep,
        retry=retry_if_exception(is_passing),
        wait=_pause,
        stop=stop_after_attempt(_ATTEMPTS) | stop_before_delay(deadline - time.monotonic()),
        reraise=True,
    )


def is_passing(error: BaseException) -> bool:
    if code := status_code(error):
        return code in _PASSING_STATUSES and "insufficient_quota" not in str(error)
    kinds = {kind.__name__ for kind in type(error).__mro__}
    return bool(getattr(error, "is_retryable", False) or kinds & _PASSING_TYPES)


def response_headers(error: BaseException) -> Mapping[str, str]:
    response = getattr(error, "response", None)
    found = getattr(error, "litellm_response_headers", None) or getattr(response, "headers", None)
    return {name.lower(): value for name, value in (found or {}).items()}


def _pause(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = _retry_after(response_headers(error)) if error else 0.0
    in_body = _RETRY_DELAY.search(str(error))
    return max(_backoff(state), asked, float(in_body[1]) if in_body else 0.0)


def _retry_after(headers: Mapping[str, str]) -> float:
    value = headers.get("retry-after", "0")
    try:
        if "retry-after-ms" in headers:
            return float(headers["retry-after-ms"]) / 1000
        return (
            parsedate_to_datetime(value).timestamp() - time.time() if ":" in value else float(value)
        )
    except ValueError:
        return 0.0


STRIKES = 3


class CircuitBreaker:
    """Counts the checks in a row to which a peer gave nothing."""

    def __init__(self, rest_seconds: float) -> None:
        self._rest_seconds = rest_seconds
        self._lock = threading.Lock()
        after_fork(self, lambda breaker: setattr(breaker, "_lock", threading.Lock()))
        self._strikes = 0
        self._struck_at = self._rests_until = 0.0

    def may_ask(self) -> bool:
        with self._lock:
            if self._strikes < STRIKES:
                return True
            if time.monotonic() < self._rests_until:
                return False
            # One check tries it again, and the others go on without it meanwhile.
            self._rests_until = time.monotonic() + self._rest_seconds
            return True

    def note(self, answered: bool, asked_at: float) -> None:
        with self._lock:
            if answered:
                self._strikes = 0
            # One bad moment fails every check that is open, and counts once.
            elif asked_at >= self._struck_at:
                self._strikes += 1
                self._struck_at = time.monotonic()
                self._rests_until = self._struck_at + self._rest_seconds


def is_an_outage(error: BaseException) -> bool:
    """A prompt that a peer refuses is no reason to keep other callers from it."""
    return is_passing(error) or status_code(error) in (401, 403, 404, 429)


class Limiter:
    """A first-come semaphore that threads and any number of event loops can share."""

    def __init__(self, limit: int | None) -> None:
        self.limit = limit
        self._clear()
        after_fork(self, Limiter._clear)

    @property
    def waiting(self) -> int:
        return max(0, len(self._tickets) - (self.limit or 0))

    @asynccontextmanager
    async def slot(self, io: Runtime) -> AsyncIterator[None]:
        release = await self.take(io)
        try:
            yield
        finally:
            release()

    async def take(self, io: Runtime) -> Callable[[], None]:
        """Wait for a slot. Gives the function that frees it."""
        if self.limit is None:
            return lambda: None
        ticket: Future[None] = Future()
        with self._lock:
            self._tickets.append(ticket)
            self._admit()
        on_cancel(release := partial(self._release, ticket))
        try:
            await io.result(ticket)
        except BaseException:
            release()
            raise
        return release

    def _clear(self) -> None:
        self._lock = threading.Lock()
        self._tickets: list[Future[None]] = []

    def _release(self, ticket: Future[None]) -> None:
        with self._lock:
            if ticket in self._tickets:
                self._tickets.remove(ticket)
                self._admit()

    def _admit(self) -> None:
        for ticket in self._tickets[: self.limit]:
            if not ticket.done() and ticket.set_running_or_notify_cancel():
                ticket.set_result(None)
