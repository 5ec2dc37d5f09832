"""Ask a stronger model."""

from __future__ import annotations

from typing import Any

from uncertainty_guard.check.check import Check
from uncertainty_guard.check.request import Request
from uncertainty_guard.core.verdict import METADATA_KEY, Reason
from uncertainty_guard.models.portable import without_signed_thinking
from uncertainty_guard.routes.asking import AskingRoute, evidence_for, reusable_evidence
from uncertainty_guard.routes.base import CheckState, RouteResult


class Escalate(AskingRoute):
    """Put the prompt to a stronger model. If its reply is in doubt too, the next route is tried.

    Args:
        model: A chat model, a litellm name or a dict of litellm params.
        check: Whether to check its reply. The answers that were gathered already are used again.

    Example:
        ```python
        UncertaintyGuard(model, on_uncertain=[Escalate("openai/gpt-4o"), Abstain()])
        ```
    """

    name = "escalate"

    def __init__(self, model: Any, *, check: bool = True) -> None:
        super().__init__(model)
        self.check = check

    def __repr__(self) -> str:
        return f"Escalate({self._client.name!r}, check={self.check})"

    async def attempt(self, check: Check, request: Request, state: CheckState) -> RouteResult:
        of_the_others = state.evidence.obstacle if self.check else None
        if obstacle := request.obstacle(has_peers=True) or of_the_others:
            return RouteResult(None, (obstacle,))
        known = reusable_evidence(state)
        must_gather = self.check and known is None
        check.require_budget(1, request if must_gather else None)
        reply = await check.ask(self._client, request, "escalation", to_score=self.check)
        if reply.response_metadata.get(METADATA_KEY, {}).get("action") == "abstain":
            return RouteResult(
                None, (Reason("refusal", "That guard abstained too.", self._client.name),)
            )
        if state.documents or any(message.type == "ai" for message in request.messages):
            # It answered a rewritten history, and the next turn will send the real one.
            reply = without_signed_thinking(reply)
        if not self.check:
            return RouteResult(reply)
        evidence = await evidence_for(reply, check, request, known)
        return RouteResult(await check.score_against(request, reply, evidence))
