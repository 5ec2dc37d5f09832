"""Scores a draft claim by claim, for the claim_* methods."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import numpy as np

from uncertainty_guard.claims.reader import ClaimReader, Draft, Heard
from uncertainty_guard.claims.weights import weights_for
from uncertainty_guard.estimators import claims, likelihood
from uncertainty_guard.estimators.claims import DOUBTFUL, Cause, Scale
from uncertainty_guard.estimators.inputs import Array, Inputs
from uncertainty_guard.evidence import MODEL, Answer, Evidence
from uncertainty_guard.scoring.screening import Screened
from uncertainty_guard.similarity.base import Similarity
from uncertainty_guard.text.segments import Segment
from uncertainty_guard.thresholds import claim_threshold, scale_for
from uncertainty_guard.verdict import Reason

DECLINED = "declined"
"""The reason's code for a draft that declines, and whose own words may go to the user."""

NO_CLAIM = Reason("no_claim", "The draft makes no claim, and no other answer does.")
_UNCOMPARED = Reason(
    "missing_evidence", "Code is not held to a context, so it needs other answers."
)
_NOT_OF_A_WORD = re.compile(r"[\s▁ĠĊ]")


@dataclass(frozen=True)
class ByClaims:
    doubts: Sequence[float] = ()
    claims: tuple[dict[str, Any], ...] = ()
    heard: Sequence[Heard] = field(default=(), repr=False)
    note: Reason | None = None
    obstacle: Reason | None = None


def score_claims(
    method: str,
    evidence: Evidence,
    screened: Screened,
    inputs: Inputs | None,
    reader: ClaimReader,
    similarity: Similarity,
) -> ByClaims:
    """Without `inputs`, the draft is put to its context alone."""
    names, voices, distances = _voices(method, screened, inputs)
    draft_answer = screened.draft
    scale = scale_for(similarity.name, method, is_call=bool(draft_answer.calls))
    if draft_answer.calls:
        return _of_calls(method, draft_answer, distances, scale, screened.unasked_samples)
    draft = reader.draft(evidence)
    if draft.account.act == "no_claim":
        asserting = [np.array([_asserts(one, evidence, reader) for one in v]) for v in voices]
        if not any(voice.any() for voice in asserting):
            return ByClaims((), _listed(draft, {}, draft_answer), note=NO_CLAIM)
        # It asks back or chats where others answer, so it is one claim that they dispute.
        draft = replace(reader.draft(evidence, as_one_claim=True), groundings=[None])
        distances = [np.where(asserts, 1.0, 0.0) for asserts in asserting]
    heard = reader.hear(draft, evidence, voices, distances)
    weights = weights_for(similarity.claim_models is not None)
    entries: dict[Segment, dict[str, Any]] = {}
    doubts: dict[str, float] = {}
    for one in heard:
        if one.inputs.context is None and not any(voices):
            return ByClaims(obstacle=_UNCOMPARED)
        if method == "claim_cocoa":
            own = _own_logprobs(draft_answer, one.claim.segment, len(heard))
            with_tokens = replace(
                one.inputs, token_term=likelihood.ppl(own), unasked=screened.unasked_samples
            )
            one = replace(one, inputs=with_tokens)
        doubt, cause = claims.of_claim(one.inputs, weights, scale)
        score = claims.as_score(doubt, claim_threshold(similarity.name))
        entries[one.claim.segment] = {"score": score, **_entry(one, doubt, cause, names, voices)}
        # A claim that is repeated is one claim.
        doubts[one.claim.statement.in_full] = max(doubt, doubts.get(one.claim.statement.in_full, 0))
    return ByClaims(list(doubts.values()), _listed(draft, entries, draft_answer), heard)


def _voices(
    method: str, screened: Screened, inputs: Inputs | None
) -> tuple[list[str], list[Sequence[Answer]], list[Array]]:
    """The answers that a method reads, by model, with their distances from the whole draft."""
    if inputs is None or method == "claim_context":
        return [MODEL], [()], [np.empty(0)]
    count = 1 + len(screened.peers) * (method == "claim_tu")
    voices = [screened.samples, *screened.peers.values()]
    distances = [np.clip(1 - voice, 0, 1) for voice in inputs.to_each_model[:count]]
    return [MODEL, *screened.peers][:count], list(voices[:count]), distances


def _of_calls(
    method: str, draft: Answer, distances: Sequence[Array], scale: Scale, unasked: int
) -> ByClaims:
    """Calls are compared field by field, and `field_scores` shows where they differ."""
    if not any(voice.size for voice in distances):
        return ByClaims(
            obstacle=replace(_UNCOMPARED, message=_UNCOMPARED.message.replace("Code", "A call"))
        )
    token_term = likelihood.ppl(draft.logprobs or ()) if method == "claim_cocoa" else None
    return ByClaims([claims.of_answer(distances, token_term, scale, unasked)])


def _asserts(answer: Answer, evidence: Evidence, reader: ClaimReader) -> bool:
    if answer.calls or answer.flaw:
        return bool(answer.calls)
    return reader.account(answer.text, evidence).act == "asserts"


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


def _entry(
    heard: Heard,
    doubt: float,
    cause: Cause,
    names: Sequence[str],
    voices: Sequence[Sequence[Answer]],
) -> dict[str, Any]:
    inputs = heard.inputs
    said = [
        (
            name,
            answer,
            testimony,
            1 - testimony.support if inputs.distances is None else inputs.distances[v][n],
        )
        for v, name in enumerate(names)
        for n, (answer, testimony) in enumerate(zip(voices[v], heard.testimonies[v], strict=True))
    ]
    is_doubtful = doubt > DOUBTFUL
    if cause.startswith("context") or not said:
        source, quote = "context", heard.premise
        is_backed, is_disputed = True, cause == "context_contradicts"
    else:
        answering = [one for one in said if not one[1].flaw] or said
        pick = max if is_doubtful else min
        source, answer, testimony, apart = pick(
            answering, key=lambda one: one[2].contradiction + one[3]
        )
        quote = testimony.passage.in_full if testimony.passage else answer.text[:500]
        is_backed = apart <= DOUBTFUL
        # Another answer to the same question contradicts this one.
        is_disputed = cause == "others_contradict" or (
            heard.claim.role == "answer" and not answer.flaw
        )
    status = "supported" if is_backed and not is_doubtful else "unsupported"
    status = "contradicted" if is_doubtful and is_disputed else status
    return {"status": status, "source": source, "evidence": quote}


def _listed(
    draft: Draft, entries: dict[Segment, dict[str, Any]], answer: Answer
) -> tuple[dict[str, Any], ...]:
    """One entry for each span. Where a long row was read in pieces, its worst stands for it."""
    spans: dict[tuple[int, int], dict[str, Any]] = {}
    for segment in draft.segments:
        start, end = segment.start, segment.end
        found = entries.get(segment, {"score": 0.0, "status": "no_claim", "source": None})
        if (start, end) not in spans or found["score"] > spans[start, end]["score"]:
            place = {"start": answer.offset + start, "end": answer.offset + end}
            spans[start, end] = {
                **place,
                **found,
                "kind": segment.kind,
                "text": answer.text[start:end],
            }
    return tuple(spans.values())
