"""One check from prompt to reply: gather, score, route, record."""

from __future__ import annotations

import random
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

from langchain_core.messages import AIMessage, AnyMessage

from uncertainty_guard.check.check import Check
from uncertainty_guard.check.replies import draft_alone, read_answer
from uncertainty_guard.check.request import ContextSetting, Request, context_for
from uncertainty_guard.check.sampler import Drafting, OnChunk, Sampler, in_hand
from uncertainty_guard.core.errors import AbstentionError
from uncertainty_guard.core.record import Record, ScoringSetup, prompt_hash
from uncertainty_guard.core.verdict import METADATA_KEY, Reason, without_quotes
from uncertainty_guard.models.client import CallContext
from uncertainty_guard.models.cost import CostMeter, price_list
from uncertainty_guard.models.resilience import Limiter
from uncertainty_guard.models.runtime import Runtime
from uncertainty_guard.routes.base import CheckState
from uncertainty_guard.routes.checkpoint import checkpoint_for
from uncertainty_guard.routes.ladder import Ladder, climb
from uncertainty_guard.scoring.best_sample import Choice
from uncertainty_guard.scoring.policy import Policy
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.tracing.callbacks import TraceContext

# Its own generator, so that an application's seed neither moves it nor is moved by it.
_dice = random.SystemRandom()
_NOT_SAMPLED = Reason("not_sampled", "check_rate left this call out.")
_OVER_BUDGET = Reason("budget_spent", "The run's budget of extra calls is spent.")


@dataclass(frozen=True)
class CallPolicy:
    """What a policy asks of one call, beyond the guard's own settings."""

    exempts: Callable[[AIMessage], Reason | None] | None = None
    """Says why a draft needs no check. With it, the extra answers wait for the draft."""
    tool_thresholds: Mapping[str, float] = field(default_factory=dict)
    budget: int | None = None
    deliver_over_budget: bool = False
    obstacle: Reason | None = None
    """Why the draft cannot be checked at all."""


