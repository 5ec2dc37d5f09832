"""Adaptive sampling's rule: stop once more answers are unlikely to change the decision.

The score is linear in the draft's distance from each answer, so the decision turns on the mean
distance of the answers still to come. That mean is forecast with a Pólya urn: the next answer
looks like those seen so far, or is drawn from a prior in which answers mostly agree or conflict.
benchmarks/adaptive.py chooses its constants from recorded answers.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from uncertainty_guard.claims.finding import CONTEXT
from uncertainty_guard.claims.joined import is_a_phrase
from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.evidence import MODEL, Evidence
from uncertainty_guard.core.verdict import Verdict
from uncertainty_guard.estimators import claims, likelihood
from uncertainty_guard.estimators.inputs import Array, Inputs, Need
from uncertainty_guard.estimators.methods import CLAIM_METHODS, METHODS
from uncertainty_guard.scoring.compare import Comparer, measure
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.scoring.screen import screen
from uncertainty_guard.scoring.thresholds import scale_for

Adaptive = Literal["waves", "early"]

Estimate = Callable[[Mapping[str, Array]], float]

FIRST_WAVE = 2
SURE = 0.15
"""The local reader is sure of a draft that it scores no higher than this."""
TOLERANCE = 0.075
"""The chance of a changed decision at which to stop."""
LAST_PEER_TOLERANCE = 0.2
"""The same for an early return, when only one peer is still awaited."""
PRIOR_WEIGHT = 1.0
"""The prior counts as this many answers."""
_PRIOR_MEAN, _PRIOR_SQUARE = 0.5, 0.45
_ONE_BY_ONE = {Need.DRAFT_TO_SAMPLES, Need.DRAFT_TO_PEERS}
_FROM_THE_DRAFT = {Need.LOGPROBS, Need.ENTROPIES}


def require_stoppable(method: str) -> None:
    reads = METHODS[method].reads
    if method in CLAIM_METHODS:
        return
    if not reads & _ONE_BY_ONE or reads - _ONE_BY_ONE - _FROM_THE_DRAFT:
        raise SettingsError(
            f"{method} cannot be sampled adaptively. Use auto, a draft_* method or plain CoCoA."
        )


def stopping_thresholds(scorer: Scorer, has_peers: bool, has_samples: bool) -> dict[str, float]:
    found = {
        method: scorer.threshold(method) for method in scorer.candidates(has_peers, has_samples)
    }
    return {method: value for method, value in found.items() if value is not None}


def in_order(counts: Mapping[str, int]) -> list[str]:
    """One answer from each peer, then a sample, and round again."""
    names = sorted(counts, key=lambda name: name == MODEL)
    rounds = range(max(counts.values(), default=0))
    return [name for turn in rounds for name in names if turn < counts[name]]


def peers_first(order: Sequence[str]) -> list[str]:
    """Beside a declared context, samples count only for a short answer or where no peer is."""
    return sorted(order, key=lambda name: name == MODEL)


def next_wave(
    scorer: Scorer,
    evidence: Evidence,
    comparer: Comparer,
    waiting: Sequence[str],
    is_early: bool = False,
) -> int:
    """How many of the `waiting` answers to ask for: the fewest that could settle it, or 0."""
    verdict = scorer.score(evidence, comparer=comparer)
    screened = screen(evidence)
    if screened.draft.flaw:
        return 0
    by_claims = verdict.method in CLAIM_METHODS
    if evidence.rests_on_context and by_claims and (evidence.draft.calls or evidence.schemas):
        # Only other answers can say whether a tool should be called, and how.
        return min(FIRST_WAVE, len(waiting))
    if verdict.score is None or verdict.threshold is None or verdict.conditions:
        return len(waiting)
    if by_claims and (needed := _needed_by_claims(verdict, evidence, waiting)) is not None:
        return needed
    inputs = measure(screened, METHODS[verdict.method].reads, comparer, same_above=1)
    voices = dict(zip((MODEL, *screened.peers), inputs.to_each_model, strict=True))
    is_last_peer = is_early and len(set(waiting)) == 1 and MODEL not in waiting
    tolerance = LAST_PEER_TOLERANCE if is_last_peer else TOLERANCE
    estimate = _estimator(verdict, inputs, bool(evidence.draft.calls))
    for size in range(len(waiting)):
        # Suppose that the next answers go the way that the score leans.
        hoped = _with(voices, waiting[:size], float(verdict.confident))
        if _chance_of_a_change(verdict, estimate, hoped, waiting[size:]) <= tolerance:
            return size
    return len(waiting)


def replay(scorer: Scorer, evidence: Evidence, comparer: Comparer) -> tuple[Evidence, int]:
    """The part of recorded evidence that waves would have asked for, and the number of waves."""
    recorded = {MODEL: evidence.samples, **evidence.peers}
    order = in_order({name: len(answers) for name, answers in recorded.items()})
    is_context_first = evidence.is_declared and scorer.reads_claims
    order, asked, waves = (peers_first(order), 0, 0) if is_context_first else (order, FIRST_WAVE, 1)
    while asked < len(order):
        counts = Counter(order[:asked])
        part = replace(
            evidence,
            samples=evidence.samples[: counts[MODEL]],
            peers={name: answers[: counts[name]] for name, answers in evidence.peers.items()},
            unasked=dict(Counter(order[asked:])),
        )
        if not (more := next_wave(scorer, part, comparer, order[asked:])):
            return part, waves
        asked, waves = asked + more, waves + 1
    return evidence, waves


def _chance_of_a_change(
    verdict: Verdict, estimate: Estimate, voices: Mapping[str, Array], waiting: Sequence[str]
) -> float:
    from scipy.special import betainc

    best, worst = (estimate(_with(voices, waiting, fill)) for fill in (1.0, 0.0))
    room = (verdict.threshold or 0.0) - best
    if not 0 <= room < worst - best:
        return float((room >= 0) != verdict.confident)
    if verdict.method in ("draft_tu", "claim_tu"):
        # A model's answers are one voice, and its agreement with itself says nothing of peers.
        seen = [1 - voice.mean() for name, voice in voices.items() if name != MODEL]
        draws = len(set(waiting))
    else:
        seen, draws = list(1 - voices[MODEL]), len(waiting)
    distances, weight = np.clip(seen, 0, 1), len(seen) + PRIOR_WEIGHT
    mean = (distances.sum() + PRIOR_WEIGHT * _PRIOR_MEAN) / weight
    spread = ((distances**2).sum() + PRIOR_WEIGHT * _PRIOR_SQUARE) / weight - mean**2
    variance = spread * (weight / draws + 1) / (weight + 1)
    sharpness = mean * (1 - mean) / variance - 1
    stays_within = float(betainc(mean * sharpness, (1 - mean) * sharpness, room / (worst - best)))
    return 1 - stays_within if verdict.confident else stays_within


def _with(voices: Mapping[str, Array], more: Sequence[str], similarity: float) -> dict[str, Array]:
    longer = {
        name: np.append(voices.get(name, ()), [similarity] * count)
        for name, count in Counter(more).items()
    }
    return {**voices, **longer}


def _estimator(verdict: Verdict, inputs: Inputs, is_call: bool) -> Estimate:
    """The score, from the draft's similarity to each model's answers."""

    def of_whole_answers(voices: Mapping[str, Array]) -> float:
        # Only the draft's row of each matrix is given, which is all that these methods read.
        own = np.append(1.0, voices[MODEL])[None]
        across = tuple(voice[None] for name, voice in voices.items() if name != MODEL)
        return METHODS[verdict.method].estimate(replace(inputs, own=own, across=across, unasked=0))

    def of_the_answering_claim(voices: Mapping[str, Array]) -> float:
        token_term = likelihood.ppl(inputs.logprobs) if verdict.method == "claim_cocoa" else None
        distances = [np.clip(1 - voice, 0, 1) for voice in voices.values()]
        scale = scale_for(verdict.similarity, verdict.method, is_call)
        return claims.of_answer(distances, token_term, scale)

    return of_the_answering_claim if verdict.method in CLAIM_METHODS else of_whole_answers


def is_sure(verdict: Verdict, evidence: Evidence) -> bool:
    """Whether the local reader has cleared every claim so plainly that nobody need be asked."""
    is_stated = any(claim.status != "no_claim" for claim in verdict.claims)
    # The wrong name stands in the context too, so finding a short answer there settles nothing.
    is_short = is_a_phrase(evidence.draft.text) and not evidence.objects
    return is_stated and not is_short and verdict.score is not None and verdict.score <= SURE


def _needed_by_claims(verdict: Verdict, evidence: Evidence, waiting: Sequence[str]) -> int | None:
    """None for a short answer or a call, whose distances can be forecast."""
    stated = [claim for claim in verdict.claims if claim.status != "no_claim"]
    if evidence.draft.calls:
        # The forecast knows the calls alone, and not what the text beside them claims.
        return len(waiting) if stated else None
    is_short = is_a_phrase(evidence.draft.text)
    if evidence.is_declared:
        # Other answers can add to the doubt of a declared context, and never take it away.
        is_lost = any(verdict.doubts(claim) and claim.source == CONTEXT for claim in stated)
        if is_lost or is_sure(verdict, evidence):
            return 0
    is_one_answer = len(verdict.claims) == 1 and verdict.claims[0].role == "answer"
    if is_one_answer and stated[0].source != CONTEXT and not evidence.rests_on_context:
        return None
    if evidence.is_declared and any(evidence.peers) and not is_short:
        return sum(name != MODEL for name in waiting)
    return len(waiting)
