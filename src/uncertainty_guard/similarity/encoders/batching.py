"""Shares forward passes between concurrent callers.

There is no worker thread. A caller that finds the model idle runs whatever is queued, so a lone
caller never waits for a batch to fill, and callers that arrive meanwhile share the next one.
"""

from __future__ import annotations

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from uncertainty_guard.core.forking import after_fork

Item = TypeVar("Item")
Rows = NDArray[np.float32]

_MOST_A_TURN = 256
"""The most items that one caller queues at once, so that a huge request holds nobody up."""
_MOST_QUEUED = 2048
_MOST_CACHED = 2048


@dataclass
class _Entry(Generic[Item]):
    item: Item
    row: Rows | None = None
    is_done: bool = False


class Batcher(Generic[Item]):
    def __init__(self, compute: Callable[[list[Item]], Rows]) -> None:
        self._compute = compute
        self._cache: OrderedDict[bytes, Rows] = OrderedDict()
        self._clear_queue()
        after_fork(self, Batcher._clear_queue)

    def _clear_queue(self) -> None:
        self._changed = threading.Condition()
        self._is_busy = False
        self._unfinished: dict[bytes, _Entry[Item]] = {}

    def __call__(self, items: Sequence[Item]) -> Rows:
        """One row for each item. Identical items are computed once."""
        turns = (items[i : i + _MOST_A_TURN] for i in range(0, len(items), _MOST_A_TURN))
        return np.array([row for some in turns for row in self._rows(some)], dtype=np.float32)

    def _rows(self, items: Sequence[Item]) -> list[Rows]:
        # Digests, so that the cache keeps no user's text and has a size that is known.
        keys = [hashlib.blake2b(repr(item).encode(), digest_size=16).digest() for item in items]
        with self._changed:
            while len(self._unfinished) + len(items) > _MOST_QUEUED:
                self._run_or_wait()
            mine = {key: self._enter(key, item) for key, item in zip(keys, items, strict=True)}
            while not all(entry.is_done for entry in mine.values()):
                self._run_or_wait()
            if failed := {k: _Entry(e.item) for k, e in mine.items() if e.row is None}:
                # Another caller's item may have failed the batch. Run alone, only our own can
                # raise.
                self._changed.wait_for(lambda: not self._is_busy)
                self._run(failed)
                mine |= failed
        return [row for key in keys if (row := mine[key].row) is not None]

    def _enter(self, key: bytes, item: Item) -> _Entry[Item]:
        if key in self._cache:
            self._cache.move_to_end(key)
            return _Entry(item, self._cache[key], is_done=True)
        return self._unfinished.setdefault(key, _Entry(item))

    def _run_or_wait(self) -> None:
        if self._is_busy:
            self._changed.wait()
            return
        batch = dict(self._unfinished)
        try:
            self._run(batch)
        except Exception:
            # Each caller whose rows are missing now tries by itself.
            pass
        finally:
            for key, entry in batch.items():
                entry.is_done = True
                del self._unfinished[key]

    def _run(self, batch: dict[bytes, _Entry[Item]]) -> None:
        """Compute and cache a batch. The caller holds the lock, which is freed meanwhile."""
        self._is_busy = True
        self._changed.release()
        try:
            rows = self._compute([entry.item for entry in batch.values()])
        finally:
            self._changed.acquire()
            self._is_busy = False
            self._changed.notify_all()
        for (key, entry), row in zip(batch.items(), rows, strict=True):
            # A copy, since a view would keep its whole batch alive.
            entry.row = row.copy()
            if np.isfinite(row).all():
                self._cache[key] = entry.row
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
