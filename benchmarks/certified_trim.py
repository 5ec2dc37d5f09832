"""What `calibrate --claims` certifies on half of the groups, and what that delivers of the rest.

python benchmarks/certified_trim.py --data FOLDER --keep LOGS [--splits 10]
"""

from __future__ import annotations

import random
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from detection import table
from scored_logs import groups_of, options_for, written

from uncertainty_guard.evaluation import calibrate
from uncertainty_guard.evaluation.calibration.certifier import Certifier
from uncertainty_guard.evaluation.calibration.sampling_checks import in_groups
from uncertainty_guard.evaluation.calibration.trimming import trim_outcomes
from uncertainty_guard.evaluation.labels.join import load_labelled
from uncertainty_guard.evaluation.logs.frames import load_log

TARGET = 0.2


def main() -> None:
    options = options_for(__doc__, ("rag_qa", "rag_summary"), splits=10)
    groups = [group for name in options.files for group in groups_of(name, options)]
    results = []
    with TemporaryDirectory() as folder:
        whole = written(groups, Path(folder, "all.jsonl"))
        print(calibrate(whole, max_error=TARGET, claims=True).summary())
        data = load_labelled(whole, None)
        rows, outcomes = in_groups(data.drafts), trim_outcomes(data.log, data.drafts)
        for seed in range(options.splits):
            half = random.Random(seed).sample(groups, len(groups) // 2)
            seen = written(half, Path(folder, "seen.jsonl"))
            unseen = rows[~rows["id"].isin(load_log(seen).rows["id"])]
            for claims in (False, True):
                if policy := calibrate(seen, max_error=TARGET, claims=claims).policy:
                    found = Certifier(unseen, 0.9, outcomes if claims else None)
                    accepted = unseen["characters"][unseen["score"] <= policy.threshold]
                    whole_text = {"text_kept": accepted.sum() / unseen["characters"].sum()}
                    results.append(
                        {"claims": claims, **whole_text, **found.figures(policy.threshold)}
                    )
    header = ("--claims", "splits certified", "delivered", "text kept", "wrong", "worst split")
    lines = (
        [claims, len(own), *(f"{share:.1%}" for share in shares)]
        for claims, own in pd.DataFrame(results).groupby("claims")
        for shares in [
            [*own[["coverage", "text_kept", "observed_error"]].mean(), own["observed_error"].max()]
        ]
    )
    table(f"Unseen groups, in {options.splits} splits", header, lines)


if __name__ == "__main__":
    main()
