"""One check from prompt to reply: gather, score, route, record."""

from __future__ import annotations

import random
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage

from uncertainty_guard.check.check import Check
from uncertainty_guard.check.read_ahead import ReadAhead, is_worth_reading_ahead
from uncertainty_guard.check.release import Releaser
from uncertainty_guard.check.replies import draft_alone, read_answer
from uncertainty_guard.check.request import ContextSetting, Request, with_context
from uncertainty_guard.check.sampler import Drafting, OnChunk, Sampler, in_hand
from uncertainty_guard.check.scoring_queue import OVERLOADED
from uncertainty_guard.core.evidence import declares
from uncertainty_guard.core.record import Record, ScoringSetup, prompt_hash
from uncertainty_guard.core.verdict import METADATA_KEY, Reason, without_quotes
from uncertainty_guard.guard.signals import Signals, with_signals
from uncertainty_guard.judging.panel import Panel
from uncertainty_guard.models.client import CallContext
from uncertainty_guard.models.cost import CostMeter
from uncertainty_guard.models.prices import price_list
from uncertainty_guard.models.reply import ANSWERED_BY
from uncertainty_guard.models.resilience import Limiter
from uncertainty_guard.models.runtime import Runtime
from uncertainty_guard.routes.abstain import abstention_error
from uncertainty_guard.routes.after_shown import after_shown
from uncertainty_guard.routes.base import CheckState
from uncertainty_guard.routes.checkpoint import checkpoint_for
from uncertainty_guard.routes.ladder import Ladder, climb
from uncertainty_guard.routes.tool_gate import ToolGate
from uncertainty_guard.scoring.best_sample import Choice
from uncertainty_guard.scoring.policy import Policy
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.tracing.callbacks import TraceContext

# Its own generator, so that an application's seed neither moves it nor is moved by it.
_dice = random.SystemRandom()
_NOT_SAMPLED = Reason("not_sampled", "check_rate left this call out.")
_NOT_WANTED = Reason("check_if", "check_if left this call out.")
_OVER_BUDGET = Reason("budget_spent", "The run's budget of extra calls is spent.")


