"""Labelled drafts, and the test of "the error is above the target" at each threshold."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from uncertainty_guard.evaluation.analysis.metrics import Floats

Ints = NDArray[np.intp]

_MOST_STAKED = 0.9
"""The share of its wealth that the test may lose on one group."""


@dataclass(frozen=True)
class Steps:
    """Each is a threshold from which one draft's delivery, or its being wrong, changes by ±1."""

    draft: Ints
    at: Floats
    delivered: Floats
    wrong: Floats


@dataclass(frozen=True)
class Trial:
    scores: Floats
    """NaN for a draft that no threshold delivers."""
    groups: Ints
    """Each draft's group. The groups are independent, and are numbered from 0 in random order."""
    steps: Steps

    @classmethod
    def of(cls, scores: Floats, wrong: NDArray[np.bool_], groups: Ints | None = None) -> Trial:
        """Drafts that are delivered whole at their score, or not at all."""
        scored = np.flatnonzero(~np.isnan(scores))
        steps = Steps(scored, scores[scored], np.ones(len(scored)), wrong[scored].astype(float))
        return cls(scores, np.arange(len(scores)) if groups is None else groups, steps)

    @property
    def size(self) -> int:
        return int(self.groups.max(initial=-1)) + 1

    def counts(self, grid: Floats, first_group: int = 0) -> tuple[Floats, Floats]:
        """At each threshold, how many drafts are delivered, and how many of those are wrong."""
        tested = self.groups[self.steps.draft] >= first_group
        places = np.searchsorted(grid, self.steps.at[tested])
        delivered, wrong = (
            np.bincount(places, change[tested], len(grid) + 1)[:-1].cumsum()
            for change in (self.steps.delivered, self.steps.wrong)
        )
        return delivered, wrong

    def p_values(self, grid: Floats, first_group: int, max_error: float, failure: float) -> Floats:
        if self.size == len(self.groups):
            delivered, wrong = self.counts(grid, first_group)
            return p_value(wrong, delivered, max_error)
        steps, margins = self.steps, np.zeros((self.size, len(grid) + 1))
        groups = self.groups[steps.draft]
        gained = (max_error * steps.delivered - steps.wrong) / np.bincount(self.groups)[groups]
        np.add.at(margins, (groups, np.searchsorted(grid, steps.at)), gained)
        return _by_betting(margins[first_group:, :-1].cumsum(axis=1), max_error, failure)


def p_value(errors: Any, accepted: Any, max_error: float) -> Floats:
    """The chance of so few errors if the true rate were `max_error`. 1 if nothing is accepted."""
    return np.asarray(binom.cdf(errors, accepted, max_error))


def _by_betting(margins: Floats, max_error: float, failure: float) -> Floats:
    """The test of Waudby-Smith and Ramdas (arXiv 2010.09686), with a column for each threshold.

    A group's margin is at least `max_error` - 1, and has a mean of at most 0 if the error is too
    high. Each stake depends only on earlier groups, so wealth then reaches 1 / p with chance p.
    """
    seen = np.arange(1, len(margins) + 1)[:, None]
    earlier = np.cumsum(margins**2, axis=0) - margins**2
    spread = (max_error * (1 - max_error) + earlier) / seen
    stakes = np.sqrt(-2 * math.log(failure) / (len(margins) * spread))
    stakes = np.minimum(stakes, _MOST_STAKED / (1 - max_error))
    richest: Floats = np.log1p(stakes * margins).cumsum(axis=0).max(axis=0, initial=0)
    return np.exp(-richest)
