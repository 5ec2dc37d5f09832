"""One check from prompt to reply: gather, score, route, record."""

from __future__ import annotations

import random
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

from langchain_core.messages import AIMessage, AnyMessage

from uncertainty_guard.check.assembling import draft_alone
from uncertainty_guard.check.check import Judge
from uncertainty_guard.check.context import ContextSetting, context_for
from uncertainty_guard.check.replies import read_answer
from uncertainty_guard.check.request import Request
from uncertainty_guard.check.sampler import Drafting, Gatherer, OnChunk, in_hand
from uncertainty_guard.core.errors import AbstentionError
from uncertainty_guard.core.record import Record, Settings, prompt_hash
from uncertainty_guard.core.verdict import METADATA_KEY, Reason, without_quotes
from uncertainty_guard.models.asking import Asker
from uncertainty_guard.models.cost import Meter
from uncertainty_guard.models.limits import Limiter
from uncertainty_guard.models.prices import price_list
from uncertainty_guard.models.runtime import Runtime
from uncertainty_guard.routes.base import Progress
from uncertainty_guard.routes.checkpoint import remembering
from uncertainty_guard.routes.ladder import Ladder, climb
from uncertainty_guard.scoring.best_sample import Choice
from uncertainty_guard.scoring.policy import Policy
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.tracing.callbacks import Run

# Its own generator, so that an application's seed neither moves it nor is moved by it.
_dice = random.SystemRandom()
_NOT_SAMPLED = Reason("not_sampled", "check_rate left this call out.")
_OVER_BUDGET = Reason("budget_spent", "The run's budget of extra calls is spent.")


@dataclass(frozen=True)
class Scope:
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
    gatherer: Gatherer
    scorer: Scorer
    settings: Settings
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
        for source in self.gatherer.sources.values():
            source.load()
        for route in (*self.on_uncertain, *self.on_unscored):
            route.load()
        price_list()
        if self.gatherer.adaptive:
            import scipy.special  # noqa: F401
        self._loaded.set()

    async def check(
        self,
        io: Runtime,
        run: Run,
        request: Request,
        scope: Scope,
        made_elsewhere: Drafting | None = None,
        on_chunk: OnChunk | None = None,
    ) -> AIMessage:
        """The reply to deliver, with its verdict. A chain or a proxy makes the draft itself."""
        if not self._loaded.is_set():
            await io.offload(self.load)
        if not scope.obstacle:
            request = replace(request, context=context_for(self.context, request.messages))
        judge = self._judge(io, run, request, scope)
        drafting: Drafting = partial(judge.gatherer.draft, judge.asker, request, on_chunk)
        if made_elsewhere:
            drafting = partial(judge.asker.count, self.gatherer.model, made_elsewhere)
        may_pause = any(route.may_pause for route in (*self.on_uncertain, *self.on_unscored))
        with run.observed(), remembering(judge, may_pause) as memory:
            first = partial(self._first_draft, judge, request, scope, drafting)
            progress = await memory.once(first)
            ladder = self.on_unscored if progress.verdict.score is None else self.on_uncertain
            progress = await climb(ladder, judge, request, progress, memory)
            record = self._record(run, request, progress, judge.asker.meter)
            await run.report(io, record)
        verdict = without_quotes(record.verdict)
        if progress.withheld and request.portable.forbids_prose:
            raise AbstentionError(verdict)
        reply = cast(AIMessage, progress.reply)
        metadata = {**reply.response_metadata, METADATA_KEY: verdict.to_dict()}
        return reply.model_copy(update={"response_metadata": metadata})

    def _judge(self, io: Runtime, run: Run, request: Request, scope: Scope) -> Judge:
        limiters = [self.limiter]
        if limit := run.config.get("max_concurrency"):
            limiters.insert(0, self._call_limiters.setdefault(limit, Limiter(limit)))
        gatherer, scorer = self.gatherer, self.scorer
        if request.portable.forbids_prose and scorer.method == "auto" and not scorer.also_score:
            # `auto` reads no logprobs from a call or an object.
            gatherer = replace(gatherer, draft_options={})
        if scope.tool_thresholds:
            # They are on the scale of whole answers, which stays unless claims were asked for.
            by_claims = scorer.by_claims and (self.context is not None or bool(scorer.thresholds))
            scorer = replace(scorer, tool_thresholds=scope.tool_thresholds, by_claims=by_claims)
        asker = Asker(io, run.inner_config(), Meter(scope.budget), limiters)
        return Judge(
            asker, gatherer, scorer, cast(Choice, self.settings.answer), self.settings.stops_at
        )

    async def _first_draft(
        self, judge: Judge, request: Request, scope: Scope, drafting: Drafting
    ) -> Progress:
        affordable = judge.asker.meter.allows(judge.gatherer.extra_calls)
        is_left_out = _dice.random() >= self.check_rate
        if is_left_out or scope.exempts or scope.obstacle or not affordable:
            drafting = in_hand(draft := await drafting())
            is_dangerous = any(call["name"] in scope.tool_thresholds for call in draft.tool_calls)
            if is_left_out and not is_dangerous:
                return _unchecked(judge, request, draft, _NOT_SAMPLED, deliver=True)
            if exemption := scope.exempts and scope.exempts(draft):
                return _unchecked(judge, request, draft, exemption, deliver=True)
            if scope.obstacle:
                progress = _unchecked(judge, request, draft, scope.obstacle, deliver=False)
                return replace(progress, verdict=replace(progress.verdict, status="unscored"))
            if not affordable:
                deliver = scope.deliver_over_budget and not is_dangerous
                return _unchecked(judge, request, draft, _OVER_BUDGET, deliver)
        judged = await judge.afresh(request, drafting)
        prompt = cast(list[AnyMessage], list(request.messages))
        reply = judged.message if judged.verdict.confident else None
        evidence, verdict = judged.evidence, without_quotes(judged.verdict)
        claims = judged.verdict.claims
        return Progress(
            judged.message, evidence, verdict, prompt, evidence, reply=reply, claims=claims
        )

    def _record(self, run: Run, request: Request, progress: Progress, meter: Meter) -> Record:
        verdict = replace(progress.verdict, cost=meter.cost(), claims=progress.claims)
        if self.policy and verdict.score is not None:
            chance = self.policy.error_probability(verdict.score)
            verdict = replace(verdict, error_probability=chance)
        reply, delivered = cast(AIMessage, progress.reply), progress.evidence.draft
        if reply is not progress.draft:
            delivered = read_answer(reply, request.portable)[0]
        return Record(
            run_id=str(run.id) if run.id else None,
            settings=self.settings,
            prompt_hash=prompt_hash(progress.evidence),
            evidence=progress.evidence,
            attempts=progress.attempts,
            reply=replace(delivered, logprobs=None, entropies=None, tokens=None, top_k=None),
            verdict=verdict,
        )


def _unchecked(
    judge: Judge, request: Request, draft: AIMessage, reason: Reason, deliver: bool
) -> Progress:
    evidence = draft_alone(request, draft)
    verdict = judge.scorer.skipped(bool(judge.gatherer.peers), bool(judge.gatherer.samples), reason)
    verdict = replace(verdict, action="accept" if deliver else "abstain")
    prompt = cast(list[AnyMessage], list(request.messages))
    return Progress(draft, evidence, verdict, prompt, None, reply=draft if deliver else None)
