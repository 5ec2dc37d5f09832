"""The method `fitted`: a score whose weights were learnt from a user's labels."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Annotated

import numpy as np
from pydantic import Field

from uncertainty_guard.core.evidence import MAX_ANSWERS
from uncertainty_guard.core.verdict import Reason, Verdict
from uncertainty_guard.estimators.claims import DOUBTFUL
from uncertainty_guard.estimators.methods import CLAIM_METHODS
from uncertainty_guard.scoring.measures import JUDGE_DOUBTS, OF_CLAIMS, OF_SHAPE, PEER, REFUTED

FITTED = "fitted"
BUILT_IN = "built_in"
SIGNAL = "signal:"
_SILENT_PEERS = "silent_peers"
_OWN_SHARE = 0.02
"""The part of a score that is the chance itself, so that ties in the built-in score are broken."""

Finite = Annotated[float, Field(allow_inf_nan=False)]


@dataclass(frozen=True)
class FittedScore:
    """A logistic model, whose chance of error is then put on the built-in score's scale.

    On that scale one threshold serves both the draft and its claims.
    """

    bias: Finite
    weights: dict[str, Finite]
    if_missing: dict[str, Finite]
    """For each input, the most doubtful value that was seen."""
    peer_count: Annotated[int, Field(ge=0, le=MAX_ANSWERS)]
    """How many peers usually answered."""
    chances: tuple[Finite, ...]
    scores: tuple[Finite, ...]
    """For each of `chances`, the built-in score that as many drafts lay below."""
    ranges: dict[str, tuple[Finite, Finite]] = field(default_factory=dict)
    """For each input, the lowest and the highest value that was seen."""

    def __post_init__(self) -> None:
        if self.weights.keys() != self.if_missing.keys():
            raise ValueError("each weight needs one value in if_missing")
        if any(weight < 0 and not is_two_sided(name) for name, weight in self.weights.items()):
            raise ValueError("a weight on disagreement cannot be negative")
        if any(low > high for low, high in self.ranges.values()):
            raise ValueError("a range is its lowest value, and then its highest")
        is_rising = all(list(values) == sorted(values) for values in (self.chances, self.scores))
        if not self.chances or len(self.chances) != len(self.scores) or not is_rising:
            raise ValueError("chances and scores must be two rising lists of one length")

    @property
    def signals(self) -> set[str]:
        return {name.removeprefix(SIGNAL) for name in self.weights if name.startswith(SIGNAL)}

    def of(self, inputs: Mapping[str, float]) -> float:
        given = with_pooled_peers(inputs, self.peer_count)
        terms = (weight * self._held(name, given) for name, weight in self.weights.items())
        chance = (1 + math.tanh((self.bias + sum(terms)) / 2)) / 2
        on_scale = float(np.interp(chance, self.chances, self.scores))
        score = round((1 - _OWN_SHARE) * on_scale + _OWN_SHARE * chance, 12)
        return max(score, inputs[BUILT_IN]) if REFUTED in inputs else score

    def _held(self, name: str, given: Mapping[str, float]) -> float:
        if name not in given:
            return self.if_missing[name]
        low, high = self.ranges.get(name, (-math.inf, math.inf))
        # No weight is trusted beyond what was seen, but more disagreement still adds doubt.
        return max(low, min(given[name], high) if is_two_sided(name) else given[name])

    def of_the_rest(self, verdict: Verdict, text: str) -> float:
        """The least that `text` could score, which is the draft without its doubtful claims.

        A signal or a silent peer is not cut away with them.
        """
        left = [one for one in verdict.claims if one["status"] != "no_claim"]
        scores = [one["score"] for one in left if not verdict.doubts(one)]
        inputs = inputs_of(verdict, max(scores, default=0))
        inputs.pop(REFUTED, None)
        inputs |= {name: 0.0 for name in inputs if name.startswith(OF_CLAIMS)}
        return self.of(
            inputs | {"claims": math.log1p(len(scores)), "length": math.log1p(len(text))}
        )

    def applied(self, verdict: Verdict) -> Verdict:
        """`verdict` is the built-in method's. Without a score from that, there is none."""
        named = replace(verdict, method=FITTED, fitted_from=verdict.method)
        if verdict.score is None:
            return named
        score = self.of(inputs_of(verdict, verdict.score))
        if is_refuted(verdict) and verdict.threshold is not None:
            named = replace(named, threshold=min(verdict.threshold, DOUBTFUL))
        if math.isnan(score):
            reasons = (
                Reason("not_finite", f"{FITTED} did not come out as a number."),
                *named.reasons,
            )
            return replace(named, status="unscored", score=None, reasons=reasons)
        return replace(named, score=score, scores={**verdict.scores, FITTED: score})


def is_two_sided(name: str) -> bool:
    """Whether the labels decide if a high value of this input is good or bad."""
    return name in OF_SHAPE or name.startswith(SIGNAL)


def is_refuted(verdict: Verdict) -> bool:
    """Such a draft keeps its built-in score or a higher one, and the default threshold at most."""
    return verdict.built_in_method in CLAIM_METHODS and REFUTED in verdict.measures


def inputs_of(verdict: Verdict, built_in: float) -> dict[str, float]:
    signals = {SIGNAL + name: value for name, value in verdict.signals.items()}
    lost = {reason.source for reason in verdict.reasons} & set(verdict.counts.get("peers", ()))
    silent = sum(PEER + name not in verdict.measures for name in lost if name)
    measures = verdict.measures
    if verdict.built_in_method not in CLAIM_METHODS:
        # Claims that were only scored on the side may not be scored under the policy.
        of_claims = (*OF_CLAIMS, "claims", REFUTED)
        measures = {k: v for k, v in measures.items() if not k.startswith(of_claims)}
    return {BUILT_IN: built_in, **measures, **signals, _SILENT_PEERS: silent}


def with_pooled_peers(inputs: Mapping[str, float], peer_count: int) -> dict[str, float]:
    """Each peer that was asked in vain, or is short of `peer_count`, disagrees fully."""
    inputs = dict(inputs)
    heard = [value for name, value in inputs.items() if name.startswith(PEER)]
    silent = max(int(inputs.pop(_SILENT_PEERS, 0)), peer_count - len(heard))
    # Where a judge has ruled on a declared context, no peer was asked for an answer.
    if not (apart := heard + [1.0] * silent) or (JUDGE_DOUBTS in inputs and not heard):
        return inputs
    pooled = {"peers": fmean(apart), "nearest_peer": min(apart), "furthest_peer": max(apart)}
    if (built_in := inputs.get(BUILT_IN)) is not None:
        # The built-in score takes a silent peer to be like those that spoke.
        pooled[BUILT_IN] = built_in + max(0.0, 1 - built_in) * (1 - len(heard) / len(apart))
    return {**inputs, **pooled}
