"""Deliver the doubtful draft, marked."""

from __future__ import annotations

from uncertainty_guard.check.check import Check
from uncertainty_guard.check.request import Request
from uncertainty_guard.routes.base import CheckState, Route, RouteResult


class Flag(Route):
    """Deliver the first draft, with the action "flag" in its verdict. It takes no arguments.

    A disputed tool call is delivered too, and will run. The exception is a call of a tool in
    `tool_thresholds` that has no score.

    Example:
        ```python
        guard = UncertaintyGuard(model, context=True, on_uncertain=Flag())
        is_doubted = Verdict.of(guard.invoke("How long?")).action == "flag"
        ```
    """

    name = "flag"
    may_overrule = True

    async def attempt(self, check: Check, request: Request, state: CheckState) -> RouteResult:
        return RouteResult(state.draft)
