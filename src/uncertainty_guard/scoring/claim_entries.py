"""Writes each part of a draft as the verdict lists it: its status, and who decided it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from uncertainty_guard.claims.draft import Draft
from uncertainty_guard.claims.findings import Findings
from uncertainty_guard.core.evidence import Answer
from uncertainty_guard.estimators.claims import DOUBTFUL, Cause
from uncertainty_guard.scoring.claim_reasons import reason_for
from uncertainty_guard.text.segments import Segment

_LONGEST_QUOTE = 500
_WITNESS_OF: dict[Cause, str] = {
    "context_lacks": "context",
    "context_contradicts": "context",
    "others_lack": "answers",
    "others_contradict": "answers",
}


def entry_for(
    findings: Findings, doubt: float, cause: Cause, voices: Mapping[str, Sequence[Answer]]
) -> dict[str, Any]:
    is_doubtful = doubt > DOUBTFUL
    if _WITNESS_OF[cause] == "context" or not any(voices.values()):
        source, quote, is_backed = "context", findings.premise, True
        is_disputed = cause == "context_contradicts"
    else:
        source, answer, quote, distance = _deciding_answer(findings, voices, is_doubtful)
        is_backed = distance <= DOUBTFUL
        # Another answer to the same question contradicts this one.
        is_rival = findings.claim.role == "answer" and not answer.flaw
        is_disputed = cause == "others_contradict" or is_rival
    if is_doubtful:
        status = "contradicted" if is_disputed else "unsupported"
    else:
        status = "supported" if is_backed else "unsupported"
    reason = reason_for(findings.inputs, cause, is_disputed) if is_doubtful else None
    role = findings.claim.role
    return {"status": status, "source": source, "evidence": quote, "role": role, "reason": reason}


def _deciding_answer(
    findings: Findings, voices: Mapping[str, Sequence[Answer]], is_doubtful: bool
) -> tuple[str, Answer, str, float]:
    """The answer that is furthest from a doubtful claim, or nearest to a sound one."""
    found = []
    for voice, (name, answers) in enumerate(voices.items()):
        for number, (answer, said) in enumerate(
            zip(answers, findings.supports[voice], strict=True)
        ):
            distances = findings.inputs.distances
            apart = 1 - said.support if distances is None else distances[voice][number]
            quote = said.passage.in_full if said.passage else answer.text[:_LONGEST_QUOTE]
            found.append((name, answer, quote, apart + said.contradiction))
    answering = [one for one in found if not one[1].flaw] or found
    return (max if is_doubtful else min)(answering, key=lambda one: one[3])


def listed(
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
