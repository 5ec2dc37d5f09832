"""Ask a stronger model."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from uncertainty_guard.check.assembling import draft_alone
from uncertainty_guard.check.check import Judge
from uncertainty_guard.check.request import Request
from uncertainty_guard.check.sampler import in_hand
from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.core.verdict import METADATA_KEY, Reason
from uncertainty_guard.models.client import Source
from uncertainty_guard.routes.base import Offer, Progress, Route


class Escalate(Route):
    """Put the prompt to `model`, and judge its reply against the answers already gathered."""

    name = "escalate"

    def __init__(self, model: Any, *, check: bool = True) -> None:
        self._source = Source(model)
        self.check = check

    def __repr__(self) -> str:
        return f"Escalate({self._source.name!r}, check={self.check})"

    def load(self) -> None:
        self._source.load()

    @property
    def secrets(self) -> list[str]:
        return self._source.secrets

    async def _offer(self, judge: Judge, request: Request, progress: Progress) -> Offer:
        request = request.with_documents(progress.prompt, progress.documents)
        known = progress.evidence_in_hand
        if known and known.unasked:
            # What was enough to doubt one answer may be too little to accept another.
            known = None
        must_gather = self.check and known is None
        judge.asker.meter.require(1 + must_gather * judge.gatherer.extra_calls)
        call = request.for_another_model(judge.gatherer.draft_options if self.check else {})
        reply = await judge.asker.ask(self._source, call, "escalation")
        if reply.response_metadata.get(METADATA_KEY, {}).get("action") == "abstain":
            return Offer(None, (Reason("refusal", "That guard abstained too.", self._source.name),))
        if not self.check:
            return Offer(reply)
        if known is None:
            in_full = replace(
                judge, gatherer=replace(judge.gatherer, adaptive=None), answer="draft"
            )
            known = (await in_full.afresh(request, in_hand(reply))).evidence
        alone = draft_alone(request, reply)
        evidence = replace(known, draft=alone.draft, notes=alone.notes, displaced=None)
        return Offer(await judge.against(reply, _without_the_doubted(evidence, judge)))


def _without_the_doubted(evidence: Evidence, judge: Judge) -> Evidence:
    """Where peers can judge alone, the model that was overruled gets no vote on its correction."""
    method = judge.scorer.candidates(bool(evidence.peers), bool(evidence.samples))[0]
    return replace(evidence, samples=()) if method in ("claim_tu", "draft_tu", "tu") else evidence
