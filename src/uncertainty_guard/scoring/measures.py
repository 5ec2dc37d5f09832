"""Names the numbers of one check that a fitted score may read.

Each rises with doubt, but for those in `OF_SHAPE`. One that could not be measured is left out.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np

from uncertainty_guard.core.evidence import MODEL, Evidence
from uncertainty_guard.estimators import likelihood
from uncertainty_guard.estimators.claims import DOUBTFUL
from uncertainty_guard.estimators.inputs import Inputs
from uncertainty_guard.scoring.by_claims import ByClaims
from uncertainty_guard.scoring.screen import Screened

PEER = "peer:"
OF_SHAPE = ("claims", "calls", "length")
"""What the draft looks like, which may count either way."""

OF_CLAIMS = ("second_worst_claim", "mean_claim", "all_claims", "context:", "answers:", "judge")
"""How the names begin of those that cutting a claim may lower."""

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
    measures = {
        "claims": math.log1p(sum(one.asserts for one in found.findings)),
        "calls": math.log1p(len(draft.calls)),
        "length": math.log1p(len(draft.text) + sum(len(repr(call.args)) for call in draft.calls)),
        "disputed_fields": math.log1p(sum(fields.values())),
        **dict(_of_voices(screened, inputs)),
        **dict(_of_claims(found)),
        **dict(_of_tokens(draft.logprobs or ())),
        **dict(_of_the_judge(evidence)),
    }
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


def _of_the_judge(evidence: Evidence) -> Named:
    if evidence.judges and not any(one.code == "judge_failed" for one in evidence.failures):
        yield "judge", math.log1p(sum(one.chance > DOUBTFUL for one in evidence.rulings))
