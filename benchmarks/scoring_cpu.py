"""The processor time of checks that local models decide, beside another checkout's.

    python benchmarks/scoring_cpu.py --data FOLDER --baseline CHECKOUT [--rows 24]

Each checkout runs in its own process, on one thread. No text comes twice, so caches are cold.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from rag_rows import context_of, one_a_prompt, prompt_of

FILES = {"rag_qa": "a RAG reply", "wikibio": "a biography with ten samples"}


def seconds_of(row: dict[str, Any], similarity: str) -> float:
    from uncertainty_guard import UncertaintyGuard
    from uncertainty_guard.testing import ScriptedChatModel

    is_rag = "context" in row
    samples = [] if is_rag else row["samples"]
    guard = UncertaintyGuard(
        ScriptedChatModel(row["answer"], samples=samples),
        samples=len(samples),
        context=(lambda _: context_of(row)) if is_rag else None,
        judge=None,
        similarity=similarity,
    )
    started = time.process_time()
    guard.invoke(prompt_of(row) if is_rag else row["question"])
    return time.process_time() - started


def measure(options: argparse.Namespace) -> dict[str, list[float]]:
    from uncertainty_guard import UncertaintyGuard
    from uncertainty_guard.testing import ScriptedChatModel

    guard = UncertaintyGuard(ScriptedChatModel("unused"), similarity=options.similarity)
    guard.warmup(english_only=True)
    found = {}
    for name in options.files:
        rows = one_a_prompt(options.data, name)[: options.rows + 1]
        # The first row only warms up.
        found[name] = [seconds_of(row, options.similarity) for row in rows][1:]
    return found


def in_checkout(checkout: Path) -> dict[str, list[float]]:
    environment = {**os.environ, "PYTHONPATH": str(checkout / "src"), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, *sys.argv, "--measure"]
    return json.loads(subprocess.check_output(command, env=environment).splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--baseline", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=24)
    parser.add_argument("--files", nargs="+", choices=FILES, default=list(FILES))
    parser.add_argument("--similarity", default="default")
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure(options)))
        return
    ours, theirs = map(in_checkout, (Path(__file__).resolve().parents[1], options.baseline))
    print("| check | rows | mean seconds | the baseline's | ratio |\n|---|---|---|---|---|")
    for name, seconds in ours.items():
        own, other = (sum(some) / len(some) for some in (seconds, theirs[name]))
        print(f"| {FILES[name]} | {len(seconds)} | {own:.3f} | {other:.3f} | {own / other:.2f}x |")


if __name__ == "__main__":
    main()
