"""Says who judges, for each set-up."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.runnables import Runnable

from uncertainty_guard.core.evidence import READER
from uncertainty_guard.guard.settings import GuardSettings
from uncertainty_guard.judging.judges import FunctionJudge, Judge, ModelJudge
from uncertainty_guard.judging.panel import Panel
from uncertainty_guard.models.client import ModelClient
from uncertainty_guard.models.resilience import CircuitBreaker


def is_auto(judge: Any) -> bool:
    return isinstance(judge, str) and judge == "auto"


def is_function(setting: Any) -> bool:
    return callable(setting) and not isinstance(setting, Runnable | type)


def panel_for(
    given: GuardSettings,
    model: ModelClient | None,
    peers: Mapping[str, ModelClient],
    client_for: Callable[[Any], ModelClient],
) -> Panel | None:
    """`model` is None where the guarded model is not to be asked again."""
    if is_function(given.judge):
        return Panel([FunctionJudge(given.judge)], given.timeout, is_chosen=True)
    if is_auto(given.judge):
        clients = dict(peers) or ({model.name: model} if model else {})
    elif given.judge is None:
        clients = {}
    else:
        clients = {(chosen := client_for(given.judge)).name: chosen}
    judges: list[Judge] = [ModelJudge(name, client) for name, client in clients.items()]
    breakers = {name: CircuitBreaker(given.peer_rest) for name in clients}
    return Panel(judges, given.timeout, not is_auto(given.judge), breakers) if judges else None


def reading_function(given: GuardSettings) -> Panel | None:
    if not is_function(given.reader):
        return None
    return Panel([FunctionJudge(given.reader, READER)], given.timeout, is_chosen=True)
