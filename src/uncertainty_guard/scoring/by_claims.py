"""Scores a draft claim by claim, for the claim_* methods."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import numpy as np

from uncertainty_guard.claims.beside_calls import with_calls_spelled
from uncertainty_guard.claims.checker import ClaimChecker
from uncertainty_guard.claims.draft import INCOMPLETE, Draft
from uncertainty_guard.claims.findings import Findings
from uncertainty_guard.claims.weights import weights_for
from uncertainty_guard.core.evidence import MODEL, Answer, Evidence
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.estimators import claims, likelihood
from uncertainty_guard.estimators.inputs import Array, Inputs
from uncertainty_guard.programs.reading import unfenced
from uncertainty_guard.scoring.claim_entries import entry_for, listed
from uncertainty_guard.scoring.compare import Comparer
from uncertainty_guard.scoring.rulings import with_ruling
from uncertainty_guard.scoring.screen import Screened
from uncertainty_guard.scoring.thresholds import claim_threshold, scale_for
from uncertainty_guard.similarity.base import Similarity
from uncertainty_guard.text.fields import is_data
from uncertainty_guard.text.segments import Segment

DECLINED = "declined"
"""The reason's code for a draft that declines, and whose own words may go to the user."""

NO_CLAIM = Reason("no_claim", "The draft makes no claim, and no other answer does.")
_UNCOMPARED = Reason(
    "missing_evidence", "Code and calls need other answers, since no context holds them."
)
_NOT_OF_A_WORD = re.compile(r"[\s▁ĠĊ]")

Voices = Mapping[str, Sequence[Answer]]
"""The answers of each model, by its name. The samples come first."""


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
    comparer: Comparer,
    similarity: Similarity,
) -> ByClaims:
    """Without `inputs`, the draft is put to its context alone."""
    by_name, distances = _voices(method, screened, inputs)
    if screened.draft.calls:
        return _of_calls(method, evidence, screened, by_name, comparer, similarity)
    checker = comparer.claims
    draft = checker.read(evidence)
    if draft.account.act == "no_claim":
        asserting = [
            np.array([_asserts(one, evidence, checker) for one in v]) for v in by_name.values()
        ]
        if not any(voice.any() for voice in asserting):
            return ByClaims((), listed(draft, {}, screened.draft), note=NO_CLAIM)
        # It asks back or chats where others answer, so it is one claim that they dispute.
        draft = checker.as_one_claim(evidence)
        distances = [np.where(asserts, 1.0, 0.0) for asserts in asserting]
    found = _of_text(method, evidence, screened, draft, by_name, distances, checker, similarity)
    acting = [np.array([float(bool(one.calls)) for one in voice]) for voice in by_name.values()]
    if not any(voice.any() for voice in acting):
        return found
    # To call a tool is to dispute that the time has come to answer, whatever the answer says.
    scale = scale_for(similarity.name, "claim_tu", is_call=True)
    return replace(found, doubts=[*found.doubts, claims.vote(acting, scale)])


def _of_text(
    method: str,
    evidence: Evidence,
    screened: Screened,
    draft: Draft,
    by_name: Voices,
    distances: Sequence[Array],
    checker: ClaimChecker,
    similarity: Similarity,
) -> ByClaims:
    """`distances` holds each other answer's distance from the whole draft, by voice."""
    voices, draft_answer = list(by_name.values()), screened.draft
    scale = scale_for(similarity.name, method, is_call=False)
    findings = checker.examine(draft, evidence, voices, distances)
    weights = weights_for(similarity.claim_models is not None)
    entries: dict[Segment, dict[str, Any]] = {}
    doubts: dict[str, float] = {}
    offset = draft_answer.offset
    rulings = {(one.start - offset, one.end - offset): one.status for one in evidence.rulings}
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
        segment, entry = one.claim.segment, entry_for(one, doubt, cause, by_name)
        ruling = rulings.get((segment.start, segment.end))
        # The judge is asked whether a claim is true, which says nothing of an item that it lacks.
        if ruling != "supported" or (one.inputs.context or {}).get("absence") != INCOMPLETE:
            doubt, entry = with_ruling(doubt, entry, ruling)
        entries[segment] = {
            "score": claims.as_score(doubt, claim_threshold(similarity.name)),
            **entry,
        }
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
    method: str,
    evidence: Evidence,
    screened: Screened,
    by_name: Voices,
    comparer: Comparer,
    similarity: Similarity,
) -> ByClaims:
    """Each field is a claim, and so is each statement in the text beside the calls."""
    draft, voices = screened.draft, list(by_name.values())
    if not any(voices):
        return ByClaims(obstacle=_UNCOMPARED)
    rows = [comparer.fields(draft, voice) for voice in voices]
    invented, scale = (
        comparer.calls.invented(draft.calls),
        scale_for(similarity.name, method, is_call=True),
    )
    token_term = likelihood.ppl(draft.logprobs or ()) if method == "claim_cocoa" else None
    by_field = {
        path: claims.of_field(
            [np.array([row.get(path, 0.0) for row in voice]) for voice in rows],
            invented.get(path, 0.0),
            token_term,
            scale,
            screened.unasked_samples,
        )
        for path in dict.fromkeys(path for voice in rows for row in voice for path in row)
    }
    whole = [np.array([max(row.values()) for row in voice]) for voice in rows]
    doubt = claims.of_call(
        list(by_field.values()),
        claims.of_answer(claims.softened(whole), token_term, scale, screened.unasked_samples),
    )
    beside = _of_text_beside(method, evidence, screened, by_name, comparer.claims, similarity)
    return replace(beside, doubts=[doubt, *beside.doubts])


def _of_text_beside(
    method: str,
    evidence: Evidence,
    screened: Screened,
    by_name: Voices,
    checker: ClaimChecker,
    similarity: Similarity,
) -> ByClaims:
    text = screened.draft.text
    if not text.strip() or is_data(unfenced(text)[0]):
        return ByClaims()
    draft = checker.beside_calls(evidence)
    # What the other answers say includes what they would do.
    spoken = {
        name: [replace(one, text=with_calls_spelled(one)) for one in voice]
        for name, voice in by_name.items()
    }
    apart = [np.ones(len(voice)) for voice in spoken.values()]
    return _of_text(method, evidence, screened, draft, spoken, apart, checker, similarity)


def _asserts(answer: Answer, evidence: Evidence, checker: ClaimChecker) -> bool:
    if answer.calls or answer.flaw:
        return bool(answer.calls)
    return checker.kind_of(answer.text, evidence).act == "asserts"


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
