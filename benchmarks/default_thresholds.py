"""Chooses the thresholds in thresholds.py, and prints their error and coverage.

    python benchmarks/default_thresholds.py --data FOLDER [--keep SCORES]

A threshold is the one that most separates wrong answers from right ones: the share of wrong ones
routed, less the share of right ones routed, with every file weighing the same. Those of `auto`
are then lowered as far as is needed to route a draft that all the others contradict, and that of
`draft_au` is raised to accept any rewording that `draft_tu` does.
"""

from __future__ import annotations

import argparse

import numpy as np
from detection import has, table
from detection_runs import NINE, Run, add_arguments, runs

from uncertainty_guard.scoring.thresholds import defaults_for, highest_allowed

# Two significant digits, from 0.001 to 9.9.
CANDIDATES = [round(digits * 10.0**power, 4) for power in range(-4, 0) for digits in range(10, 100)]
NEAR_BEST = 0.01
"""The curve is flat near its top, so the middle of all that come this close is steadier."""


def scores_of(run: Run, method: str) -> np.ndarray:
    return np.array([np.inf if score is None else score for score in run.scores[method]])


def separation(run: Run, method: str) -> np.ndarray:
    routed = scores_of(run, method)[:, None] > np.array(CANDIDATES)
    right = np.array(run.correct)
    return routed[~right].mean(axis=0) - routed[right].mean(axis=0)


def choose(found: list[Run], method: str) -> float:
    curve = np.mean([separation(run, method) for run in found], axis=0)
    contradiction = defaults_for(found[0].similarity).contradiction
    highest = highest_allowed(method, contradiction)
    near_best = np.flatnonzero(curve >= curve.max() - NEAR_BEST)
    best = CANDIDATES[near_best[len(near_best) // 2]]
    if method == "draft_au":
        # Recorded samples mostly repeat a draft word for word, and a chat model's reword it.
        best = max(best, highest_allowed("draft_tu", contradiction))
    return max(value for value in CANDIDATES if value <= best and value < highest)


def outcome(run: Run, method: str, threshold: float | np.ndarray) -> np.ndarray:
    """Rows, the accepted ones, the wrong ones among them, and all wrong ones."""
    accepted, wrong = scores_of(run, method) <= threshold, ~np.array(run.correct)
    return np.array([len(wrong), accepted.sum(), (accepted & wrong).sum(), wrong.sum()])


def shares(counts: np.ndarray) -> list[object]:
    rows, accepted, missed, wrong = counts
    return [
        rows,
        f"{wrong / rows:.0%}",
        f"{accepted / rows:.0%}",
        f"{missed / max(1, accepted):.0%}",
    ]


def by_method(similarity: str, found: list[Run]) -> list[list[object]]:
    rows = []
    for method in NINE:
        usable = [run for run in found if has(run, method)]
        if not usable:
            continue
        threshold = choose(usable, method)
        fitted = sum(outcome(run, method, threshold) for run in usable)
        held_out = ["n/a"] * 4
        if len(usable) > 1:
            others = [[other for other in usable if other is not run] for run in usable]
            pairs = zip(usable, others, strict=True)
            held_out = shares(
                sum(outcome(run, method, choose(rest, method)) for run, rest in pairs)
            )
        built_in = defaults_for(similarity).thresholds[method]
        rows.append([similarity, method, threshold, built_in, *shares(fitted), *held_out[2:]])
    return rows


def auto_outcome(run: Run) -> list[object]:
    thresholds = np.array([defaults_for(run.similarity).thresholds[m] for m in run.deciding])
    return [run.similarity, run.file, *shares(outcome(run, "auto", thresholds))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_arguments(parser)
    found = list(runs(parser.parse_args()))
    names = dict.fromkeys(run.similarity for run in found)
    columns = ("rows", "wrong", "coverage", "error")
    table(
        "Thresholds, then the same with each file left out of the choice",
        ("similarity", "method", "chosen", "built in", *columns, "coverage", "error"),
        (
            row
            for name in names
            for row in by_method(name, [r for r in found if r.similarity == name])
        ),
    )
    table(
        "`auto` at its built-in thresholds",
        ("similarity", "file", *columns),
        map(auto_outcome, found),
    )


if __name__ == "__main__":
    main()
