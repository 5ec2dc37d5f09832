"""Rests a peer that keeps failing, so that checks stop waiting for it."""

from __future__ import annotations

import threading
import time

from uncertainty_guard.core.secrets import status_code
from uncertainty_guard.models.resilience import is_passing

STRIKES = 3


class Health:
    """Counts the checks in a row to which a peer gave nothing."""

    def __init__(self, rest_seconds: float) -> None:
        self._rest_seconds = rest_seconds
        self._lock = threading.Lock()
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
