"""Turns what the witnesses said about one claim into the numbers that its doubt is made from."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from uncertainty_guard.claims.answer_support import (
    Support,
    Witness,
)
from uncertainty_guard.claims.context_signals import Grounding
from uncertainty_guard.claims.draft import Draft
from uncertainty_guard.claims.extract import Claim
from uncertainty_guard.claims.index import PassageIndex
from uncertainty_guard.estimators.claims import ClaimInputs
from uncertainty_guard.estimators.inputs import Array

Table = Mapping[tuple[Claim, Witness], Support]

_SETTLED = 0.5
_PLAINLY_THE_SAME = 0.9
_LONG = 5
"""The number of claims from which a reply is long."""
_SILENCE = 0.7
"""The distance of a long answer that has none of the new words of the draft's lead."""


@dataclass(frozen=True)
class Findings:
    """One claim, with all that its witnesses said."""

    claim: Claim
    inputs: ClaimInputs
    premise: str
    supports: list[list[Support]]
    """By voice, as in `inputs`."""


def findings_for(
    claim: Claim,
    grounding: Grounding | None,
    draft: Draft,
    voices: Sequence[Sequence[Witness]],
    table: Table,
    whole: Sequence[Array],
) -> Findings:
    """`whole` holds each witness's distance from the whole draft."""
    said = [[table[claim, witness] for witness in voice] for voice in voices]
    contradictions = [np.array([one.contradiction for one in voice]) for voice in said]
    if claim.is_whole_answer and grounding and grounding.signals["entails"] < _PLAINLY_THE_SAME:
        # Another name or number for the same question contradicts it, in whatever words.
        for found, voice, apart in zip(contradictions, voices, whole, strict=True):
            answers = np.array([not witness.declines for witness in voice], dtype=bool)
            found[answers & (apart >= _PLAINLY_THE_SAME)] = 1
    inputs = ClaimInputs(
        contradictions=contradictions,
        distances=_distances(claim, draft, voices, table, whole) if any(voices) else None,
        others=_backing(claim, draft.asked, voices, said) if any(voices) else None,
        context=_with_peers(grounding, voices[1:]) if grounding else None,
        is_declared=draft.is_declared,
        is_short=claim.is_short,
    )
    premise = " ".join(one.in_full for one in grounding.premise[:2]) if grounding else ""
    return Findings(claim, inputs, premise, said)


def _distances(
    claim: Claim,
    draft: Draft,
    voices: Sequence[Sequence[Witness]],
    table: Table,
    whole: Sequence[Array],
) -> Sequence[Array] | None:
    """None for a detail, which a witness that agrees may leave out."""
    is_alone = len(draft.claims) == 1
    # Two letters with one message differ as wholes, in their greetings and closings.
    is_letter = draft.question.kind == "open" and len(draft.segments) > 2 and claim.role == "answer"
    if claim.role == "detail":
        return None
    if is_alone and claim.role == "answer" and not is_letter:
        return whole
    if claim.role == "answer":
        most = ([_lead_distance(claim, draft, w, table) for w in voice] for voice in voices)
        return list(map(np.minimum, whole, most))
    lacking = [np.array([1 - table[claim, w].support for w in voice]) for voice in voices]
    return list(map(np.maximum, lacking, whole)) if is_alone and claim.role != "code" else lacking


def _lead_distance(claim: Claim, draft: Draft, witness: Witness, table: Table) -> float:
    """The most that a witness's distance from the whole draft may count against its lead."""
    said, question = table[claim, witness], draft.question
    if said.support >= _PLAINLY_THE_SAME and any(
        table[other, witness].contradiction > _SETTLED for other in draft.claims
    ):
        return 0.0
    # Two long answers to a wide question differ in many ways that are no fault.
    is_long = len(draft.segments) > 1 if question.kind == "open" else len(draft.claims) >= _LONG
    if not is_long or question.kind not in ("thing", "open") or question.yes_or_no:
        return 1.0
    new = [word for word in claim.statement.words if not draft.asked.holds(word)]
    if any((word.is_name or word.is_value) and not witness.source.holds(word) for word in new):
        return 1.0
    held = fmean(map(witness.source.holds, new)) if new else 1.0
    return 1.0 if witness.declines else max(said.contradiction, _SILENCE * (1 - held))


def _with_peers(grounding: Grounding, peers: Sequence[Sequence[Witness]]) -> dict[str, float]:
    """A word that the context lacks counts for less the more peers use it too."""
    lone = (
        word.weight
        * (1 - fmean([any(w.source.holds(word) for w in peer) for peer in peers] or [0])) ** 2
        for word in grounding.missing
    )
    return {**grounding.signals, "lone_words": math.log1p(sum(lone))}


def _backing(
    claim: Claim,
    asked: PassageIndex,
    voices: Sequence[Sequence[Witness]],
    said: Sequence[Sequence[Support]],
) -> dict[str, float]:
    findings = [(voice, found) for voice, found in zip(voices, said, strict=True) if voice]
    words = [word for word in claim.statement.words if not asked.holds(word)]
    # Each model's share of answers that hold a word, and then the model that holds it most.
    held = {
        word: max(fmean(w.source.holds(word) for w in v) for v, _ in findings) for word in words
    }
    support = [fmean(one.support for one in found) for _, found in findings]
    best = max(one.support for _, found in findings for one in found)
    lone = [
        word for word in words if not held[word] and (best < _PLAINLY_THE_SAME or word.is_value)
    ]
    size = sum(word.weight for word in words) + 2
    return {
        "lone_share": sum(word.weight for word in lone) / size,
        "rare_share": sum(word.weight * (1 - held[word]) for word in words) / size,
        "lone_value": float(any(word.is_value for word in lone)),
        "lone_name": float(any(word.is_name for word in lone)),
        "rare_fact": max((1 - held[w] for w in words if w.is_value or w.is_name), default=0.0),
        "far_from_best": 1 - best,
        "far_from_all": 1 - fmean(support),
        "contradicted": fmean(fmean(one.contradiction for one in found) for _, found in findings),
    }
