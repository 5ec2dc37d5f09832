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
from uncertainty_guard.estimators.claims import Signals
from uncertainty_guard.estimators.inputs import Inputs
from uncertainty_guard.scoring.by_claims import ByClaims
from uncertainty_guard.scoring.screen import Screened

PEER = "peer:"
OF_SHAPE = ("claims", "calls", "length")
"""What the draft looks like, which may count either way."""

OF_CLAIMS = ("second_worst_claim", "mean_claim", "all_claims", "context:", "answers:", "judge")
"""How the names begin of those that cutting a claim may lower."""

_OF_CONTEXT = (
    "lone_words",
    "missing_share",
    "far_from_premise",
    "not_entailed",
    "contradicts",
    "missing_value",
    "missing_name",
    "conflict",
)
_OF_ANSWERS = (
    "lone_share",
    "rare_share",
    "rare_fact",
    "far_from_all",
    "far_from_best",
    "contradicted",
)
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
        "claims": math.log1p(len(found.findings)),
        "calls": math.log1p(len(draft.calls)),
        "length": math.log1p(len(draft.text) + sum(len(repr(call.args)) for call in draft.calls)),
        "disputed_fields": math.log1p(sum(fields.values())),
        **dict(_of_voices(screened, inputs)),
        **dict(_of_claims(found, bool(evidence.context))),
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


def _of_claims(found: ByClaims, has_context: bool) -> Named:
    _, second, *_ = [*sorted(found.doubts, reverse=True), 0.0, 0.0]
    yield "second_worst_claim", second
    yield "mean_claim", fmean(found.doubts or [0.0])
    yield "all_claims", math.log1p(sum(found.doubts))
    inputs = [one.inputs for one in found.findings]
    # Code that the context quotes has no other signals.
    read = [one.context for one in inputs if one.context and "quoted" not in one.context]
    if read or has_context:
        yield from _worst("context", read, _OF_CONTEXT)
    yield from _worst("answers", [one.others for one in inputs if one.others], _OF_ANSWERS)


def _worst(witness: str, claims: Sequence[Signals], names: Sequence[str]) -> Named:
    return ((f"{witness}:{n}", max((one[n] for one in claims), default=0.0)) for n in names)


def _of_tokens(logprobs: Sequence[float]) -> Named:
    if logprobs:
        yield "logprobs:mean", math.log1p(likelihood.ppl(logprobs))
        yield "logprobs:worst", math.log1p(-min(logprobs))


def _of_the_judge(evidence: Evidence) -> Named:
    if not any(reason.code == "judge_failed" for reason in evidence.failures):
        yield "judge", math.log1p(sum(ruling.status != "supported" for ruling in evidence.rulings))
