"""Calls the user's own scoring functions on a draft."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from uncertainty_guard.check.check import Check, ScoredReply
from uncertainty_guard.check.request import Request
from uncertainty_guard.core.errors import is_interrupt
from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.core.secrets import describe_error
from uncertainty_guard.core.verdict import Reason, without_quotes
from uncertainty_guard.judging.case import Case

Signals = Mapping[str, Callable[[Case], Any]]

_FAILED = "signal_failed"


async def with_signals(
    signals: Signals, request: Request, check: Check, scored: ScoredReply
) -> Evidence:
    """A function that fails or gives None leaves its signal out, and the check goes on."""
    verdict, evidence = without_quotes(scored.verdict), scored.evidence
    case = Case(request.messages, request.question, scored.message, verdict, evidence)
    values, notes = {}, [note for note in evidence.notes if note.code != _FAILED]
    for name, function in signals.items():
        try:
            if (value := await check.io.call(function, case, check.config, name)) is not None:
                values[name] = _as_number(value)
        except Exception as error:
            if is_interrupt(error):
                raise
            notes.append(Reason(_FAILED, f"{name} failed: {describe_error(error)}", name))
    return replace(evidence, signals=values, notes=tuple(notes))


def _as_number(value: Any) -> float:
    if not isinstance(value, Real | np.bool_) or not math.isfinite(value):
        raise TypeError("a signal must be a finite number, a bool or None")
    return float(value)
