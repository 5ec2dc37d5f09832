"""Tries the routes in turn, until one gives a reply that may be delivered."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage

from uncertainty_guard.check.check import Check, ScoredReply
from uncertainty_guard.check.replies import read_answer
from uncertainty_guard.check.request import Request
from uncertainty_guard.core.errors import SettingsError, is_interrupt
from uncertainty_guard.core.record import Attempt
from uncertainty_guard.core.secrets import describe_error
from uncertainty_guard.core.verdict import Reason, Step
from uncertainty_guard.routes.abstain import Abstain
from uncertainty_guard.routes.base import CheckState, Route
from uncertainty_guard.routes.checkpoint import Checkpoint
from uncertainty_guard.routes.custom import Custom
from uncertainty_guard.routes.tool_gate import UNSCORED_CALL, ToolGate

Ladder = tuple[Route, ...]

_DOES_NOT_FIT = Reason("invalid", "The reply is not in the form that the caller reads.")


def as_ladder(setting: Any, name: str) -> Ladder:
    """Every ladder ends in an abstention."""
    given = setting if isinstance(setting, list | tuple) else [] if setting is None else [setting]
    return (*(_as_route(route, name) for route in given), Abstain())


def _as_route(route: Any, name: str) -> Route:
    if isinstance(route, Route):
        return route
    if isinstance(route, type):
        raise SettingsError(f"{name} takes routes, not classes. Write {route.__name__}(...).")
    if not callable(route):
        raise SettingsError(
            f"{name} cannot hold a {type(route).__name__}. Use Abstain(), Escalate(model), "
            "Retrieve(retriever), Revise(model), Trim(), Clarify(), Flag(), HumanReview() or a "
            "function."
        )
    return Custom(route)


async def climb(
    ladder: Sequence[Route],
    check: Check,
    request: Request,
    state: CheckState,
    checkpoint: Checkpoint,
    gate: ToolGate,
) -> CheckState:
    for route in ladder:
        if state.reply is not None:
            break
        step = partial(_try, route, check, request, state, gate)
        state = await (step() if route.may_pause else checkpoint.once(step))
    return state


async def _try(
    route: Route, check: Check, request: Request, state: CheckState, gate: ToolGate
) -> CheckState:
    try:
        # After `Retrieve`, later routes ask with its documents.
        asked = request.with_documents(state.prompt, state.documents)
        result = await route.attempt(check, asked, state)
    except Exception as error:
        if is_interrupt(error):
            raise
        cause = describe_error(error, [*route.secrets, *check.sampler.model.secrets])
        failed = Reason("route_failed", f"{route.name} failed: {cause}")
        return _after(state, Step(route.name, "failed", reasons=(failed,)))
    scored = result.reply if isinstance(result.reply, ScoredReply) else None
    if result.prompt is not None:
        in_hand = scored.evidence if scored else None
        state = replace(
            state, prompt=result.prompt, documents=result.documents, evidence_in_hand=in_hand
        )
    step = Step(route.name, "delivered", reasons=result.reasons, sources=result.sources)
    reply = result.reply.message if isinstance(result.reply, ScoredReply) else result.reply
    if scored:
        state, step = _with_score(state, step, scored)
    if reply is None or step.outcome == "uncertain":
        return _after(state, step if scored else replace(step, outcome="passed"))
    if not result.withholds and not _fits(reply, request, state):
        return _after(state, replace(step, outcome="failed", reasons=(_DOES_NOT_FIT,)))
    has_score = route.may_overrule and state.verdict.score is not None
    scored_calls = state.evidence.draft.calls if has_score else ()
    if not (scored or result.is_approved or gate.lets_through(reply, scored_calls)):
        return _after(state, replace(step, outcome="failed", reasons=(UNSCORED_CALL,)))
    claims = result.claims or state.claims
    return _after(replace(state, withheld=result.withholds, claims=claims), step, reply)


def _with_score(state: CheckState, step: Step, scored: ScoredReply) -> tuple[CheckState, Step]:
    verdict = scored.verdict
    step = replace(
        step,
        outcome="delivered" if verdict.confident else "uncertain",
        checked=True,
        status=verdict.status,
        score=verdict.score,
        method=verdict.method,
        threshold=verdict.threshold,
        reasons=verdict.reasons,
    )
    attempt = Attempt(len(state.verdict.steps), scored.evidence)
    return replace(state, attempts=(*state.attempts, attempt)), step


def _after(state: CheckState, step: Step, reply: AIMessage | None = None) -> CheckState:
    action = "abstain" if reply is None or state.withheld else step.route
    verdict = replace(state.verdict, action=action, steps=(*state.verdict.steps, step))
    return replace(state, verdict=verdict, reply=reply)


def _fits(reply: AIMessage, request: Request, state: CheckState) -> bool:
    if not request.replaceable and reply is not state.draft:
        return False
    if not request.portable.forbids_prose:
        return True
    answer = read_answer(reply, request.portable)[0]
    return answer.flaw is None and bool(answer.calls)
