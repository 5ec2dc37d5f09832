"""What the model's own token probabilities say about one answer, or about its samples."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

Logprobs = Sequence[float]


def msp(logprobs: Logprobs) -> float:
    """The negative log-probability of the whole answer."""
    return 0.0 - sum(logprobs)


def ppl(logprobs: Logprobs) -> float:
    """The mean negative logprob of a token. As in the CoCoA paper, it is not exponentiated."""
    return msp(logprobs) / len(logprobs)


def mte(entropies: Sequence[float]) -> float:
    return fmean(entropies)


def mcse(samples: Sequence[Logprobs]) -> float:
    return fmean(map(msp, samples))


def mcnse(samples: Sequence[Logprobs]) -> float:
    return fmean(map(ppl, samples))
