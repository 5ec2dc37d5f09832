"""Learn-then-Test (arXiv 2110.01052): the loosest threshold with a guaranteed error rate.

Each threshold of a grid gets a test of "its error is above the target". The tests
run from strict to loose as a fallback procedure (Wiens 2003): a few starts each hold a part of the
allowed chance of failure, a test that passes hands its part on, and one that fails loses it. So
an early error costs one start and not the run, and the error need not rise with the score.

The guarantee needs the grid and the starts to be independent of the rows that are tested. They
come from the number of labels and from the scores of other rows, and never from a label.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

from uncertainty_guard.evaluation.analysis.metrics import Floats

Ints = NDArray[np.intp]

_MOST_STAKED = 0.9
"""The share of its wealth that the test may lose on one group."""
_GRID_STEP = 0.005
_ROUND_UP = Context(prec=6, rounding=ROUND_CEILING)
_MOST_LABELS = 1_000_000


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


@dataclass(frozen=True)
class Certified:
    threshold: float
    tested: int
    accepted: int
    errors: int
    p_value: float


@dataclass(frozen=True)
class _Plan:
    held_out: int
    """How many labelled groups are used to place the grid, and so are not tested."""
    coverages: Floats
    """Where to test, as the share accepted. The last is 1, and accepts every score."""
    levels: Floats
    """The chance of failure that each place starts with. They add up to 1 - confidence."""


def certify(trial: Trial, spare: Floats, max_error: float, confidence: float) -> Certified | None:
    """The loosest threshold that passes its test, or None if none does.

    `spare` are the scores of drafts that share no group with the trial's.
    """
    plan = _plan(trial.size, len(spare), max_error, confidence)
    is_scored, is_tested = ~np.isnan(trial.scores), trial.groups >= plan.held_out
    others = np.concatenate([spare, trial.scores[is_scored & ~is_tested]])
    if not (is_scored & is_tested).any():
        return None
    grid = _grid(others, plan.coverages)
    p_values = trial.p_values(grid, plan.held_out, max_error, 1 - confidence)
    last = _last_passed(p_values, plan.levels)
    if last is None:
        return None
    # Above the highest score all thresholds have one p-value, so the sequence may go on down
    # from infinity to that score, which spares the user a threshold that means nothing.
    threshold = trial.scores[is_scored & is_tested].max() if grid[last] == math.inf else grid[last]
    accepted, errors = (round(count[last]) for count in trial.counts(grid, plan.held_out))
    tested = int(is_tested.sum())
    return Certified(_rounded_up(threshold), tested, accepted, errors, float(p_values[last]))


def fewest_labels(max_error: float, failure: float) -> int:
    """The accepted rows that a test at this chance of failure needs, even with no error."""
    return math.ceil(math.log(failure) / math.log1p(-max_error))


def labels_needed(
    scores: Floats, wrong: NDArray[np.bool_], max_error: float, confidence: float
) -> int | None:
    """About how many labels would certify, at the error rates seen. None if no number would."""
    ranked = np.sort(scores)
    errors = np.searchsorted(np.sort(scores[wrong]), ranked, side="right")
    rates = errors / np.searchsorted(ranked, ranked, side="right")
    # A clean run among the first few rows says little about what more labels would show.
    fewest_rows = min(len(scores), max(20, len(scores) // 10))
    labels = max(len(scores) + 1, fewest_labels(max_error, 1 - confidence))
    while labels <= _MOST_LABELS:
        plan = _plan(labels, 0, max_error, confidence)
        rows = np.maximum(np.ceil(plan.coverages * len(scores)).astype(int), fewest_rows)
        accepted = np.floor(plan.coverages * (labels - plan.held_out))
        expected = np.ceil(accepted * rates[rows - 1]) if len(scores) else 0
        if _last_passed(p_value(expected, accepted, max_error), plan.levels) is not None:
            return labels
        labels = int(Context(prec=2, rounding=ROUND_CEILING).create_decimal(labels * 1.1))
    return None


def _plan(labels: int, spare: int, max_error: float, confidence: float) -> _Plan:
    failure = 1 - confidence
    held_out = max(0, min(200, max(10, labels // 20)) - spare)
    tested = max(1, labels - held_out)

    def first_hope(weight: float) -> float:
        """The least coverage for a start: a quarter more rows than the fewest that could pass."""
        return 1.25 * fewest_labels(max_error, weight * failure) / tested

    if first_hope(0.5) >= 1:
        return _Plan(0, np.ones(1), np.array([failure]))
    scarcity = fewest_labels(max_error, failure) / tested
    if scarcity > 1 / 3:
        starts, weights = [first_hope(0.5), 1.0], [0.5, 0.5]
    else:
        # Chosen on simulated risk curves of many shapes. Nearly all goes to one main start; the
        # others cost little, and save a run where only few drafts, or nearly all, are safe.
        main = min(0.5, 1.3 * math.sqrt(scarcity))
        early = min(main, max(main / 2, first_hope(0.08)))
        starts, weights = [early, *np.linspace(main, 1, 4)], [0.08, 0.82, 0.03, 0.03, 0.04]
    coverages = np.union1d(starts, np.arange(starts[0], 1 - _GRID_STEP / 2, _GRID_STEP))
    levels = np.bincount(np.searchsorted(coverages, starts), weights) * failure
    return _Plan(held_out, coverages, levels.astype(float))


def _grid(other_scores: Floats, coverages: Floats) -> Floats:
    if len(coverages) == 1:
        return np.array([math.inf])
    other_scores = other_scores if len(other_scores) else np.zeros(1)
    # The grid goes on past the highest of these scores, which few rows would put too low.
    known = np.append(np.sort(other_scores), other_scores.max() + (np.ptp(other_scores) or 1))
    quantiles = np.interp(coverages[:-1], np.arange(1, len(known) + 1) / len(known), known)
    return np.array([*map(_rounded_up, quantiles), math.inf])


def _last_passed(p_values: Floats, levels: Floats) -> int | None:
    last, level = None, 0.0
    for place, (p, own) in enumerate(zip(p_values.tolist(), levels.tolist(), strict=True)):
        level += own
        if level > 0 and p <= level:
            last = place
        else:
            level = 0.0
    return last


def _rounded_up(score: float) -> float:
    """The score to six digits, for people to copy. Rounding up keeps that score accepted."""
    return float(_ROUND_UP.create_decimal(str(score)))
