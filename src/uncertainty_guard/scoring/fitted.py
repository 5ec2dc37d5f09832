"""The method `fitted`: a score whose weights were learnt from a user's labels."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Annotated

import numpy as np
from pydantic import Field

from uncertainty_guard.core.evidence import MAX_ANSWERS
from uncertainty_guard.core.verdict import Reason, Verdict
from uncertainty_guard.scoring.measures import OF_CLAIMS, OF_SHAPE, PEER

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

    def __post_init__(self) -> None:
        if self.weights.keys() != self.if_missing.keys():
            raise ValueError("each weight needs one value in if_missing")
        if any(weight < 0 and not is_two_sided(name) for name, weight in self.weights.items()):
            raise ValueError("a weight on disagreement cannot be negative")
        is_rising = all(list(values) == sorted(values) for values in (self.chances, self.scores))
        if not self.chances or len(self.chances) != len(self.scores) or not is_rising:
            raise ValueError("chances and scores must be two rising lists of one length")

    @property
    def signals(self) -> set[str]:
        return {name.removeprefix(SIGNAL) for name in self.weights if name.startswith(SIGNAL)}

    def of(self, inputs: Mapping[str, float]) -> float:
        given = with_pooled_peers(inputs, self.peer_count)
        terms = (w * given.get(name, self.if_missing[name]) for name, w in self.weights.items())
        chance = (1 + math.tanh((self.bias + sum(terms)) / 2)) / 2
        on_scale = float(np.interp(chance, self.chances, self.scores))
        return round((1 - _OWN_SHARE) * on_scale + _OWN_SHARE * chance, 12)

    def of_the_rest(self, verdict: Verdict, text: str) -> float:
        """The least that `text` could score, which is the draft without its doubtful claims.

        A signal or a silent peer is not cut away with them.
        """
        left = [one for one in verdict.claims if one["status"] != "no_claim"]
        scores = [one["score"] for one in left if not verdict.doubts(one)]
        inputs = inputs_of(verdict, max(scores, default=0))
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


def inputs_of(verdict: Verdict, built_in: float) -> dict[str, float]:
    signals = {SIGNAL + name: value for name, value in verdict.signals.items()}
    lost = {reason.source for reason in verdict.reasons} & set(verdict.counts.get("peers", ()))
    silent = sum(PEER + name not in verdict.measures for name in lost if name)
    return {BUILT_IN: built_in, **verdict.measures, **signals, _SILENT_PEERS: silent}


def with_pooled_peers(inputs: Mapping[str, float], peer_count: int) -> dict[str, float]:
    """Each peer that was asked in vain, or is short of `peer_count`, disagrees fully."""
    inputs = dict(inputs)
    heard = [value for name, value in inputs.items() if name.startswith(PEER)]
    silent = max(int(inputs.pop(_SILENT_PEERS, 0)), peer_count - len(heard))
    if not (apart := heard + [1.0] * silent):
        return inputs
    pooled = {"peers": fmean(apart), "nearest_peer": min(apart), "furthest_peer": max(apart)}
    if (built_in := inputs.get(BUILT_IN)) is not None:
        # The built-in score takes a silent peer to be like those that spoke.
        pooled[BUILT_IN] = built_in + max(0.0, 1 - built_in) * (1 - len(heard) / len(apart))
    return {**inputs, **pooled}
