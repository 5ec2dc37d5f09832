"""Shares forward passes between concurrent callers, in short turns that go round them all.

There is no worker thread. A caller that finds the model idle runs the next turn, so a lone caller
never waits for a batch to fill, and a small request waits for a turn of a huge one, not all of it.
"""

from __future__ import annotations

import hashlib
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from uncertainty_guard.core.forking import after_fork
from uncertainty_guard.core.pacing import pause_point

Item = TypeVar("Item")
Rows = NDArray[np.float32]

_MOST_CACHED = 2048


@dataclass(eq=False)
class _Request(Generic[Item]):
    waiting: OrderedDict[bytes, tuple[Item, int]]
    """Each item that has no row yet, with its size."""
    rows: dict[bytes, Rows]
    runs_alone: bool = False
    """Set once a turn that it shared has failed, so that only its own items can fail it."""
    error: Exception | None = None


class Batcher(Generic[Item]):
    def __init__(self, compute: Callable[[list[Item]], Rows], turn: Callable[[], int]) -> None:
        """`turn` gives the characters after which a turn takes no more items."""
        self._compute, self._turn = compute, turn
        self._cache: OrderedDict[bytes, Rows] = OrderedDict()
        self._clear_queue()
        after_fork(self, Batcher._clear_queue)

    def _clear_queue(self) -> None:
        self._changed = threading.Condition()
        self._is_busy = False
        self._queue: list[_Request[Item]] = []

    def __call__(self, items: Sequence[Item]) -> Rows:
        """One row for each item. Identical items are computed once."""
        shown = [repr(item).encode() for item in items]
        # Digests, so that the cache keeps no user's text and has a size that is known.
        keys = [hashlib.blake2b(one, digest_size=16).digest() for one in shown]
        by_size = sorted(range(len(items)), key=lambda i: len(shown[i]))
        request = _Request(OrderedDict((keys[i], (items[i], len(shown[i]))) for i in by_size), {})
        with self._changed:
            for key in [key for key in request.waiting if key in self._cache]:
                self._cache.move_to_end(key)
                request.rows[key] = self._cache[key]
                del request.waiting[key]
            self._queue.append(request)
        try:
            while request.waiting and not request.error:
                pause_point()
                with self._changed:
                    if request.waiting and not request.error:
                        self._run_or_wait()
        finally:
            with self._changed:
                self._queue.remove(request)
        if request.error:
            raise request.error
        return np.array([request.rows[key] for key in keys], dtype=np.float32)

    def _run_or_wait(self) -> None:
        """The caller holds the lock, which is freed meanwhile."""
        if self._is_busy:
            self._changed.wait()
            return
        batch, served = self._next_turn()
        self._is_busy = True
        self._changed.release()
        try:
            rows = dict(zip(batch, self._compute(list(batch.values())), strict=True))
        except Exception as error:
            rows = {}
            for request in served:
                request.runs_alone, request.error = True, error if len(served) == 1 else None
        finally:
            self._changed.acquire()
            self._is_busy = False
            self._changed.notify_all()
        self._queue.sort(key=served.__contains__)
        for key, row in rows.items():
            # A copy, since a view would keep its whole batch alive.
            self._hand_out(key, row.copy())

    def _next_turn(self) -> tuple[dict[bytes, Item], set[_Request[Item]]]:
        """One item of each request, round and round, from the one that has waited longest."""
        ready = [one for one in self._queue if one.waiting and not one.error]
        sharing = ready[:1] if ready[0].runs_alone else [r for r in ready if not r.runs_alone]
        rounds = deque((request, iter(request.waiting.items())) for request in sharing)
        batch: dict[bytes, Item] = {}
        served, room = set(), self._turn()
        while rounds and (room > 0 or not batch):
            request, entries = rounds.popleft()
            if entry := next(entries, None):
                key, (batch[key], size) = entry
                room -= size
                served.add(request)
                rounds.append((request, entries))
        return batch, served

    def _hand_out(self, key: bytes, row: Rows) -> None:
        for request in self._queue:
            if request.waiting.pop(key, None):
                request.rows[key] = row
        if np.isfinite(row).all():
            self._cache[key] = row
        while len(self._cache) > _MOST_CACHED:
            self._cache.popitem(last=False)


def by_tokens(lengths: Sequence[int], budget: int, padding: int) -> list[list[int]]:
    """Indices in batches of like length, each within `budget` tokens once it is padded.

    A batch also ends where it would waste more than `padding` tokens, the price of another pass.
    """
    batches: list[list[int]] = []
    wasted = 0
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        longest = lengths[batches[-1][0]] if batches else 0
        wasted += longest - lengths[index]
        if not batches or longest * (len(batches[-1]) + 1) > budget or wasted > padding:
            batches.append([])
            wasted = 0
        batches[-1].append(index)
    return batches
