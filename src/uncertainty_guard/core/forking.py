"""Resets state in a forked child, which has none of the threads that held it."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

Holder = TypeVar("Holder")

_resets: weakref.WeakKeyDictionary[Any, Callable[[Any], None]] = weakref.WeakKeyDictionary()


def after_fork(holder: Holder, reset: Callable[[Holder], None]) -> None:
    """Call `reset(holder)` in each child, for as long as `holder` lives."""
    _resets[holder] = reset


def _reset_all() -> None:
    for holder, reset in list(_resets.items()):
        reset(holder)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_all)
