"""How often `calibrate` breaks its target, and how much it keeps, where the true risk is known.

python benchmarks/calibration_simulated.py
"""

from __future__ import annotations

import argparse
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from uncertainty_guard.evaluation.calibration.risk_control import Trial, certify

MAX_ERROR, CONFIDENCE = 0.1, 0.9
FINE = (np.arange(10_000) + 0.5) / 10_000
"""Equally likely kinds of prompt, from the most certain to the least."""


@dataclass(frozen=True)
class World:
    scores: np.ndarray
    risks: np.ndarray

    def draw(self, random: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
        kinds = random.integers(len(FINE), size=size)
        return self.scores[kinds], random.random(size) < self.risks[kinds]

    def truth(self, threshold: float | None) -> tuple[float, bool]:
        """The share accepted, and whether the target is broken."""
        accepted = self.scores <= (-np.inf if threshold is None else threshold)
        return accepted.mean(), accepted.any() and self.risks[accepted].mean() > MAX_ERROR


WORLDS = {
    "A: 0.02 + 0.4u": World(FINE, 0.02 + 0.4 * FINE),
    "B: 0.11 everywhere": World(FINE, np.full(len(FINE), 0.11)),
    "0.101 everywhere": World(FINE, np.full(len(FINE), 0.101)),
    "A, ten distinct scores": World(np.floor(FINE * 10) / 10, 0.02 + 0.4 * FINE),
    "confident errors": World(FINE, np.where(FINE < 0.05, 0.3, 0.02 + 0.3 * FINE**3)),
    "waves": World(FINE, 0.1 - 0.08 * np.sin(FINE * 14) + 0.01 * FINE),
    "steep": World(FINE, 0.01 + 0.9 * FINE**4),
}


def ours(scores: np.ndarray, wrong: np.ndarray) -> float | None:
    found = certify(Trial.of(scores, wrong), np.empty(0), MAX_ERROR, CONFIDENCE)
    return found.threshold if found else None


def observed(scores: np.ndarray, wrong: np.ndarray) -> float | None:
    """The loosest cut whose observed error meets the target, which guarantees nothing."""
    grid, accepted, errors = _counts(scores, wrong)
    return max(grid[(accepted > 0) & (errors <= MAX_ERROR * accepted)], default=None)


def fixed_sequence(scores: np.ndarray, wrong: np.ndarray) -> float | None:
    """The textbook test, from a score of 0.2. It is told the scores' scale, and ours is not."""
    grid, accepted, errors = (column[3:] for column in _counts(scores, wrong))
    passed = np.cumprod(binom.cdf(errors, accepted, MAX_ERROR) <= 1 - CONFIDENCE).astype(bool)
    return max(grid[passed], default=None)


def _counts(scores: np.ndarray, wrong: np.ndarray) -> tuple[np.ndarray, ...]:
    grid = np.arange(1, 21) / 20
    return grid, *(np.searchsorted(np.sort(s), grid, "right") for s in (scores, scores[wrong]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4_000)
    trials = parser.parse_args().trials
    print("Each cell: mean coverage (share of trials that broke the target)\n")
    print("| risk | labels | calibrate | fixed sequence | observed error |\n|---|---|---|---|---|")
    for name, world in WORLDS.items():
        for size in (500, 2_000):
            random = np.random.default_rng(0)
            draws = (world.draw(random, size) for _ in range(trials))
            rules = (ours, fixed_sequence, observed)
            found = np.mean(
                [[world.truth(rule(*draw)) for rule in rules] for draw in draws], axis=0
            )
            cells = " | ".join(f"{kept:.1%} ({broken:.1%})" for kept, broken in found)
            print(f"| {name} | {size:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
