"""The time and memory of `evaluate --html` on large logs, and the size of its report.

python benchmarks/evaluate_speed.py --records 100000 1000000
"""

from __future__ import annotations

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from uncertainty_guard.evaluation.logs.recorded import Row
from uncertainty_guard.evaluation.logs.score_row import score_row
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.catalog import resolve_similarity

PEERS = ("first", "second", "third")


def template() -> dict:
    """A real record, with logprobs and peers, so that it holds every free method's score."""

    def answer(name: str) -> dict:
        text = f"The novel was written by {name}, and first came out in eight parts in 1871."
        return {"text": text, "logprobs": [-0.0123456] * 16, "correct": True}

    row = {
        "question": "Who wrote Middlemarch, and when did it first come out?",
        "answer": answer("George Eliot") | {"correct": None},
        "samples": [answer("Mary Ann Evans"), answer("Eliot")],
        "peers": {name: [answer("George Eliot"), answer("Dickens")] for name in PEERS},
    }
    scored = score_row(Row.model_validate(row), Scorer(resolve_similarity("jaccard")))
    record = json.loads(scored.to_line())
    spent = {"calls": 2, "input_tokens": 40, "output_tokens": 32, "seconds": 0.4, "money": 1e-5}
    record["verdict"]["cost"] = {**spent, "by_model": dict.fromkeys(("model", *PEERS), spent)}
    return record


def write(log: Path, labels: Path, size: int) -> None:
    record, draw = template(), random.Random(0)
    verdict = record["verdict"]
    with log.open("w") as lines, labels.open("w") as sheet:
        sheet.write("id,correct\n")
        for _ in range(size):
            doubt = draw.random()
            verdict["id"], record["prompt_hash"] = str(uuid.uuid4()), uuid.uuid4().hex
            verdict["scores"] = {name: doubt * draw.random() for name in verdict["scores"]}
            verdict["score"] = verdict["scores"][verdict["method"]]
            verdict["action"] = "accept" if verdict["score"] <= verdict["threshold"] else "abstain"
            lines.write(f"{json.dumps(record, separators=(',', ':'))}\n")
            sheet.write(f"{verdict['id']},{draw.random() > doubt**2}\n")


def measure(size: int, folder: Path) -> str:
    log, labels, report = (folder / name for name in ("log.jsonl", "labels.csv", "report.html"))
    write(log, labels, size)
    command = [sys.executable, "-m", "uncertainty_guard.cli", "evaluate", log]
    start = time.perf_counter()
    process = subprocess.Popen(
        [*command, "--labels", labels, "--html", report], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit("evaluate failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return (
        f"| {size:,} | {log.stat().st_size / 1e6:,.0f} MB | {seconds:.0f} s | "
        f"{usage.ru_utime + usage.ru_stime:.0f} s | {peak / 1e6:,.0f} MB | "
        f"{report.stat().st_size / 1e3:.0f} KB |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, nargs="+", default=[100_000])
    sizes = parser.parse_args().records
    print("| records | log | time | CPU time | peak memory | report |\n|---|---|---|---|---|---|")
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(size, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
