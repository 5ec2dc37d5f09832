"""What a certified threshold keeps of answers that it has not seen, over repeated splits.

    python benchmarks/calibration_recorded.py --data FOLDER

FOLDER holds labelled recorded answers, one .jsonl file a data set. Each split writes the log of
its labelled part alone and runs `calibrate` on it, so the unseen part is not even a score to it.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

from uncertainty_guard import cli
from uncertainty_guard.evaluation import calibrate, read_log

LARGEST_LABELLED_SHARE = 0.6


def measure(source: Path, options: argparse.Namespace, folder: Path) -> str:
    log, part = folder / "log.jsonl", folder / "part.jsonl"
    with redirect_stdout(sys.stderr):
        if cli.main(["score", str(source), "-o", str(log), "--similarity", options.similarity]):
            sys.exit(f"{source} was not scored whole")
    lines = log.read_bytes().splitlines(keepends=True)
    table = read_log(log).drop_duplicates("prompt_hash").dropna(subset="correct")
    labels = min(options.labels, int(LARGEST_LABELLED_SHARE * len(table)))
    kept, errors = [], []
    for seed in range(options.splits):
        seen = table.sample(labels, random_state=seed).index
        part.write_bytes(b"".join(lines[row] for row in seen))
        result, unseen = calibrate(part, max_error=options.max_error), table.drop(seen)
        limit = result.threshold if result.certified else -np.inf
        accepted = unseen[f"score_{result.method}"] <= limit
        kept.append(accepted.mean())
        if accepted.any():
            errors.append(1 - unseen["correct"][accepted].mean())
    error = f"{np.mean(errors):.1%}" if errors else "n/a"
    return (
        f"| `{source.stem}` | {labels} | {1 - table['correct'].mean():.1%} | "
        f"{len(errors) / options.splits:.0%} | {np.mean(kept):.1%} | {error} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder, or one file")
    parser.add_argument("--similarity", default="default")
    parser.add_argument("--labels", type=int, default=900, help="at most 60%% of a file")
    parser.add_argument("--max-error", type=float, default=0.12)
    parser.add_argument("--splits", type=int, default=200)
    options = parser.parse_args()
    print("| file | labels | wrong unguarded | draws certified | kept | wrong among kept |")
    print("|---|---|---|---|---|---|")
    for source in sorted(options.data.glob("*.jsonl")) or [options.data]:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(source, options, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
