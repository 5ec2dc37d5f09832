"""Ask a person, through a LangGraph interrupt."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any, Literal

from langchain_core.messages import AIMessage
from pydantic import BaseModel, ConfigDict, ValidationError

from uncertainty_guard.check.check import Check
from uncertainty_guard.check.replies import read_answer
from uncertainty_guard.check.request import Request
from uncertainty_guard.core.errors import missing_extra
from uncertainty_guard.core.evidence import MODEL, ToolCall
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.routes.abstain import ABSTENTION, Abstain, abstention_text, in_place_of
from uncertainty_guard.routes.base import CheckState, Route, RouteResult
from uncertainty_guard.routes.checkpoint import require_resumable
from uncertainty_guard.routes.custom import written_like
from uncertainty_guard.scoring.explain import shown
from uncertainty_guard.scoring.screen import flaw_of

_HOW_TO_DECIDE = (
    'Resume with "approve", "reject", or {"type": "edit"} with "text" or '
    '"calls": [{"name": ..., "args": {...}}].'
)


class _Decision(BaseModel):
    model_config = ConfigDict(extra="forbid")

    type: Literal["approve", "edit", "reject"]
    text: str = ""
    calls: list[ToolCall] = []


class HumanReview(Route):
    """Pause a LangGraph graph until a person approves, edits or rejects the first draft.

    The graph needs a checkpointer. Resume it with "approve", "reject" or
    `{"type": "edit", "text": "..."}`.

    Args:
        message: The reply after a rejection. No later route is tried.

    Example:
        ```python
        guard = UncertaintyGuard(model, context=True, on_uncertain=HumanReview())
        agent = create_agent(guard, checkpointer=InMemorySaver())
        ```
    """

    name = "review"
    may_pause = True

    def __init__(self, message: str = ABSTENTION) -> None:
        if find_spec("langgraph") is None:
            raise missing_extra("HumanReview", "agents")
        self._rejection = Abstain(message)

    async def attempt(self, check: Check, request: Request, state: CheckState) -> RouteResult:
        from langgraph.types import interrupt

        require_resumable(check.config)
        card, error = _card(state), None
        while True:
            given = interrupt({**card, "error": error})
            try:
                return self._decided(_read(given), request, state)
            except ValueError as problem:
                # A decision that cannot be used approves nothing, and the draft stays on hold.
                error = str(problem)

    def _decided(self, decision: _Decision, request: Request, state: CheckState) -> RouteResult:
        if decision.type == "reject":
            reply = in_place_of(
                state.draft, AIMessage(abstention_text(self._rejection, request.messages))
            )
            return RouteResult(
                reply, (Reason("rejected", "The reviewer rejected it."),), withholds=True
            )
        if decision.type == "approve":
            return RouteResult(
                state.draft, (Reason("approved", "The reviewer approved it."),), is_approved=True
            )
        calls = [{"name": call.name, "args": call.args} for call in decision.calls]
        reply = written_like(state.draft, request, decision.text, calls)
        answer = read_answer(reply, request.portable)[0]
        if flaw_of(answer, request.question) in ("empty", "invalid", "too_large"):
            raise ValueError("The edit is empty, or does not fit the tools or the schema.")
        if request.portable.forbids_prose and not answer.calls:
            raise ValueError('This reply must be a call. Give the edit under "calls".')
        return RouteResult(reply, (Reason("edited", "The reviewer edited it."),), is_approved=True)


def _read(given: Any) -> _Decision:
    try:
        decision = _Decision.model_validate({"type": given} if isinstance(given, str) else given)
    except ValidationError:
        raise ValueError(_HOW_TO_DECIDE) from None
    if decision.type != "edit" and (decision.text or decision.calls):
        raise ValueError('Only {"type": "edit"} takes "text" or "calls".')
    return decision


def _card(state: CheckState) -> dict[str, Any]:
    evidence, steps = state.evidence, state.verdict.steps
    others = {MODEL: evidence.samples, **evidence.peers}
    competing = [(source, answer) for source, answers in others.items() for answer in answers]
    competing += [(steps[tried.step].route, tried.evidence.draft) for tried in state.attempts]
    return {
        "type": "uncertainty_review",
        "question": evidence.question,
        "draft": shown(evidence.draft),
        "answers": [{"source": source, **shown(answer)} for source, answer in competing],
        "verdict": state.verdict.to_dict(),
        "instructions": _HOW_TO_DECIDE,
    }
