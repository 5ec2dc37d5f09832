"""Recorded replies for the benchmarks of speed, read as plain data so that any release can."""

from __future__ import annotations

import json
from collections import defaultdict
from pathlib import Path
from typing import Any


def one_a_prompt(folder: Path, name: str = "rag_recent") -> list[dict[str, Any]]:
    """The models take turns, and no context comes twice."""
    groups = defaultdict(list)
    with (folder / f"{name}.jsonl").open(encoding="utf-8") as file:
        for row in map(json.loads, file):
            groups[row["group"]].append(row)
    return [rows[number % len(rows)] for number, rows in enumerate(groups.values())]


def context_of(row: dict[str, Any]) -> str:
    return row["context"] if isinstance(row["context"], str) else "\n\n".join(row["context"])


def prompt_of(row: dict[str, Any]) -> list[tuple[str, str]]:
    return [("system", context_of(row)), ("user", row["question"])]


def empty_the_caches() -> None:
    from uncertainty_guard.reading import split
    from uncertainty_guard.similarity.encoders import models

    split._split.cache_clear()
    for model in models._shared.values():
        model.run._cache.clear()
