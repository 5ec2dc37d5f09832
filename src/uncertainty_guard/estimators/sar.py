"""Shifting attention to relevance: tokens and samples weigh as much as they matter."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from uncertainty_guard.estimators.inputs import Array

_TEMPERATURE = 0.001


def token_sar(logprobs: Sequence[float], relevance: Array) -> float:
    """The mean negative logprob, weighted by relevance. If no token is relevant, all are equal."""
    weights = relevance if relevance.sum() > 0 else None
    return float(0.0 - np.average(logprobs, weights=weights))


def sentence_sar(log_probabilities: Sequence[float], among_samples: Array) -> float:
    weights = np.maximum(among_samples, 0) / _TEMPERATURE
    np.fill_diagonal(weights, 1)
    # In logs throughout, since a long answer's probability underflows.
    with np.errstate(divide="ignore"):
        terms = np.log(weights) + np.asarray(log_probabilities)
    return float(0.0 - np.logaddexp.reduce(terms, axis=1).mean())


def sar(
    logprobs: Sequence[Sequence[float]], relevance: Sequence[Array], among_samples: Array
) -> float:
    shifted = [-token_sar(*sample) for sample in zip(logprobs, relevance, strict=True)]
    return sentence_sar(shifted, among_samples)
