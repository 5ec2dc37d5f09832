"""What the routes that ask another model share: its client, and the check of its reply."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage

from uncertainty_guard.check.check import Check
from uncertainty_guard.check.replies import draft_alone
from uncertainty_guard.check.request import Request
from uncertainty_guard.check.sampler import in_hand
from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.judging.panel import without_rulings
from uncertainty_guard.models.client import ModelClient
from uncertainty_guard.routes.base import CheckState, Route


class AskingRoute(Route):
    def __init__(self, model: Any) -> None:
        self._client = ModelClient(model)

    def load(self) -> None:
        self._client.load()

    @property
    def secrets(self) -> list[str]:
        return self._client.secrets


def reusable_evidence(state: CheckState) -> Evidence | None:
    """What was enough to doubt one answer may be too little to accept another."""
    known = state.evidence_in_hand
    return None if known and known.unasked else known


async def evidence_for(
    reply: AIMessage, check: Check, request: Request, known: Evidence | None
) -> Evidence:
    if known is None:
        known = (await check.without_shortcuts().gather(request, in_hand(reply))).evidence
    alone = draft_alone(request, reply)
    evidence = replace(
        without_rulings(known),
        prompt=alone.prompt,
        draft=alone.draft,
        notes=alone.notes,
        displaced=None,
        obstacle=alone.obstacle,
    )
    return _without_the_doubted(evidence, check)


def _without_the_doubted(evidence: Evidence, check: Check) -> Evidence:
    """Where peers can judge alone, the model that was overruled gets no vote on its correction."""
    method = check.scorer.candidates(bool(evidence.peers), bool(evidence.samples))[0]
    if method not in ("claim_tu", "draft_tu", "tu"):
        return evidence
    models = {answer.model for answers in evidence.peers.values() for answer in answers}
    if evidence.draft.model and models == {evidence.draft.model}:
        # The only peer is the model that now answers, which leaves the first one to judge it.
        peers = {**evidence.peers, f"{check.sampler.model.name} (samples)": evidence.samples}
        return replace(evidence, samples=(), peers=peers)
    return replace(evidence, samples=())
