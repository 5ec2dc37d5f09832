"""One call's check: it asks the models and scores their answers. The routes use it too."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig

from uncertainty_guard.check.read_ahead import ReadAhead
from uncertainty_guard.check.release import Releaser
from uncertainty_guard.check.replies import Replies, draft_alone
from uncertainty_guard.check.request import Request
from uncertainty_guard.check.sampler import Drafting, OnAnswers, OnChunk, Sampler
from uncertainty_guard.check.scoring_queue import (
    OUT_OF_TIME,
    OVERLOADED,
    OutOfTimeError,
    ScoringQueue,
    queue_for,
)
from uncertainty_guard.core.evidence import Evidence, declares
from uncertainty_guard.core.verdict import Reason, Verdict
from uncertainty_guard.estimators.claims import DOUBTFUL
from uncertainty_guard.judging.case import Case
from uncertainty_guard.judging.panel import Panel
from uncertainty_guard.models.client import CallContext, ModelClient
from uncertainty_guard.models.cost import BudgetSpentError
from uncertainty_guard.models.runtime import Runtime
from uncertainty_guard.scoring.adaptive import is_sure, next_wave
from uncertainty_guard.scoring.best_sample import Choice, choose_answer
from uncertainty_guard.scoring.compare import Comparer
from uncertainty_guard.scoring.scorer import Scorer

_UNRULED = Reason("no_ruling", "The draft is still being read.")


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
    panel: Panel | None = None
    reading_function: Panel | None = None
    add_signals: Callable[[Check, ScoredReply], Awaitable[Evidence]] | None = None
    max_queue_seconds: float | None = None
    max_scoring_seconds: float | None = None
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

    def can_afford(
        self, replies: int, request: Request | None = None, draft: AIMessage | None = None
    ) -> bool:
        """Whether the budget pays for that many replies, and for a new check of `request`."""
        if request is None:
            return self.calls.meter.allows(replies)
        is_text = draft is not None and not draft_alone(request, draft).actions
        answers = self.sampler.asked_at_once(request) if is_text else self.sampler.order
        rulings = (
            self.panel.calls if self.panel and self.is_judged(declares(request.context)) else 0
        )
        # A call is compared with other answers, and seldom has text for a judge as well.
        return self.calls.meter.allows(replies + max(len(answers), rulings))

    def require_budget(self, replies: int, request: Request | None) -> None:
        if not self.can_afford(replies, request, AIMessage("")):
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
            reading = read_ahead.during(self.io, self._queue, comparer, request, draft)
        async with reading as drafting:
            on_answers = releaser.note_answers if releaser else None
            replies = await self.gather(request, drafting, comparer, on_answers)
        message, evidence = replies.draft, replies.evidence
        if self.answer != "draft":
            evidence, chosen = choose_answer(evidence, self.answer)
            message = message if chosen is None else replies.samples[chosen]
        shown = 0
        if releaser:
            shown, rulings = releaser.closed()
            evidence = replace(evidence, rulings=rulings)
        # The provider's own tools add sources that the prompt did not have.
        is_same = evidence.prompt == comparer.prompt
        return await self.score_against(
            request, message, evidence, comparer if is_same else None, shown
        )

    async def gather(
        self,
        request: Request,
        draft: Drafting,
        comparer: Comparer | None = None,
        on_answers: OnAnswers | None = None,
    ) -> Replies:
        review = partial(self._review, comparer or self.comparer_for(request))
        room_to_send = partial(self._queue.room_to_send, self.io)
        return await self.sampler.collect(
            self.calls, request, draft, review, room_to_send, on_answers
        )

    async def score_against(
        self,
        request: Request,
        message: AIMessage,
        evidence: Evidence,
        comparer: Comparer | None = None,
        shown: int = 0,
    ) -> ScoredReply:
        """Score a reply against evidence that is in hand, and whose `draft` is that reply.

        Its first `shown` characters have been decided already.
        """
        if self._is_too_long(self._queue.expected_wait_to_score):
            return self._unscored(message, evidence, OVERLOADED)
        comparer = comparer or self._comparer(evidence)
        try:
            return await self._score_against(request, message, evidence, comparer, shown)
        except OutOfTimeError:
            return self._unscored(message, evidence, OUT_OF_TIME)

    async def _score_against(
        self,
        request: Request,
        message: AIMessage,
        evidence: Evidence,
        comparer: Comparer,
        shown: int,
    ) -> ScoredReply:
        async def scored(scorer: Scorer, by: Evidence) -> ScoredReply:
            score = partial(scorer.score, by, None, comparer)
            return ScoredReply(
                message, by, await self._queue.run(self.io, comparer.allowance, score)
            )

        async def ruled(panel: Panel, by: Evidence, after: int = 0) -> Evidence:
            case = Case(request.messages, request.question, message, self.skipped(_UNRULED), by)
            return await panel.ruled(self.calls, case, after)

        has_claims = is_readable(evidence)
        if self.reading_function and has_claims:
            evidence = await ruled(self.reading_function, evidence)
        # The judge and the signals see the built-in score, as they did in the log behind a policy.
        if not (self.panel and has_claims):
            found = await scored(self.scorer.built_in, evidence)
        elif self.judges_first(evidence.is_declared) or (
            shown and self.is_judged(evidence.is_declared)
        ):
            found = await scored(self.scorer.built_in, await ruled(self.panel, evidence))
        else:
            found = await scored(self.scorer.built_in, evidence)
            if self._needs_a_judge(found):
                found = await scored(self.scorer.built_in, await ruled(self.panel, evidence, shown))
        if self.add_signals:
            return await scored(self.scorer, await self.add_signals(self, found))
        return await scored(self.scorer, found.evidence) if self.scorer.fitted else found

    async def score_start(
        self, request: Request, evidence: Evidence, comparer: Comparer
    ) -> ScoredReply:
        """Score the start of a draft that is still being written, as if it were the whole reply."""
        is_judged = self.is_judged(evidence.is_declared)
        check = replace(
            self.without_shortcuts(),
            scorer=replace(self.scorer, also_score=(), explain=False),
            panel=self.panel if is_judged else None,
            add_signals=None,
        )
        return await check.score_against(
            request, AIMessage(evidence.draft.text), evidence, comparer
        )

    def judges_first(self, is_declared: bool) -> bool:
        """Whether a judge reads the draft before any local model does."""
        return self.is_judged(is_declared) and self.sampler.adaptive != "waves"

    def comparer_for(self, request: Request) -> Comparer:
        return self._comparer(draft_alone(request, AIMessage("")))

    def without_shortcuts(self) -> Check:
        """A check that asks for every answer, and scores the very reply that it is given."""
        return replace(self, sampler=replace(self.sampler, adaptive=None), answer="draft")

    def skipped(self, reason: Reason) -> Verdict:
        return self.scorer.skipped(bool(self.sampler.peers), bool(self.sampler.samples), reason)

    def is_judged(self, is_declared: bool) -> bool:
        return self.panel is not None and (is_declared or self.panel.is_chosen)

    def _comparer(self, evidence: Evidence) -> Comparer:
        comparer = self.scorer.comparer(evidence)
        comparer.allowance.seconds = self.max_scoring_seconds or math.inf
        return comparer

    def _unscored(self, message: AIMessage, evidence: Evidence, reason: Reason) -> ScoredReply:
        return ScoredReply(message, evidence, replace(self.skipped(reason), status="unscored"))

    def _needs_a_judge(self, found: ScoredReply) -> bool:
        """Not by the guard's own threshold, or a policy would move the scores it was tested on."""
        if self.is_judged(found.evidence.is_declared):
            return not is_sure(found.verdict, found.evidence)
        return needs_second_look(found.verdict, found.evidence)

    def _is_too_long(self, wait: float) -> bool:
        return self.max_queue_seconds is not None and wait > self.max_queue_seconds

    async def _review(self, comparer: Comparer, evidence: Evidence, awaited: Sequence[str]) -> int:
        # Without adaptive sampling a review only works ahead, which a busy process cannot afford.
        is_swamped = self._is_too_long(self._queue.expected_wait_to_score)
        if is_swamped or (self._queue.has_backlog and not self.sampler.adaptive):
            return len(awaited)
        still_needed = partial(self._still_needed, comparer, evidence, awaited)
        try:
            return await self._queue.run(self.io, comparer.allowance, still_needed)
        except OutOfTimeError:
            # The draft will be unscored, whatever the rest would say.
            return 0

    def _still_needed(self, comparer: Comparer, evidence: Evidence, awaited: Sequence[str]) -> int:
        scorer = replace(self.scorer.built_in, explain=False)
        if self.sampler.adaptive:
            scorer = replace(scorer, thresholds=self.stops_at or scorer.thresholds)
            is_early = self.sampler.adaptive == "early"
            return next_wave(scorer, evidence, comparer, awaited, is_early)
        scorer.score(evidence, comparer=comparer)
        return len(awaited)


def needs_second_look(verdict: Verdict, evidence: Evidence) -> bool:
    """Whether a judge reads a draft that has no declared context, before it is withheld."""
    stated = [one for one in verdict.claims if one.kind == "claim" and one.role != "code"]
    is_withheld = verdict.score is not None and any(one.score > DOUBTFUL for one in stated)
    return is_withheld and len(stated) > 1 and not evidence.draft.calls


def is_readable(evidence: Evidence) -> bool:
    draft = evidence.draft
    has_claims = bool(draft.text.strip() or evidence.objects)
    return has_claims and not (draft.flaw or evidence.obstacle or evidence.has_too_much_context)
