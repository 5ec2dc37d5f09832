"""Ask a stronger model."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from uncertainty_guard.check.check import Check
from uncertainty_guard.check.replies import draft_alone
from uncertainty_guard.check.request import Request
from uncertainty_guard.check.sampler import in_hand
from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.core.verdict import METADATA_KEY, Reason
from uncertainty_guard.models.client import ModelClient
from uncertainty_guard.models.portable import without_signed_thinking
from uncertainty_guard.routes.base import CheckState, Route, RouteResult


class Escalate(Route):
    """Put the prompt to `model`, and check its reply against the answers already gathered."""

    name = "escalate"

    def __init__(self, model: Any, *, check: bool = True) -> None:
        self._client = ModelClient(model)
        self.check = check

    def __repr__(self) -> str:
        return f"Escalate({self._client.name!r}, check={self.check})"

    def load(self) -> None:
        self._client.load()

    @property
    def secrets(self) -> list[str]:
        return self._client.secrets

    async def attempt(self, check: Check, request: Request, state: CheckState) -> RouteResult:
        of_the_others = state.evidence.obstacle if self.check else None
        if obstacle := request.obstacle(has_peers=True) or of_the_others:
            return RouteResult(None, (obstacle,))
        known = state.evidence_in_hand
        if known and known.unasked:
            # What was enough to doubt one answer may be too little to accept another.
            known = None
        must_gather = self.check and known is None
        check.require_budget(1, with_evidence=must_gather)
        reply = await check.ask(self._client, request, "escalation", to_score=self.check)
        if reply.response_metadata.get(METADATA_KEY, {}).get("action") == "abstain":
            return RouteResult(
                None, (Reason("refusal", "That guard abstained too.", self._client.name),)
            )
        if state.documents or any(message.type == "ai" for message in request.messages):
            # It answered a rewritten history, and the next turn will send the real one.
            reply = without_signed_thinking(reply)
        if not self.check:
            return RouteResult(reply)
        if known is None:
            known = (await check.without_shortcuts().score_new(request, in_hand(reply))).evidence
        alone = draft_alone(request, reply)
        evidence = replace(
            known, draft=alone.draft, notes=alone.notes, displaced=None, obstacle=alone.obstacle
        )
        return RouteResult(await check.score_against(reply, _without_the_doubted(evidence, check)))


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