@dataclass(frozen=True)
class Engine:
    sampler: Sampler
    scorer: Scorer
    settings: ScoringSetup
    on_uncertain: Ladder
    on_unscored: Ladder
    limiter: Limiter
    policy: Policy | None = None
    check_rate: float = 1.0
    context: ContextSetting = None
    _loaded: threading.Event = field(default_factory=threading.Event)
    _call_limiters: dict[int, Limiter] = field(default_factory=dict)

    def load(self, in_every_language: bool = False) -> None:
        self.scorer.load(in_every_language)
        for source in self.sampler.clients.values():
            source.load()
        for route in (*self.on_uncertain, *self.on_unscored):
            route.load()
        price_list()
        if self.sampler.adaptive:
            import scipy.special  # noqa: F401
        self._loaded.set()

    async def check(
        self,
        io: Runtime,
        run: TraceContext,
        request: Request,
        call_policy: CallPolicy,
        made_elsewhere: Drafting | None = None,
        on_chunk: OnChunk | None = None,
    ) -> AIMessage:
        """The reply to deliver, with its verdict. A chain or a proxy makes the draft itself."""
        if not self._loaded.is_set():
            await io.offload(self.load)
        if not call_policy.obstacle:
            request = replace(request, context=context_for(self.context, request.messages))
        check = self._check(io, run, request, call_policy)
        drafting: Drafting = partial(check.draft, request, on_chunk)
        if made_elsewhere:
            drafting = partial(check.calls.meter.count, self.sampler.model.name, made_elsewhere)
        may_pause = any(route.may_pause for route in (*self.on_uncertain, *self.on_unscored))
        with run.observed(), checkpoint_for(check, may_pause) as checkpoint:
            first = partial(self._first_draft, check, request, call_policy, drafting)
            state = await checkpoint.once(first)
            if state.reply is None:
                ladder = self.on_unscored if state.verdict.score is None else self.on_uncertain
                state = await climb(ladder, check, request, state, checkpoint)
            record = self._record(run, request, state, check.calls.meter)
            await run.report(io, record)
        verdict = without_quotes(record.verdict)
        if state.withheld and request.portable.forbids_prose:
            raise AbstentionError(verdict)
        reply = cast(AIMessage, state.reply)
        metadata = {**reply.response_metadata, METADATA_KEY: verdict.to_dict()}
        return reply.model_copy(update={"response_metadata": metadata})

    def _check(
        self, io: Runtime, run: TraceContext, request: Request, call_policy: CallPolicy
    ) -> Check:
        limiters = [self.limiter]
        if limit := run.config.get("max_concurrency"):
            limiters.insert(0, self._call_limiters.setdefault(limit, Limiter(limit)))
        sampler, scorer = self.sampler, self.scorer
        if request.portable.forbids_prose and scorer.method == "auto" and not scorer.also_score:
            # `auto` reads no logprobs from a call or an object.
            sampler = replace(sampler, draft_options={})
        if call_policy.tool_thresholds:
            # They are on the scale of whole answers, which stays unless claims were asked for.
            by_claims = scorer.by_claims and (self.context is not None or bool(scorer.thresholds))
            scorer = replace(
                scorer, tool_thresholds=call_policy.tool_thresholds, by_claims=by_claims
            )
        calls = CallContext(io, run.inner_config(), CostMeter(call_policy.budget), limiters)
        return Check(
            calls, sampler, scorer, cast(Choice, self.settings.answer), self.settings.stops_at
        )

    async def _first_draft(
        self, check: Check, request: Request, call_policy: CallPolicy, drafting: Drafting
    ) -> CheckState:
        affordable = check.can_afford(0, with_evidence=True)
        is_left_out = _dice.random() >= self.check_rate
        if is_left_out or call_policy.exempts or call_policy.obstacle or not affordable:
            drafting = in_hand(draft := await drafting())
            is_dangerous = any(
                call["name"] in call_policy.tool_thresholds for call in draft.tool_calls
            )
            if is_left_out and not is_dangerous:
                return _unchecked(check, request, draft, _NOT_SAMPLED, deliver=True)
            if exemption := call_policy.exempts and call_policy.exempts(draft):
                return _unchecked(check, request, draft, exemption, deliver=True)
            if call_policy.obstacle:
                state = _unchecked(check, request, draft, call_policy.obstacle, deliver=False)
                return replace(state, verdict=replace(state.verdict, status="unscored"))
            if not affordable:
                deliver = call_policy.deliver_over_budget and not is_dangerous
                return _unchecked(check, request, draft, _OVER_BUDGET, deliver)
        scored = await check.score_new(request, drafting)
        prompt = cast(list[AnyMessage], list(request.messages))
        reply = scored.message if scored.verdict.confident else None
        evidence, verdict = scored.evidence, without_quotes(scored.verdict)
        claims = scored.verdict.claims
        return CheckState(
            scored.message, evidence, verdict, prompt, evidence, reply=reply, claims=claims
        )

    def _record(
        self, run: TraceContext, request: Request, state: CheckState, meter: CostMeter
    ) -> Record:
        verdict = replace(state.verdict, cost=meter.cost(), claims=state.claims)
        if self.policy and verdict.score is not None:
            chance = self.policy.error_probability(verdict.score)
            verdict = replace(verdict, error_probability=chance)
        reply, delivered = cast(AIMessage, state.reply), state.evidence.draft
        if reply is not state.draft:
            delivered = read_answer(reply, request.portable)[0]
        return Record(
            run_id=str(run.id) if run.id else None,
            settings=self.settings,
            prompt_hash=prompt_hash(state.evidence),
            evidence=state.evidence,
            attempts=state.attempts,
            reply=replace(delivered, logprobs=None, entropies=None, tokens=None, top_k=None),
            verdict=verdict,
        )


def _unchecked(
    check: Check, request: Request, draft: AIMessage, reason: Reason, deliver: bool
) -> CheckState:
    evidence = draft_alone(request, draft)
    verdict = check.skipped(reason)
    verdict = replace(verdict, action="accept" if deliver else "abstain")
    prompt = cast(list[AnyMessage], list(request.messages))
    return CheckState(draft, evidence, verdict, prompt, None, reply=draft if deliver else None)
