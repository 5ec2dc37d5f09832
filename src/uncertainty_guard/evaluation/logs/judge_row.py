"""Has language models rule on a recorded draft, as a live guard would have them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage

from uncertainty_guard.check.check import is_readable
from uncertainty_guard.core.evidence import READER, Evidence
from uncertainty_guard.core.verdict import Verdict
from uncertainty_guard.judging.case import Case
from uncertainty_guard.judging.judges import ModelJudge
from uncertainty_guard.judging.panel import Panel, without_rulings
from uncertainty_guard.models.client import CallContext, ModelClient
from uncertainty_guard.models.cost import CostMeter
from uncertainty_guard.models.runtime import BLOCKING, block_on


def panel_of(models: Sequence[Any], timeout: float) -> Panel:
    clients = {client.name: client for client in map(ModelClient, models)}
    panel = Panel([ModelJudge(name, client) for name, client in clients.items()], timeout, True)
    panel.load()
    return panel


def judged(panel: Panel, evidence: Evidence, verdict: Verdict) -> Evidence:
    """Rulings that these very judges have given are kept, so only what is missing is asked for."""
    names = {"", READER, *(one.name for one in panel.judges)}
    evidence = without_rulings(evidence, tuple(r for r in evidence.rulings if r.judge in names))
    if not is_readable(evidence):
        return evidence
    case = Case((), evidence.question, AIMessage(evidence.draft.text), verdict, evidence)
    return block_on(panel.ruled(CallContext(BLOCKING, {}, CostMeter(None)), case))
