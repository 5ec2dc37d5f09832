"""Tries the routes in turn, until one gives a reply that may be delivered."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage

from uncertainty_guard.check.check import Judge, Judged
from uncertainty_guard.check.replies import read_answer
from uncertainty_guard.check.request import Request
from uncertainty_guard.core.errors import SettingsError, is_interrupt
from uncertainty_guard.core.record import Attempt
from uncertainty_guard.core.secrets import describe_error
from uncertainty_guard.core.verdict import Reason, Step
from uncertainty_guard.routes.abstain import Abstain
from uncertainty_guard.routes.base import Progress, Route
from uncertainty_guard.routes.checkpoint import Memory
from uncertainty_guard.routes.custom import Custom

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
            "Retrieve(retriever), Flag(), HumanReview() or a function."
        )
    return Custom(route)


async def climb(
    ladder: Sequence[Route], judge: Judge, request: Request, progress: Progress, memory: Memory
) -> Progress:
    for route in ladder:
        if progress.reply is not None:
            break
        step = partial(_try, route, judge, request, progress)
        progress = await (step() if route.may_pause else memory.once(step))
    return progress


async def _try(route: Route, judge: Judge, request: Request, progress: Progress) -> Progress:
    try:
        offer = await route._offer(judge, request, progress)
    except Exception as error:
        if is_interrupt(error):
            raise
        cause = describe_error(error, [*route.secrets, *judge.gatherer.model.secrets])
        failed = Reason("route_failed", f"{route.name} failed: {cause}")
        return _after(progress, Step(route.name, "failed", reasons=(failed,)))
    judged = offer.reply if isinstance(offer.reply, Judged) else None
    if offer.prompt is not None:
        in_hand = judged.evidence if judged else None
        progress = replace(
            progress, prompt=offer.prompt, documents=offer.documents, evidence_in_hand=in_hand
        )
    step = Step(route.name, "delivered", reasons=offer.reasons, sources=offer.sources)
    reply = offer.reply.message if isinstance(offer.reply, Judged) else offer.reply
    if judged:
        progress, step = _with_judgement(progress, step, judged)
    if reply is None or step.outcome == "uncertain":
        return _after(progress, step if judged else replace(step, outcome="passed"))
    if not offer.withholds and not _fits(reply, request, progress):
        return _after(progress, replace(step, outcome="failed", reasons=(_DOES_NOT_FIT,)))
    return _after(replace(progress, withheld=offer.withholds), step, reply)


def _with_judgement(progress: Progress, step: Step, judged: Judged) -> tuple[Progress, Step]:
    verdict = judged.verdict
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
    attempt = Attempt(len(progress.verdict.steps), judged.evidence)
    return replace(progress, attempts=(*progress.attempts, attempt)), step


def _after(progress: Progress, step: Step, reply: AIMessage | None = None) -> Progress:
    action = "abstain" if reply is None or progress.withheld else step.route
    verdict = replace(progress.verdict, action=action, steps=(*progress.verdict.steps, step))
    return replace(progress, verdict=verdict, reply=reply)


def _fits(reply: AIMessage, request: Request, progress: Progress) -> bool:
    if not request.replaceable and reply is not progress.draft:
        return False
    if not request.portable.forbids_prose:
        return True
    answer = read_answer(reply, request.portable)[0]
    return answer.flaw is None and bool(answer.calls)
