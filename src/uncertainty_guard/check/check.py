"""Gathers and scores the answers of one check. The first draft and the routes share it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from langchain_core.messages import AIMessage

from uncertainty_guard.check.assembling import draft_alone
from uncertainty_guard.check.request import Request
from uncertainty_guard.check.sampler import Drafting, Gatherer
from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.core.verdict import Verdict
from uncertainty_guard.models.asking import Asker
from uncertainty_guard.models.runtime import Runtime
from uncertainty_guard.scoring.adaptive import next_wave
from uncertainty_guard.scoring.best_sample import Choice, choose_answer
from uncertainty_guard.scoring.compare import Comparer
from uncertainty_guard.scoring.scorer import Scorer


@dataclass(frozen=True)
class Judged:
    message: AIMessage
    evidence: Evidence
    verdict: Verdict


@dataclass(frozen=True)
class Judge:
    asker: Asker
    gatherer: Gatherer
    scorer: Scorer
    answer: Choice
    stops_at: dict[str, float] | None = None

    @property
    def io(self) -> Runtime:
        return self.asker.io

    async def afresh(self, request: Request, draft: Drafting | None = None) -> Judged:
        draft = draft or partial(self.gatherer.draft, self.asker, request)
        # One comparer, so that pairs compared while a slow answer is awaited are kept.
        comparer = Comparer(self.scorer.similarity, draft_alone(request, AIMessage("")))
        review = partial(self.io.offload, self._still_needed, comparer)
        gathered = await self.gatherer.gather(self.asker, request, review, draft)
        evidence, chosen = choose_answer(gathered.evidence, self.answer)
        message = gathered.draft if chosen is None else gathered.samples[chosen]
        return await self.against(message, evidence, comparer)

    async def against(
        self, message: AIMessage, evidence: Evidence, comparer: Comparer | None = None
    ) -> Judged:
        verdict = await self.io.offload(self.scorer.score, evidence, None, comparer)
        return Judged(message, evidence, verdict)

    def _still_needed(self, comparer: Comparer, evidence: Evidence, awaited: Sequence[str]) -> int:
        scorer = replace(self.scorer, explain=False)
        if self.gatherer.adaptive:
            scorer = replace(scorer, thresholds=self.stops_at or scorer.thresholds)
            is_early = self.gatherer.adaptive == "early"
            return next_wave(scorer, evidence, comparer, awaited, is_early)
        scorer.score(evidence, comparer=comparer)
        return len(awaited)
