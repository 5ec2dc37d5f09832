"""Holds a fork, or the end of the process, until no other thread is in a model's native code.

A thread that is there when Python ends aborts the process. One that is there at a fork leaves
the child with locks that nobody will free.
"""

from __future__ import annotations

import atexit

# Its own hook takes a lock that loading needs, and hooks that are registered later run first.
import concurrent.futures.thread  # noqa: F401
import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from uncertainty_guard.core.pacing import off_the_clock

_LONGEST_WAIT = 60


class _Gate:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.loading = threading.RLock()
        self._changed = threading.Condition()
        self._inside: Counter[int] = Counter()
        self._closers: set[int] = set()
        self._is_ending = False

    @contextmanager
    def passage(self) -> Iterator[None]:
        me = threading.get_ident()
        with self._changed:
            while self._closers and me not in self._closers:
                if self._is_ending:
                    raise SystemExit
                if me in self._inside:
                    break
                self._changed.wait()
            self._inside[me] += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= Counter([me])
                self._changed.notify_all()

    def close(self, for_good: bool = False) -> None:
        me = threading.get_ident()
        with self._changed:
            self._closers.add(me)
            self._is_ending |= for_good
            self._changed.wait_for(lambda: self._inside.keys() <= {me}, _LONGEST_WAIT)

    def open(self) -> None:
        with self._changed:
            self._closers.discard(threading.get_ident())
            self._changed.notify_all()


_gate = _Gate()
atexit.register(_gate.close, for_good=True)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_gate.close, after_in_parent=_gate.open, after_in_child=_gate.reset)

native_work = _gate.passage


@contextmanager
def one_load_at_a_time() -> Iterator[None]:
    # In this order, nobody waits at the gate with the lock in hand.
    with native_work(), _gate.loading:
        yield


@contextmanager
def loading_quietly() -> Iterator[None]:
    """Silence transformers, and load one model at a time, since loading patches global state."""
    with off_the_clock(), one_load_at_a_time():
        from transformers.utils import logging

        bars_were_on, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
        logging.disable_progress_bar()
        logging.set_verbosity_error()
        try:
            yield
        finally:
            logging.set_verbosity(verbosity)
            if bars_were_on:
                logging.enable_progress_bar()
