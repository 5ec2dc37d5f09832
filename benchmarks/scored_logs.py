"""The recorded files as logs, scored once and kept, and logs of some of their groups."""

from __future__ import annotations

import argparse
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from uncertainty_guard.cli import main as command

Group = list[str]
"""The lines of a log that belong together."""


def options_for(purpose: str, files: Sequence[str], splits: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=purpose.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--keep", type=Path, required=True, help="a folder for the scored logs")
    parser.add_argument("--files", nargs="+", default=files)
    parser.add_argument("--splits", type=int, default=splits)
    return parser.parse_args()


def groups_of(name: str, options: argparse.Namespace) -> list[Group]:
    if not (log := options.keep / f"{name}.jsonl").exists():
        command(["score", str(options.data / f"{name}.jsonl"), "-o", str(log)])
    groups = defaultdict(list)
    with log.open(encoding="utf-8") as lines:
        for line in lines:
            record = json.loads(line)
            groups[record["group"] or record["prompt_hash"]].append(line)
    return list(groups.values())


def written(groups: Iterable[Group], path: Path) -> Path:
    path.write_text("".join(line for group in groups for line in group), encoding="utf-8")
    return path
