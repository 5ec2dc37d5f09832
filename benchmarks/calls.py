"""How well `auto` finds wrong tool calls, SQL and code.

    python benchmarks/calls.py --data FOLDER [--keep SCORES] [--device onnx]

Intervals resample whole groups. An unscored reply counts as the least certain, since it is routed.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from claims import figures, scored
from detection import table

from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.catalog import resolve_similarity

FILES = ("calls_single", "calls_parallel", "calls_live", "calls_irrelevant")
FILES += ("sql_spider", "code_humaneval")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--files", nargs="+", default=FILES)
    parser.add_argument("--similarity", default="default")
    parser.add_argument("--device")
    parser.add_argument("--keep", type=Path, help="a folder where scores are saved and found again")
    options = parser.parse_args(namespace=argparse.Namespace(held_out=False))
    scorer = Scorer(resolve_similarity(options.similarity, options.device))
    runs = {file: scored(file, "all", scorer, options) for file in options.files}
    header = ("file", "rows", "AUROC", "whole answers", "by claim", "right kept")
    header += ("wrong among accepted", "wrong unguarded", "median CPU ms")
    table("All rows", header, ([file, *figures(rows)] for file, rows in runs.items()))
    held_out = ([file, *figures(rows[rows["held_out"]])] for file, rows in runs.items())
    table("The third of the groups that was held out", header, held_out)


if __name__ == "__main__":
    main()
