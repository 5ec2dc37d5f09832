"""Gathers and scores the answers of one check. The first draft and the routes share it."""

from __future__ import annotations

from dataclasses import dataclass

from langchain_core.messages import AIMessage

from uncertainty_guard.evidence import Evidence
from uncertainty_guard.runtime import Runtime
from uncertainty_guard.sampling.asking import Asker
from uncertainty_guard.sampling.gathering import Gatherer, OnChunk
from uncertainty_guard.sampling.request import Request
from uncertainty_guard.scoring.choosing import Choice, choose_answer
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.verdict import Verdict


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

    @property
    def io(self) -> Runtime:
        return self.asker.io

    async def afresh(
        self, request: Request, draft: AIMessage | None = None, on_chunk: OnChunk | None = None
    ) -> Judged:
        gathered = await self.gatherer.gather(self.asker, request, draft, on_chunk)
        evidence, chosen = choose_answer(gathered.evidence, self.answer)
        message = gathered.draft if chosen is None else gathered.samples[chosen]
        return await self.against(message, evidence)

    async def against(self, message: AIMessage, evidence: Evidence) -> Judged:
        return Judged(message, evidence, await self.io.offload(self.scorer.score, evidence))
