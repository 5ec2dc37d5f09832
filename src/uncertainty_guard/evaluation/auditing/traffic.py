"""Reads the logs once: it counts the doubts, and keeps a seeded sample of the accepted replies."""

from __future__ import annotations

import hashlib
from collections import Counter
from dataclasses import dataclass, field

from uncertainty_guard.claims.sources import spelled
from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.files import FilePaths
from uncertainty_guard.core.record import Record
from uncertainty_guard.evaluation.auditing.causes import Causes
from uncertainty_guard.evaluation.logs.entries import find_logs
from uncertainty_guard.evaluation.logs.lines import BadLine
from uncertainty_guard.evaluation.logs.recorded import read_rows

_NO_RECORD = "it is not a log record (recorded answers go through `score` first)"


@dataclass
class Traffic:
    counts: Counter[str] = field(default_factory=Counter)
    causes: Causes = field(default_factory=Causes)
    sample: dict[str, Record] = field(default_factory=dict)
    """By a digest of the seed, the prompt and the draft. A repeated reply counts once."""
    bad_lines: list[str] = field(default_factory=list)

    def add(self, record: Record, seed: int, most: int) -> None:
        if record.verdict.status == "skipped":
            self.counts["skipped"] += 1
            return
        self.counts.update(["checked", record.texts])
        said = f"{seed} {record.prompt_hash} {spelled(record.evidence.draft)}"
        key = hashlib.sha256(said.encode(errors="replace")).hexdigest()
        if not record.verdict.confident:
            self.counts["doubted"] += 1
            self.causes.add(record, key)
            return
        self.counts["accepted"] += 1
        if record.texts != "dropped":
            self.sample.setdefault(key, record)
        if len(self.sample) > most:
            del self.sample[max(self.sample)]


def read_traffic(logs: FilePaths, seed: int, most: int) -> Traffic:
    traffic = Traffic()
    for path in find_logs(logs):
        for item in read_rows(path):
            if isinstance(item, BadLine):
                traffic.bad_lines.append(f"{path}, line {item.line}: {item.cause}")
            elif isinstance(item[1], Record):
                traffic.add(item[1], seed, most)
            else:
                traffic.bad_lines.append(f"{path}, line {item[0]}: {_NO_RECORD}")
    if not traffic.counts["checked"]:
        first = f" {traffic.bad_lines[0]}." if traffic.bad_lines else ""
        raise InputError(f"The log holds no reply that the guard checked.{first}")
    return traffic
