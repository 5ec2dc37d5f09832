"""Calls the user's own scoring functions on a draft."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from uncertainty_guard.check.check import Check
from uncertainty_guard.check.request import Request
from uncertainty_guard.core.errors import is_interrupt
from uncertainty_guard.core.secrets import describe_error
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.routes.base import CheckState
from uncertainty_guard.routes.custom import Case

Signals = Mapping[str, Callable[[Case], Any]]


async def with_signals(
    signals: Signals, check: Check, request: Request, state: CheckState
) -> CheckState:
    """A function that fails or gives None leaves its signal out, and the check goes on."""
    case = Case(request.messages, request.question, state.draft, state.verdict, state.evidence)
    values, reasons = {}, list(state.verdict.reasons)
    for name, function in signals.items():
        try:
            if (value := await check.io.call(function, case, check.config, name)) is not None:
                values[name] = _as_number(value)
        except Exception as error:
            if is_interrupt(error):
                raise
            reasons.append(Reason("signal_failed", f"{name} failed: {describe_error(error)}", name))
    verdict = replace(state.verdict, signals=values, reasons=tuple(reasons))
    return replace(state, verdict=verdict, evidence=replace(state.evidence, signals=values))


def _as_number(value: Any) -> float:
    if not isinstance(value, Real | np.bool_) or not math.isfinite(value):
        raise TypeError("a signal must be a finite number, a bool or None")
    return float(value)
