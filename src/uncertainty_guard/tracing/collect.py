"""Collects the verdicts of the checks that are made inside a block."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from langchain_core.tracers.context import register_configure_hook

from uncertainty_guard.core.record import Record
from uncertainty_guard.core.verdict import Verdict, without_quotes
from uncertainty_guard.tracing.callbacks import CheckHandler


class _Collector(CheckHandler):
    def __init__(self, outer: _Collector | None) -> None:
        self.verdicts: list[Verdict] = []
        self._outer = outer

    def on_check(self, record: Record) -> None:
        self.verdicts.append(without_quotes(record.verdict))
        if self._outer:
            self._outer.on_check(record)


_collector: ContextVar[_Collector | None] = ContextVar("uncertainty_verdicts", default=None)

register_configure_hook(_collector, inheritable=True)


@contextmanager
def collect_verdicts() -> Iterator[list[Verdict]]:
    """Collect the verdict of every check that is made inside a `with` block.

    `with collect_verdicts() as verdicts:` gives a list that grows as each check finishes. Use it
    where a chain or a parser drops the message that carries the verdict. Blocks may be nested, and
    an outer one gets the inner one's verdicts too.
    """
    collector = _Collector(_collector.get())
    token = _collector.set(collector)
    try:
        yield collector.verdicts
    finally:
        _collector.reset(token)