@dataclass(frozen=True)
class CallPolicy:
    """What a policy asks of one call, beyond the guard's own settings."""

    exempts: Callable[[AIMessage], Reason | None] | None = None
    """Says why a draft needs no check. With it, the extra answers wait for the draft."""
    gate: ToolGate = field(default_factory=ToolGate)
    budget: int | None = None
    deliver_over_budget: bool = False
    obstacle: Reason | None = None
    """Why the draft cannot be checked at all."""
    on_delivery: Callable[[AIMessage], None] | None = None
    """Is shown the reply before anything else can change it."""
    counts_draft: bool = True
    """Whether a draft that was made elsewhere is a call of this check's."""
    outputs: tuple[str, ...] = ()
    """The tools through which an agent gives its final object."""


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
    check_if: Callable[[Sequence[BaseMessage]], Any] | None = None
    panel: Panel | None = None
    reading_function: Panel | None = None
    signals: Signals = field(default_factory=dict)
    max_queue_seconds: float | None = None
    max_scoring_seconds: float | None = None
    _loaded: threading.Event = field(default_factory=threading.Event)
    _call_limiters: dict[int, Limiter] = field(default_factory=dict)

    def warm_up(self, english_only: bool = False) -> None:
        self.scorer.warm_up(english_only)
        self.load()

    def load(self) -> None:
        if self.sampler.order and not (self.context and self.sampler.only_for_calls):
            # Any other model loads when a check first calls for it.
            self.scorer.similarity.load()
        for client in self.sampler.clients.values():
            client.load()
        for route in (*self.on_uncertain, *self.on_unscored):
            route.load()
        if self.panel:
            self.panel.load()
        price_list()
        if self.sampler.adaptive:
            import scipy.special  # noqa: F401
        self._loaded.set()

    async def ready(self, io: Runtime) -> None:
        if not self._loaded.is_set():
            await io.offload(self.load)

    async def check(
        self,
        io: Runtime,
        trace: TraceContext,
        request: Request,
        call_policy: CallPolicy,
        made_elsewhere: Drafting | None = None,
        on_chunk: OnChunk | None = None,
        releaser: Releaser | None = None,
    ) -> AIMessage:
        """The reply to deliver, with its verdict. A chain or a proxy makes the draft itself."""
        await self.ready(io)
        if callable(self.context) and not call_policy.obstacle:
            request = await io.offload(with_context, self.context, request)
        elif not call_policy.obstacle:
            request = with_context(self.context, request)
        read_only = call_policy.gate.unguarded(self.settings.read_only_tools)
        request = replace(request, read_only_tools=read_only)
        if self.policy and (self.policy.fitted or self.policy.trims):
            # Its decision needs the whole draft, and an early sentence would be outside its test.
            releaser = None
        request = replace(request, outputs=call_policy.outputs)
        if not all(isinstance(message.content, str) for message in request.messages):
            # A block may hold a PDF, which is slow to read.
            await io.offload(lambda: request.transcript)
        check = self._new_check(io, trace, request, call_policy, is_released=bool(releaser))
        is_local = self.scorer.reads_claims and not check.judges_first(declares(request.context))
        if is_local and not (releaser or self.reading_function) and is_worth_reading_ahead(request):
            check = replace(check, read_ahead=(read_ahead := ReadAhead()))
            if on_chunk or self._may_stream_unseen(request):
                on_chunk = read_ahead.listening(on_chunk)
        drafting: Drafting = made_elsewhere or partial(check.draft, request, on_chunk)
        if made_elsewhere and call_policy.counts_draft:
            drafting = partial(check.calls.meter.count, self.sampler.model.name, made_elsewhere)
        may_pause = any(route.may_pause for route in (*self.on_uncertain, *self.on_unscored))
        with trace.observed(), checkpoint_for(check, may_pause) as checkpoint:
            first = partial(self._first_draft, check, request, call_policy, drafting, releaser)
            state = await checkpoint.once(first)
            if state.reply is None:
                ladder = self.on_unscored if state.verdict.score is None else self.on_uncertain
                state = await climb(ladder, check, request, state, checkpoint, call_policy.gate)
            if state.shown:
                state = after_shown(state)
            record = self._record(trace, request, state, check.calls.meter)
            await trace.report(io, record)
        verdict = without_quotes(record.verdict)
        if state.withheld and request.portable.forbids_prose:
            raise abstention_error(verdict, trace.config)
        reply = cast(AIMessage, state.reply)
        if call_policy.on_delivery:
            call_policy.on_delivery(reply)
        metadata = {**reply.response_metadata, METADATA_KEY: verdict.to_dict()}
        metadata.pop(ANSWERED_BY, None)
        return reply.model_copy(update={"response_metadata": metadata})

    def _may_stream_unseen(self, request: Request) -> bool:
        """Only where the bare model would stream too, and no other answer is on its way."""
        would_stream = request.is_streamed or self.sampler.model.always_streams
        is_context_first = self.sampler.is_context_first(request) or not self.sampler.asked_at_once(
            request
        )
        return would_stream and is_context_first and not request.portable.forbids_prose

    def _new_check(
        self,
        io: Runtime,
        trace: TraceContext,
        request: Request,
        call_policy: CallPolicy,
        is_released: bool,
    ) -> Check:
        limiters = [self.limiter]
        if limit := trace.config.get("max_concurrency"):
            limiters.insert(0, self._call_limiters.setdefault(limit, Limiter(limit)))
        sampler, scorer = self.sampler, self.scorer
        if self.policy:
            scorer = self.policy.deciding(scorer, trace.tags, trace.metadata, sampler.model.name)
        is_ruled = declares(request.context) and bool(sampler.only_for_calls)
        reads_no_tokens = request.portable.forbids_prose or is_ruled
        if reads_no_tokens and scorer.method == "auto" and not scorer.other_methods:
            # `auto` reads no logprobs from a call, an object or a draft that a judge rules on.
            sampler = replace(sampler, draft_options={})
        if is_released and declares(request.context) and sampler.adaptive == "waves":
            # No sentence could be final before the witnesses that waves hold back have spoken.
            sampler = replace(sampler, adaptive=None)
        scorer = replace(scorer, tool_thresholds=call_policy.gate.thresholds)
        calls = CallContext(
            io,
            trace.inner_config(),
            CostMeter(call_policy.budget),
            limiters,
        )
        answer = cast(Choice, self.settings.answer)
        return Check(
            calls,
            sampler,
            scorer,
            answer,
            self.settings.stops_at,
            self.panel,
            self.reading_function,
            partial(with_signals, self.signals, request) if self.signals else None,
            self.max_queue_seconds,
            self.max_scoring_seconds,
        )

    async def _first_draft(
        self,
        check: Check,
        request: Request,
        call_policy: CallPolicy,
        drafting: Drafting,
        releaser: Releaser | None,
    ) -> CheckState:
        left_out = await self._left_out(check, request)
        scoring = partial(
            self._score_or_skip, check, request, call_policy, drafting, left_out, releaser
        )
        if releaser is None:
            state = await scoring()
        else:
            if left_out and not call_policy.gate.always_checked:
                releaser.let_everything_through()
            releaser.comparer = check.comparer_for(request)
            async with releaser.releasing(check, request):
                state = await scoring()
            verdict = replace(state.verdict, claims=state.claims)
            text = state.draft.text
            await check.io.offload_if_long(
                len(text), releaser.release_what_passed, text, verdict, state.evidence
            )
            state = replace(state, shown=releaser.shown)
        return state

    async def _left_out(self, check: Check, request: Request) -> Reason | None:
        if self.check_if and not await check.io.call(
            self.check_if, request.messages, check.config, "check_if"
        ):
            return _NOT_WANTED
        return _NOT_SAMPLED if _dice.random() >= self.check_rate else None

    async def _score_or_skip(
        self,
        check: Check,
        request: Request,
        call_policy: CallPolicy,
        drafting: Drafting,
        left_out: Reason | None,
        releaser: Releaser | None,
    ) -> CheckState:
        gate, affordable = call_policy.gate, check.can_afford(0, request)
        obstacle = call_policy.obstacle or request.obstacle(bool(self.sampler.peers))
        obstacle = obstacle or (OVERLOADED if check.is_overloaded else None)
        if left_out or call_policy.exempts or obstacle or not affordable:
            # Whether other answers are asked for depends on the draft, so they wait for it.
            drafting = in_hand(draft := await drafting())
            exemption = call_policy.exempts(draft) if call_policy.exempts else None
            skip = left_out or exemption
            if skip and not gate.needs_check(draft):
                return _unchecked(check, request, draft, skip, deliver=True)
            if obstacle:
                state = _unchecked(check, request, draft, obstacle, deliver=False)
                verdict = replace(state.verdict, status="unscored")
                evidence = replace(state.evidence, obstacle=obstacle)
                return replace(state, verdict=verdict, evidence=evidence)
            if not check.can_afford(0, request, draft):
                deliver = call_policy.deliver_over_budget and not gate.needs_score(draft)
                return _unchecked(check, request, draft, _OVER_BUDGET, deliver)
        scored = await check.score_new(request, drafting, releaser, check.read_ahead)
        prompt = cast(list[AnyMessage], list(request.messages))
        reply = scored.message if scored.verdict.confident else None
        evidence, verdict = scored.evidence, without_quotes(scored.verdict)
        claims = scored.verdict.claims
        return CheckState(
            scored.message, evidence, verdict, prompt, evidence, reply=reply, claims=claims
        )

    def _record(
        self, trace: TraceContext, request: Request, state: CheckState, meter: CostMeter
    ) -> Record:
        verdict = replace(state.verdict, cost=meter.cost(), claims=state.claims)
        if self.policy:
            verdict = self.policy.with_error_probability(verdict)
        reply, delivered = cast(AIMessage, state.reply), state.evidence.draft
        if reply is not state.draft:
            delivered = read_answer(reply, request.portable)[0]
        return Record(
            run_id=str(trace.id) if trace.id else None,
            settings=self.settings,
            prompt_hash=prompt_hash(state.evidence),
            evidence=state.evidence,
            attempts=state.attempts,
            reply=replace(delivered, logprobs=None, entropies=None, tokens=None, top_k=None),
            verdict=verdict,
            tags=trace.tags,
            requests=meter.counted_requests(),
        )


def _unchecked(
    check: Check, request: Request, draft: AIMessage, reason: Reason, deliver: bool
) -> CheckState:
    evidence = draft_alone(request, draft)
    verdict = check.skipped(reason)
    verdict = replace(verdict, action="accept" if deliver else "abstain")
    prompt = cast(list[AnyMessage], list(request.messages))
    return CheckState(draft, evidence, verdict, prompt, None, reply=draft if deliver else None)
