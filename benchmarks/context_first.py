"""The calls and money that reading the context first saves, and the decisions that it changes.

    python benchmarks/context_first.py --data FOLDER [--files rag_recent rag_qa]

It replays waves on recorded replies. The peer has the model's prices, a written token costs four
times a read one, and a token is taken as four characters.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import pandas as pd
from claim_rows import Labelled, read_labelled
from detection import table
from rag_rows import in_the_readme_setup

from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.evaluation.analysis.metrics import auroc
from uncertainty_guard.scoring.adaptive import replay
from uncertainty_guard.scoring.compare import Comparer
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.catalog import resolve_similarity

WRITTEN = 4


def spent(evidence: Evidence, use_n: bool) -> tuple[int, float]:
    """The extra calls, and the money as a multiple of the draft's."""
    voices = [voice for voice in (evidence.samples, *evidence.peers.values()) if voice]
    calls = len(voices) if use_n else sum(map(len, voices))
    bare = len(evidence.question) + WRITTEN * len(evidence.draft.text)
    written = sum(len(answer.text) for voice in voices for answer in voice)
    return calls, 1 + (calls * len(evidence.question) + WRITTEN * written) / bare


def replayed(row: Labelled, scorer: Scorer) -> dict[str, float]:
    whole = in_the_readme_setup(row.evidence)
    comparer = Comparer(scorer.similarity, whole)
    part = replay(scorer, whole, comparer)[0]
    full, short = (scorer.score(one, comparer=comparer) for one in (whole, part))
    found = {"same": full.confident == short.confident, "right": not row.is_wrong}
    for name, evidence, verdict, use_n in (
        ("all", whole, full, False),
        ("no n", part, short, False),
        ("n", part, short, True),
    ):
        calls, money = spent(evidence, use_n)
        found |= {f"{name} calls": calls, f"{name} money": money, f"{name} score": verdict.score}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--files", nargs="+", default=("rag_recent", "rag_qa"))
    options, scorer = parser.parse_args(), Scorer(resolve_similarity("default"))
    setups = {"all": "every witness", "no n": "context first, without n", "n": "context first"}
    for file in options.files:
        rows = pd.DataFrame(replayed(row, scorer) for row in read_labelled(options.data, file))
        lines = (
            [
                title,
                f"{rows[f'{n} calls'].mean():.2f}",
                f"{rows[f'{n} money'].mean():.2f}x",
                f"{auroc(rows[f'{n} score'], rows['right']):.3f}",
            ]
            for n, title in setups.items()
        )
        table(
            f"{file}: {rows['same'].mean():.1%} of decisions are the same",
            ("set-up", "extra calls", "money", "AUROC"),
            lines,
        )


if __name__ == "__main__":
    main()
