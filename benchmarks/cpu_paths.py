"""The default reader in int8 on ONNX Runtime, against float32 on torch.

python benchmarks/cpu_paths.py --data FOLDER
"""

from __future__ import annotations

import argparse
import json
import time
from pathlib import Path

import numpy as np

from uncertainty_guard.core.sources import Source
from uncertainty_guard.estimators.claims import DOUBTFUL, of_draft
from uncertainty_guard.reading.index import Witness
from uncertainty_guard.reading.split import split_reply
from uncertainty_guard.reading.trained import TrainedReader


def doubts_on(device: str, rows: list[dict[str, str]]) -> list[list[float]]:
    reader = TrainedReader(device)
    reader.load()
    started, found = time.process_time(), []
    for row in rows:
        witness = Witness.of([Source("passage", row["context"])])
        readings = reader.read(row["question"], split_reply(row["answer"]), witness)
        found.append([reading.doubt for reading in readings])
    print(f"{device}: {(time.process_time() - started) / len(rows):.2f} s of CPU a reply")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=72)
    options = parser.parse_args()
    with (options.data / "rag_qa.jsonl").open(encoding="utf-8") as file:
        rows = list({row["group"]: row for row in map(json.loads, file)}.values())[: options.rows]
    both = [doubts_on(device, rows) for device in ("onnx", "cpu")]
    for name, (quick, exact) in {
        "claims": [np.concatenate(doubts) for doubts in both],
        "replies": [np.array(list(map(of_draft, doubts))) for doubts in both],
    }.items():
        gaps, moved = np.abs(quick - exact), np.sum((quick > DOUBTFUL) != (exact > DOUBTFUL))
        print(
            f"{len(gaps)} {name}: doubt moves by {gaps.mean():.4f} on average and {gaps.max():.3f} "
            f"at most, and {moved} cross the threshold"
        )


if __name__ == "__main__":
    main()
