"""Names the numbers of one check that a fitted score may read.

Each rises with doubt, but for those in `OF_SHAPE`. One that could not be measured is left out.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np

from uncertainty_guard.claims.finding import CONTEXT
from uncertainty_guard.claims.ruled import JUDGE
from uncertainty_guard.core.evidence import MODEL, Evidence
from uncertainty_guard.estimators import likelihood
from uncertainty_guard.estimators.claims import DOUBTFUL
from uncertainty_guard.estimators.inputs import Inputs
from uncertainty_guard.scoring.by_claims import ByClaims
from uncertainty_guard.scoring.screen import Screened

PEER = "peer:"
CALL_DISPUTE = "call_dispute"
OF_SHAPE = ("claims", "calls", "length")
"""What the draft looks like, which may count either way."""

OF_CLAIMS = ("second_worst_claim", "mean_claim", "all_claims", "context:", "answers:", "judge")
"""How the names begin of those that cutting a claim may lower."""

JUDGE_DOUBTS = "judge"
REFUTED = "refuted"
"""It is there only for a draft that a fitted score may not accept, and it gets no weight."""

_DIGITS = 5

Named = Iterator[tuple[str, float]]


def measures_of(
    evidence: Evidence,
    screened: Screened,
    inputs: Inputs,
    found: ByClaims,
    fields: Mapping[str, float],
) -> dict[str, float]:
    draft = screened.draft
    voices = dict(_of_voices(screened, inputs))
    measures = {
        "claims": math.log1p(sum(one.asserts for one in found.findings)),
        "calls": math.log1p(len(draft.calls)),
        "length": math.log1p(len(draft.text) + sum(len(repr(call.args)) for call in draft.calls)),
        "disputed_fields": math.log1p(sum(fields.values())),
        **voices,
        **dict(_of_claims(found)),
        **dict(_of_tokens(draft.logprobs or ())),
        **dict(_of_the_judge(evidence, found)),
    }
    if _is_refuted(found, voices):
        measures[REFUTED] = 1.0
    if found.dispute is not None:
        measures[CALL_DISPUTE] = found.dispute
    return {
        name: round(float(value), _DIGITS)
        for name, value in measures.items()
        if math.isfinite(value)
    }


def _of_voices(screened: Screened, inputs: Inputs) -> Named:
    voices = zip((MODEL, *screened.peers), inputs.to_each_model, strict=False)
    samples, *peers = ((name, np.clip(1 - voice, 0, 1)) for name, voice in voices)
    if samples[1].size:
        yield "samples", samples[1].mean()
    yield from ((PEER + name, apart.mean()) for name, apart in peers)


def _of_claims(found: ByClaims) -> Named:
    _, second, *_ = [*sorted(found.doubts, reverse=True), 0.0, 0.0]
    yield "second_worst_claim", second
    yield "mean_claim", fmean(found.doubts or [0.0])
    yield "all_claims", math.log1p(sum(found.doubts))
    for name in {name for one in found.findings for name in one.signals}:
        yield name, max(one.signals.get(name, 0.0) for one in found.findings)


def _of_tokens(logprobs: Sequence[float]) -> Named:
    if logprobs:
        yield "logprobs:mean", math.log1p(likelihood.ppl(logprobs))
        yield "logprobs:worst", math.log1p(-min(logprobs))


def _of_the_judge(evidence: Evidence, found: ByClaims) -> Named:
    if not any(one.judge in evidence.judges for one in evidence.rulings):
        return
    ruled = [one for one in found.findings if one.witness == JUDGE]
    yield JUDGE_DOUBTS, math.log1p(sum(one.is_doubtful for one in ruled))
    for name in {name for one in found.findings for name in one.doubts_by_judge}:
        yield f"judge:{name}", max(one.doubts_by_judge.get(name, 0.0) for one in found.findings)


def _is_refuted(found: ByClaims, voices: Mapping[str, float]) -> bool:
    """Peers that are split on a lone answer refute nothing, since labels may show whom to trust."""
    is_backed = any(name.startswith(PEER) and apart < DOUBTFUL for name, apart in voices.items())
    is_split = is_backed and sum(one.asserts for one in found.findings) == 1
    return any(
        one.is_proven
        or (one.status == "contradicted" and (one.witness in (CONTEXT, JUDGE) or not is_split))
        for one in found.findings
        if one.is_doubtful
    )
