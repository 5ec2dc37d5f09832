"""Keeps a check's finished stages in a LangGraph checkpoint.

After an interrupt, LangGraph runs the whole node again. Unless the stages before it are replayed,
a reviewer approves one draft and the caller gets another.
"""

from __future__ import annotations

import base64
import threading
import zlib
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from langchain_core.runnables import RunnableConfig
from pydantic import TypeAdapter

from uncertainty_guard.check.check import Check
from uncertainty_guard.models.cost import Spend
from uncertainty_guard.routes.base import CheckState

Stage = Callable[[], Awaitable[CheckState]]

CHECKPOINTER_KEY = "__pregel_checkpointer"
"""LangGraph has no public way to ask whether a run has one."""

_lock = threading.Lock()
_running: dict[tuple[Any, ...], _Node] = {}


@dataclass
class _Node:
    """LangGraph matches tasks and resume values by their order, which parallel checks lack."""

    checks: int = 0
    crowded: bool = False


@dataclass(frozen=True)
class _Saved:
    state: CheckState
    spends: list[Spend]
    crowded: bool


class Checkpoint:
    """Runs each stage once, however often the node runs. With no node, it only runs them."""

    def __init__(self, check: Check, node: _Node | None) -> None:
        self._check, self._node = check, node

    async def once(self, stage: Stage) -> CheckState:
        if (node := self._node) is None:
            return await stage()
        from langgraph.func import task

        io, meter = self._check.io, self._check.calls.meter
        ran_now: list[CheckState] = []

        async def run() -> str:
            ran_now.append(await stage())
            return _pack(_Saved(ran_now[0], meter.spends, node.crowded))

        job: Any = task(name="uncertainty_check")(io.native(run))()
        packed = await io.result(job)
        if ran_now:
            return ran_now[0]
        if (saved := _unpack(packed)).crowded or node.crowded:
            # It may be another check's stage.
            node.crowded = True
            return await stage()
        meter.spends[:] = saved.spends
        return saved.state


@contextmanager
def checkpoint_for(check: Check, wanted: bool) -> Iterator[Checkpoint]:
    if not wanted or (key := _node_key(check.config)) is None:
        yield Checkpoint(check, None)
        return
    with _lock:
        node = _running.setdefault(key, _Node())
        node.checks += 1
        node.crowded |= node.checks > 1
    try:
        yield Checkpoint(check, node)
    finally:
        with _lock:
            node.checks -= 1
            if not node.checks:
                del _running[key]


def require_resumable(config: RunnableConfig) -> None:
    if (key := _node_key(config)) is None:
        raise RuntimeError("a review needs a LangGraph graph or agent that has a checkpointer")
    if _running[key].crowded:
        raise RuntimeError("checks that run side by side in one node cannot be reviewed; use Send")


def _node_key(config: RunnableConfig) -> tuple[Any, ...] | None:
    given = config.get("configurable", {})
    if not given.get(CHECKPOINTER_KEY):
        return None
    return given.get("thread_id"), given.get("checkpoint_ns")


@cache
def _codecs() -> tuple[TypeAdapter[_Saved], Any]:
    from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

    return TypeAdapter(_Saved), JsonPlusSerializer()


def _pack(saved: _Saved) -> str:
    """Opaque, because a task's result shows in the graph's stream of updates."""
    adapter, serializer = _codecs()
    _, data = serializer.dumps_typed(adapter.dump_python(saved, warnings=False))
    return base64.b64encode(zlib.compress(data)).decode()


def _unpack(packed: str) -> _Saved:
    adapter, serializer = _codecs()
    data = zlib.decompress(base64.b64decode(packed))
    return adapter.validate_python(serializer.loads_typed(("msgpack", data)))
