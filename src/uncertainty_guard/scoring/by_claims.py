"""Scores a draft claim by claim, for the claim_* methods."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import numpy as np

from uncertainty_guard.claims.checker import ClaimChecker
from uncertainty_guard.claims.findings import Findings
from uncertainty_guard.claims.weights import weights_for
from uncertainty_guard.core.evidence import MODEL, Answer, Evidence
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.estimators import claims, likelihood
from uncertainty_guard.estimators.claims import Scale
from uncertainty_guard.estimators.inputs import Array, Inputs
from uncertainty_guard.scoring.claim_entries import finding, listed
from uncertainty_guard.scoring.screen import Screened
from uncertainty_guard.scoring.thresholds import claim_threshold, scale_for
from uncertainty_guard.similarity.base import Similarity
from uncertainty_guard.text.segments import Segment

DECLINED = "declined"
"""The reason's code for a draft that declines, and whose own words may go to the user."""

NO_CLAIM = Reason("no_claim", "The draft makes no claim, and no other answer does.")
_UNCOMPARED = Reason(
    "missing_evidence", "Code and calls need other answers, since no context holds them."
)
_NOT_OF_A_WORD = re.compile(r"[\s▁ĠĊ]")


@dataclass(frozen=True)
class ByClaims:
    doubts: Sequence[float] = ()
    claims: tuple[dict[str, Any], ...] = ()
    findings: Sequence[Findings] = field(default=(), repr=False)
    note: Reason | None = None
    obstacle: Reason | None = None


def score_claims(
    method: str,
    evidence: Evidence,
    screened: Screened,
    inputs: Inputs | None,
    checker: ClaimChecker,
    similarity: Similarity,
) -> ByClaims:
    """Without `inputs`, the draft is put to its context alone."""
    by_name, distances = _voices(method, screened, inputs)
    voices = list(by_name.values())
    draft_answer = screened.draft
    scale = scale_for(similarity.name, method, is_call=bool(draft_answer.calls))
    if draft_answer.calls:
        return _of_calls(method, draft_answer, distances, scale, screened.unasked_samples)
    draft = checker.draft(evidence)
    if draft.account.act == "no_claim":
        asserting = [np.array([_asserts(one, evidence, checker) for one in v]) for v in voices]
        if not any(voice.any() for voice in asserting):
            return ByClaims((), listed(draft, {}, draft_answer), note=NO_CLAIM)
        # It asks back or chats where others answer, so it is one claim that they dispute.
        draft = checker.as_one_claim(evidence)
        distances = [np.where(asserts, 1.0, 0.0) for asserts in asserting]
    findings = checker.examine(draft, evidence, voices, distances)
    weights = weights_for(similarity.claim_models is not None)
    entries: dict[Segment, dict[str, Any]] = {}
    doubts: dict[str, float] = {}
    for one in findings:
        if one.inputs.context is None and not any(voices):
            return ByClaims(obstacle=_UNCOMPARED)
        if method == "claim_cocoa":
            own = _own_logprobs(draft_answer, one.claim.segment, len(findings))
            with_tokens = replace(
                one.inputs, token_term=likelihood.ppl(own), unasked=screened.unasked_samples
            )
            one = replace(one, inputs=with_tokens)
        doubt, cause = claims.of_claim(one.inputs, weights, scale)
        score = claims.as_score(doubt, claim_threshold(similarity.name))
        entries[one.claim.segment] = {"score": score, **finding(one, doubt, cause, by_name)}
        # A claim that is repeated is one claim.
        doubts[one.claim.statement.in_full] = max(doubt, doubts.get(one.claim.statement.in_full, 0))
    return ByClaims(list(doubts.values()), listed(draft, entries, draft_answer), findings)


def _voices(
    method: str, screened: Screened, inputs: Inputs | None
) -> tuple[dict[str, Sequence[Answer]], list[Array]]:
    """The answers that a method reads, by model, with their distances from the whole draft."""
    if inputs is None or method == "claim_context":
        return {MODEL: ()}, [np.empty(0)]
    peers = screened.peers if method == "claim_tu" else {}
    distances = [np.clip(1 - voice, 0, 1) for voice in inputs.to_each_model[: 1 + len(peers)]]
    # A recorded peer may bear the name that stands for the samples.
    named = {f"{name}#2" if name == MODEL else name: given for name, given in peers.items()}
    return {MODEL: screened.samples, **named}, distances


def _of_calls(
    method: str, draft: Answer, distances: Sequence[Array], scale: Scale, unasked: int
) -> ByClaims:
    """Calls are compared field by field, and `field_scores` shows where they differ."""
    if not any(voice.size for voice in distances):
        return ByClaims(obstacle=_UNCOMPARED)
    token_term = likelihood.ppl(draft.logprobs or ()) if method == "claim_cocoa" else None
    return ByClaims([claims.of_answer(distances, token_term, scale, unasked)])


def _asserts(answer: Answer, evidence: Evidence, checker: ClaimChecker) -> bool:
    if answer.calls or answer.flaw:
        return bool(answer.calls)
    return checker.account(answer.text, evidence).act == "asserts"


def _own_logprobs(draft: Answer, segment: Segment, claim_count: int) -> Sequence[float]:
    """Those of the tokens that spell a claim. Servers write spaces in many ways, so none counts."""
    logprobs, tokens = draft.logprobs or (), draft.tokens or ()
    if claim_count == 1 or len(tokens) != len(logprobs):
        return logprobs
    start, end, total = (
        len(_NOT_OF_A_WORD.sub("", draft.text[:at])) for at in (segment.start, segment.end, None)
    )
    is_special = [one.startswith("<") and one not in draft.text for one in tokens]
    sizes = [
        len(_NOT_OF_A_WORD.sub("", one)) * (not s)
        for one, s in zip(tokens, is_special, strict=True)
    ]
    # Tokens that hold parts of a character spell more than the text, so their places are scaled.
    ends = [reached * total / max(1, sum(sizes)) for reached in accumulate(sizes)]
    spans = zip([0.0, *ends], ends, logprobs, strict=False)
    return [logprob for first, last, logprob in spans if first < end and last > start] or logprobs
