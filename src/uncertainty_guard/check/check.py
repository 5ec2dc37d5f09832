"""One call's check: it asks the models and scores their answers. The routes use it too."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig

from uncertainty_guard.check.judge import Judge
from uncertainty_guard.check.read_ahead import ReadAhead
from uncertainty_guard.check.release import Releaser
from uncertainty_guard.check.replies import draft_alone
from uncertainty_guard.check.request import Request
from uncertainty_guard.check.sampler import Drafting, OnChunk, Sampler
from uncertainty_guard.check.scoring_queue import OVERLOADED, ScoringQueue, queue_for
from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.core.verdict import Reason, Verdict
from uncertainty_guard.models.client import CallContext, ModelClient
from uncertainty_guard.models.cost import BudgetSpentError
from uncertainty_guard.models.runtime import Runtime
from uncertainty_guard.scoring.adaptive import next_wave
from uncertainty_guard.scoring.best_sample import Choice, choose_answer
from uncertainty_guard.scoring.compare import Comparer
from uncertainty_guard.scoring.scorer import Scorer


@dataclass(frozen=True)
class ScoredReply:
    message: AIMessage
    evidence: Evidence
    verdict: Verdict


@dataclass(frozen=True)
class Check:
    calls: CallContext
    sampler: Sampler
    scorer: Scorer
    answer: Choice
    stops_at: dict[str, float] | None = None
    """By method, the threshold that adaptive sampling stops by."""
    judge: Judge | None = None
    add_signals: Callable[[Check, ScoredReply], Awaitable[Evidence]] | None = None
    max_queue_seconds: float | None = None
    read_ahead: ReadAhead | None = None
    """It serves the first draft alone."""

    @property
    def io(self) -> Runtime:
        return self.calls.io

    @property
    def config(self) -> RunnableConfig:
        return self.calls.config

    @property
    def is_overloaded(self) -> bool:
        """For a new check, which has yet to send its requests."""
        return self._is_too_long(self._queue.expected_wait)

    @property
    def _queue(self) -> ScoringQueue:
        return queue_for(self.scorer.similarity.name, self.io)

    def can_afford(self, replies: int, with_evidence: bool) -> bool:
        """Whether the budget pays for that many replies, and for a new set of extra answers."""
        return self.calls.meter.allows(replies + with_evidence * len(self.sampler.order))

    def require_budget(self, replies: int, with_evidence: bool) -> None:
        if not self.can_afford(replies, with_evidence):
            raise BudgetSpentError("The run's budget of extra calls is spent.")

    async def draft(self, request: Request, on_chunk: OnChunk | None = None) -> AIMessage:
        """The guarded model's own reply, as the user's call would get it."""
        return await self.sampler.draft(self.calls, request, on_chunk)

    async def ask(
        self, client: ModelClient, request: Request, role: str, to_score: bool
    ) -> AIMessage:
        """Another model's reply. If it is `to_score`, its logprobs are asked for where needed."""
        options = self.sampler.draft_options if to_score else {}
        return await client.ask(self.calls, request.for_another_model(options), role)

    async def score_new(
        self,
        request: Request,
        draft: Drafting | None = None,
        releaser: Releaser | None = None,
        read_ahead: ReadAhead | None = None,
    ) -> ScoredReply:
        """Gather new evidence for a draft, and score it. Without `draft`, one is asked for."""
        # One comparer, so that pairs compared while a slow answer is awaited are kept.
        comparer = releaser.comparer if releaser else self.comparer_for(request)
        draft = draft or partial(self.draft, request)
        reading: AbstractAsyncContextManager[Drafting] = nullcontext(draft)
        if read_ahead:
            reading = read_ahead.during(self.io, self._queue, comparer.claims, request, draft)
        async with reading as drafting:
            replies = await self.sampler.collect(
                self.calls,
                request,
                drafting,
                partial(self._review, comparer),
                partial(self._queue.room_to_send, self.io),
                releaser.note_answers if releaser else None,
            )
        message, evidence = replies.draft, replies.evidence
        if self.answer != "draft":
            evidence, chosen = choose_answer(evidence, self.answer)
            message = message if chosen is None else replies.samples[chosen]
        return await self.score_against(message, evidence, comparer)

    async def score_against(
        self, message: AIMessage, evidence: Evidence, comparer: Comparer | None = None
    ) -> ScoredReply:
        """Score a reply against evidence that is in hand, and whose `draft` is that reply."""
        if self._is_too_long(self._queue.expected_wait_to_score):
            return ScoredReply(
                message, evidence, replace(self.skipped(OVERLOADED), status="unscored")
            )
        comparer = comparer or Comparer(self.scorer.similarity, evidence)

        async def scored(scorer: Scorer, by: Evidence) -> ScoredReply:
            return ScoredReply(
                message, by, await self._queue.run(self.io, scorer.score, by, None, comparer)
            )

        # The judge and the signals see the built-in score, as they did in the log behind a policy.
        found = await scored(self.scorer.built_in, evidence)
        if self.judge:
            ruled = await self.judge.rule_on(self.calls, evidence, found.verdict)
            found = found if ruled is evidence else await scored(self.scorer.built_in, ruled)
        if self.add_signals:
            return await scored(self.scorer, await self.add_signals(self, found))
        return await scored(self.scorer, found.evidence) if self.scorer.fitted else found

    def comparer_for(self, request: Request) -> Comparer:
        return Comparer(self.scorer.similarity, draft_alone(request, AIMessage("")))

    def without_shortcuts(self) -> Check:
        """A check that asks for every answer, and scores the very reply that it is given."""
        return replace(self, sampler=replace(self.sampler, adaptive=None), answer="draft")

    def skipped(self, reason: Reason) -> Verdict:
        return self.scorer.skipped(bool(self.sampler.peers), bool(self.sampler.samples), reason)

    def _is_too_long(self, wait: float) -> bool:
        return self.max_queue_seconds is not None and wait > self.max_queue_seconds

    async def _review(self, comparer: Comparer, evidence: Evidence, awaited: Sequence[str]) -> int:
        # Without adaptive sampling a review only works ahead, which a busy process cannot afford.
        is_swamped = self._is_too_long(self._queue.expected_wait_to_score)
        if is_swamped or (self._queue.has_backlog and not self.sampler.adaptive):
            return len(awaited)
        return await self._queue.run(self.io, self._still_needed, comparer, evidence, awaited)

    def _still_needed(self, comparer: Comparer, evidence: Evidence, awaited: Sequence[str]) -> int:
        scorer = replace(self.scorer.built_in, explain=False)
        if self.sampler.adaptive:
            scorer = replace(scorer, thresholds=self.stops_at or scorer.thresholds)
            is_early = self.sampler.adaptive == "early"
            return next_wave(scorer, evidence, comparer, awaited, is_early)
        scorer.score(evidence, comparer=comparer)
        return len(awaited)
