"""Throughput, agreement and memory of `score --ray`, beside the single process.

python benchmarks/ray_job.py --data FOLDER
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import datetime
from itertools import cycle, islice
from pathlib import Path

import ray  # noqa: F401 - it brings psutil

# isort: split
import psutil


def write_rows(source: Path, target: Path, size: int) -> Path:
    with target.open("w") as file:
        for number, line in enumerate(islice(cycle(source.read_bytes().splitlines()), size)):
            file.write(f"{json.dumps({**json.loads(line), 'id': number})}\n")
    return target


def memory(process: psutil.Process) -> int:
    """Of all its descendants too, with each shared page counted once."""
    total = 0
    for one in (process, *process.children(recursive=True)):
        with suppress(psutil.Error):
            total += one.memory_full_info().pss
    return total


def measure(rows: Path, similarity: str, workers: int, shard_rows: int) -> list[float | None]:
    """Prints a line of the table, and returns the scores. With no workers, Ray is not used."""
    output = rows.with_name(f"{rows.stem}-{workers}")
    command = [sys.executable, "-m", "uncertainty_guard.cli", "score", rows, "-o", output]
    command += ["--similarity", similarity, "--device", "cpu"]
    if workers:
        command += ["--ray", "--workers", str(workers), "--shard-rows", str(shard_rows)]
    start, peak, loads = time.perf_counter(), 0, []
    process = psutil.Popen(
        command, stdout=subprocess.DEVNULL, env={**os.environ, "OMP_NUM_THREADS": "1"}
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, memory(process))
        loads.append(os.getloadavg()[0])
        time.sleep(1)
    seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit("score failed")
    files = sorted(output.iterdir()) if workers else [output]
    records = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    times = [datetime.fromisoformat(record["time"]) for record in records]
    rate = len(records) / (max(times) - min(times)).total_seconds()
    print(
        f"| {similarity} | {len(records):,} | {workers or 'no Ray'} | {seconds:.0f} s | "
        f"{rate:.1f} | {peak / 1e6:,.0f} MB | {sum(loads) / len(loads):.1f} |",
        flush=True,
    )
    return [record["verdict"]["score"] for record in records]


def largest_gap(ours: list[float | None], theirs: list[float | None]) -> float:
    pairs = [(a, b) for a, b in zip(ours, theirs, strict=True) if a != b]
    return max((float("inf") if None in (a, b) else abs(a - b) for a, b in pairs), default=0.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds nq_gpt4.jsonl")
    parser.add_argument("--similarity", default="default")
    parser.add_argument("--rows", type=int, default=300)
    parser.add_argument(
        "--memory-rows", type=int, default=2000, help="scored by jaccard, then ten times as many"
    )
    options = parser.parse_args()
    source = options.data / "nq_gpt4.jsonl"
    print("| similarity | rows | workers | whole job | rows a second | peak memory | load |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        rows = write_rows(source, Path(name, "speed.jsonl"), options.rows)
        single, *on_ray = (measure(rows, options.similarity, workers, 15) for workers in (0, 1, 2))
        for size in (options.memory_rows, 10 * options.memory_rows):
            measure(write_rows(source, Path(name, f"{size}.jsonl"), size), "jaccard", 2, 200)
    gap = max(largest_gap(single, scores) for scores in on_ray)
    print(f"\nLargest difference from the single process's scores: {gap:.2g}")


if __name__ == "__main__":
    main()
