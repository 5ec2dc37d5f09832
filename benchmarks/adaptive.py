"""Extra calls saved by adaptive sampling, replayed on recorded answers.

python benchmarks/adaptive.py --data FOLDER [--sweep]
"""

from __future__ import annotations

import argparse
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from statistics import fmean

from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.evaluation.logs.recorded import Row, read_rows
from uncertainty_guard.scoring import adaptive
from uncertainty_guard.scoring.compare import Comparer
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.catalog import resolve_similarity

FILES = ("nq_samples", "squad_flant5", "triviaqa_llama3", "nq_gemma2")


@dataclass(frozen=True)
class Scored:
    scorer: Scorer
    checks: list[tuple[Evidence, Comparer, bool]]
    """Each with its decision on all the answers."""


@dataclass(frozen=True)
class Result:
    saved: float
    same: float
    wrongly_accepted: float
    waves: float


def score_in_full(path: Path, similarity: str) -> Scored:
    """At the threshold that routes as many answers as are wrong."""
    scorer = Scorer(resolve_similarity(similarity))
    rows = [item[1] for item in read_rows(path) if isinstance(item, tuple)]
    evidence = [row.evidence() for row in rows if isinstance(row, Row)]
    comparers = [scorer.comparer(one) for one in evidence]
    verdicts = [scorer.score(e, comparer=c) for e, c in zip(evidence, comparers, strict=True)]
    scores = sorted(verdict.score for verdict in verdicts if verdict.score is not None)
    threshold = scores[min(sum(bool(row.correct) for row in rows), len(scores)) - 1]
    scorer = replace(scorer, thresholds={verdict.method: threshold for verdict in verdicts})
    accepted = [verdict.score is not None and verdict.score <= threshold for verdict in verdicts]
    return Scored(scorer, list(zip(evidence, comparers, accepted, strict=True)))


def replay(scored: Scored) -> Result:
    unasked, recorded, same, wrongly_accepted, waves = 0, 0, [], [], []
    for evidence, comparer, accepted in scored.checks:
        part, count = adaptive.replay(scored.scorer, evidence, comparer)
        accepts = scored.scorer.score(part, comparer=comparer).confident
        unasked += sum(part.unasked.values())
        recorded += len(evidence.samples) + sum(map(len, evidence.peers.values()))
        same.append(accepts == accepted)
        wrongly_accepted.append(accepts and not accepted)
        waves.append(count)
    return Result(unasked / recorded, fmean(same), fmean(wrongly_accepted), fmean(waves))


def mean(results: list[Result]) -> Result:
    return Result(*map(fmean, zip(*(vars(result).values() for result in results), strict=True)))


def show(results: dict[str, Result]) -> None:
    print(
        "| file | calls saved | same decision | accepted instead | waves |\n|---|---|---|---|---|"
    )
    for name, r in {**results, "mean": mean(list(results.values()))}.items():
        print(
            f"| {name} | {r.saved:.1%} | {r.same:.1%} | {r.wrongly_accepted:.1%} | {r.waves:.2f} |"
        )


def sweep(files: dict[str, Scored]) -> None:
    """The rule's two constants, each time chosen without the file that it is then tried on."""
    grid = {}
    for constants in product((0.1, 0.25, 0.5, 1.0), (0.05, 0.075, 0.1, 0.15)):
        adaptive.PRIOR_WEIGHT, adaptive.TOLERANCE = constants
        grid[constants] = {name: replay(scored) for name, scored in files.items()}
        print(constants, mean(list(grid[constants].values())), flush=True)
    left_out = {}
    for name in files:
        rest = {c: mean([r for n, r in found.items() if n != name]) for c, found in grid.items()}
        best = max(rest, key=lambda c: (min(rest[c].same, 0.98), rest[c].saved))
        left_out[name] = grid[best][name]
    print("\nLeave one file out:")
    show(left_out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--similarity", default="default")
    parser.add_argument("--sweep", action="store_true", help="try other constants too")
    options = parser.parse_args()
    files = {
        name: score_in_full(options.data / f"{name}.jsonl", options.similarity) for name in FILES
    }
    show({name: replay(scored) for name, scored in files.items()})
    if options.sweep:
        sweep(files)


if __name__ == "__main__":
    main()
