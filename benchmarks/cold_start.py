"""The time from a new process to its first RAG verdict, its peak memory, and the models it loads.

    python benchmarks/cold_start.py --data FOLDER

The models must have been downloaded. The first process also exports them, into an empty cache.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import scan_cache_dir

PROGRAM = """
import json, sys, time
from uncertainty_guard import UncertaintyGuard
from uncertainty_guard.similarity.encoders import models
guard, times = UncertaintyGuard(device=sys.argv[1] or None), []
for row in json.load(sys.stdin):
    guard.check(*row)
    times.append([time.time(), time.process_time()])
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(json.dumps([*times[0], int(peak), [key[1] for key in models._shared]]))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--checks", type=int, default=12)
    options = parser.parse_args()
    with (options.data / "rag_recent.jsonl").open(encoding="utf-8") as file:
        rows = list({row["group"]: row for row in map(json.loads, file)}.values())[: options.checks]
    given = json.dumps([[row["question"], row["answer"], row["context"]] for row in rows])
    downloads = {repo.repo_id: repo.size_on_disk for repo in scan_cache_dir().repos}
    print("| start | seconds to the first verdict | of CPU | peak MB | MB of models |")
    print("|---|---|---|---|---|")
    with TemporaryDirectory() as cache:
        for name, device in (("first ever", ""), ("later", ""), ("on torch", "cpu")):
            started, environment = time.time(), {**os.environ, "HF_ASSETS_CACHE": cache}
            command = [sys.executable, "-c", PROGRAM, device]
            said = subprocess.check_output(command, input=given, env=environment, text=True)
            first, cpu, peak, loaded = json.loads(said)
            size = sum(downloads[model] for model in loaded)
            times = f"{first - started:.1f} | {cpu:.1f}"
            print(f"| {name} | {times} | {peak / 1e3:,.0f} | {size / 1e6:,.0f} |")


if __name__ == "__main__":
    main()
