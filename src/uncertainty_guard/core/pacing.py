"""Lets long work be stopped, or made to wait its turn, at the points that the work itself marks.

A pause point may block or raise, so none may stand where a lock or a shared batch is in hand.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Protocol, TypeVar

T = TypeVar("T")


@dataclass
class Allowance:
    """The seconds that are left for scoring one draft. Waiting and loading cost none."""

    seconds: float = math.inf


class Pacer(Protocol):
    def pause(self) -> None: ...

    def off_the_clock(self) -> AbstractContextManager[None]: ...


current_pacer: ContextVar[Pacer | None] = ContextVar("uncertainty_guard_pacer", default=None)


def pause_point() -> None:
    if pacer := current_pacer.get():
        pacer.pause()


def paced(items: Iterable[T]) -> Iterator[T]:
    """The items, with a pause point before each."""
    for item in items:
        pause_point()
        yield item


def off_the_clock() -> AbstractContextManager[None]:
    """For the loading of a model, which counts against no deadline and holds up no other check."""
    pacer = current_pacer.get()
    return pacer.off_the_clock() if pacer else nullcontext()
