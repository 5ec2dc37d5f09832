"""How well each similarity, and each method that compares whole answers, finds wrong ones.

    python benchmarks/detection.py --data FOLDER [--similarity default cosine] [--keep SCORES]

An unscored row counts as the least certain, since the guard routes it.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Sequence

import numpy as np
from detection_runs import EQUAL_BUDGET, Run, add_arguments, runs

from uncertainty_guard.evaluation.analysis.metrics import Ranking, auroc

RESAMPLES = 1000


def with_interval(run: Run, method: str) -> str:
    if not has(run, method):
        return "n/a"
    ranking, random = Ranking.of(run.scores[method], run.correct), np.random.default_rng(0)
    draws = random.integers(len(run.correct), size=(RESAMPLES, len(run.correct)))
    low, high = np.nanpercentile([ranking.resampled(rows).auroc() for rows in draws], [2.5, 97.5])
    return f"{ranking.auroc():.3f} ({low:.2f}-{high:.2f})"


def has(run: Run, method: str) -> bool:
    return any(score is not None for score in run.scores.get(method, ()))


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    if body := list(rows):
        print(f"\n## {title}\n")
        for row in (header, ["---"] * len(header), *body):
            print("|", " | ".join(map(str, row)), "|")


def every_method(found: list[Run]) -> None:
    table(
        "Every method: AUROC (95% bootstrap interval), and processor time a check",
        ("file", "similarity", "rows", "method", "AUROC", "ms"),
        (
            (run.file, run.similarity, len(run.correct), method, with_interval(run, method), time)
            for run in found
            for method, seconds in run.seconds.items()
            for time in [f"{1000 * seconds:.1f}" if has(run, method) else "n/a"]
        ),
    )


def equal_budget(found: list[Run]) -> None:
    def paired(run: Run) -> Run:
        kept = [i for i, score in enumerate(run.scores["tu_of_3"]) if score is not None]
        scores = {name: [run.scores[name][i] for i in kept] for name in EQUAL_BUDGET}
        return Run(run.file, run.similarity, [], [run.correct[i] for i in kept], scores, {}, [])

    table(
        "AU against TU, with three answers each",
        ("file", "similarity", "rows", "AU", "TU"),
        (
            (
                run.file,
                run.similarity,
                len(run.correct),
                *(with_interval(run, m) for m in EQUAL_BUDGET),
            )
            for run in (paired(run) for run in found if has(run, "tu_of_3"))
        ),
    )


def cocoa_gains(found: list[Run]) -> None:
    def gain(run: Run, term: str) -> str:
        if not (has(run, term) and has(run, f"cocoa_{term}")):
            return "n/a"
        alone, joined = (
            Ranking.of(run.scores[m], run.correct).prr(0.5) for m in (term, f"cocoa_{term}")
        )
        return f"{alone:.3f} to {joined:.3f}"

    table(
        "PRR at 50%: each token term alone, then its CoCoA",
        ("file", "similarity", "MSP", "PPL", "MTE"),
        (
            (run.file, run.similarity, *(gain(run, term) for term in ("msp", "ppl", "mte")))
            for run in found
            if has(run, "msp")
        ),
    )


def accurate_gain(found: list[Run]) -> None:
    defaults = {run.file: run for run in found if run.similarity == "default"}
    rows = []
    for run in found:
        if run.similarity == "accurate" and run.file in defaults:
            other = defaults[run.file]
            by_line = dict(zip(other.lines, other.scores["auto"], strict=True))
            both = [by_line[line] for line in run.lines], run.scores["auto"]
            rows.append((run.file, len(run.lines), *(f"{auroc(s, run.correct):.3f}" for s in both)))
    table("`auto` on the same rows", ("file", "rows", "default", "accurate"), rows)


def summary(found: list[Run]) -> None:
    by_name: dict[str, list[float]] = {}
    for run in found:
        by_name.setdefault(run.similarity, []).append(auroc(run.scores["auto"], run.correct))
    table(
        "`auto`: mean AUROC",
        ("similarity", "files", "AUROC"),
        ((name, len(values), f"{np.mean(values):.3f}") for name, values in by_name.items()),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add_arguments(parser)
    found = list(runs(parser.parse_args()))
    for report in (every_method, equal_budget, cocoa_gains, accurate_gain, summary):
        report(found)


if __name__ == "__main__":
    main()
