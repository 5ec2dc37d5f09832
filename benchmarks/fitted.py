"""What `calibrate --fit` gains on groups that it never saw, in AUROC and in certified coverage.

    python benchmarks/fitted.py --data FOLDER --keep LOGS [--splits 5]

For AUROC, `calibrate --fit` gets half of the groups, and so fits on a quarter. The target for
coverage is half of a file's share of wrong answers, and at least 10%.
"""

from __future__ import annotations

import random
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from detection import table
from scored_logs import Group, groups_of, options_for, written

from uncertainty_guard import Policy
from uncertainty_guard.evaluation import calibrate
from uncertainty_guard.evaluation.analysis.metrics import auroc
from uncertainty_guard.evaluation.calibration.fit import read_inputs
from uncertainty_guard.evaluation.labels.join import load_labelled
from uncertainty_guard.evaluation.logs.frames import load_log
from uncertainty_guard.scoring.measures import REFUTED

FILES = ("calls_irrelevant", "calls_live", "calls_parallel", "calls_single", "crux_gpt4omini")
FILES += ("gsm8k_marked", "gsm8k_prose", "nq_gemma2", "nq_gpt4", "rag_qa", "rag_recent")
FILES += ("rag_summary", "simpleqa_cs", "sql_spider", "triviaqa_chatgpt")
LABELS = (300, 1000)
ALWAYS_PASSES = 0.95


class Scored:
    """Every row of a file, to which any policy can be applied."""

    def __init__(self, log: Path) -> None:
        data = load_labelled(log, None)
        self.rows, self.inputs = data.drafts, read_inputs(data.log, data.drafts["score"])

    def under(self, policy: Policy | None) -> pd.DataFrame:
        rows = self.rows
        if not (policy and policy.fitted):
            return rows
        scores = self.inputs.apply(lambda row: policy.fitted.of(row.dropna().to_dict()), axis=1)
        is_refuted = self.inputs.reindex(columns=[REFUTED])[REFUTED].notna()
        return rows.assign(score=scores.mask(is_refuted, scores + 1))


def aurocs(groups: list[Group], scored: Scored, scratch: Path) -> list[float]:
    seen = written(groups[: len(groups) // 2], scratch)
    policy = calibrate(seen, max_error=ALWAYS_PASSES, fit=True).policy
    is_unseen = ~scored.rows["id"].isin(load_log(seen).rows["id"])
    unseen = (scored.under(one)[is_unseen] for one in (None, policy))
    return [*(auroc(rows["score"], rows["correct"]) for rows in unseen), bool(policy.fitted)]


def coverages(groups: list[Group], scored: Scored, scratch: Path, labels: int) -> list[float]:
    """Of all the file's drafts, since some files have no more than are labelled."""
    count = sum(size <= labels for size in accumulate(map(len, groups)))
    target = max(0.1, (1 - scored.rows["correct"].mean()) / 2)
    seen = written(groups[:count], scratch)
    policies = (calibrate(seen, max_error=target, fit=fit).policy for fit in (False, True))
    return [(scored.under(p)["score"] <= p.threshold).mean() if p else 0.0 for p in policies]


def main() -> None:
    options, ranking, kept = options_for(__doc__, FILES, splits=5), {}, {}
    with TemporaryDirectory() as folder:
        scratch = Path(folder, "seen.jsonl")
        for name in options.files:
            groups = groups_of(name, options)
            scored = Scored(options.keep / f"{name}.jsonl")
            orders = [random.Random(n).sample(groups, len(groups)) for n in range(options.splits)]
            ranking[name] = np.array([aurocs(order, scored, scratch) for order in orders])
            for labels in (size for size in LABELS if size <= len(scored.rows)):
                found = [coverages(order, scored, scratch, labels) for order in orders]
                kept[name, labels] = np.mean(found, axis=0)
    gains = {name: runs[:, 1] - runs[:, 0] for name, runs in ranking.items()}
    rows = (
        [
            name,
            *(f"{value:.3f}" for value in runs.mean(axis=0)[:2]),
            f"{gains[name].mean():+.3f}",
            f"{gains[name].min():+.3f}",
            int(runs[:, 2].sum()),
        ]
        for name, runs in ranking.items()
    )
    table("AUROC", ("file", "built in", "with --fit", "gain", "worst split", "splits fitted"), rows)
    print(f"\nThe mean gain is {np.mean(list(gains.values())):+.4f}.")
    rows = ([*key, *(f"{share:.1%}" for share in shares)] for key, shares in kept.items())
    table("Certified coverage", ("file", "labels", "built in", "with --fit"), rows)


if __name__ == "__main__":
    main()
