"""Labelled rows with their groups and wrong spans."""

from __future__ import annotations

import json
import zlib
from dataclasses import dataclass
from pathlib import Path

from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.evaluation.logs.recorded import Row

WITH_CONTEXT = ("rag_qa", "rag_summary", "rag_data2txt", "rag_recent", "rag_edits")
SHORT = ("nq_gpt4", "triviaqa_chatgpt", "triviaqa_llama3", "nq_gemma2", "gsm8k_marked")
SHORT += ("gsm8k_prose", "crux_gpt4omini", "nq_samples", "squad_flant5")


@dataclass(frozen=True)
class Labelled:
    evidence: Evidence
    group: str
    is_wrong: bool
    wrong_spans: list[list[int]] | None

    @property
    def is_held_out(self) -> bool:
        """A third of the groups, which no weight or threshold is chosen on."""
        return zlib.crc32(self.group.encode()) % 3 == 0

    def is_wrong_at(self, start: int, end: int) -> bool | None:
        if self.wrong_spans is None:
            return None
        return any(first < end and start < last for first, last in self.wrong_spans)


def read_labelled(folder: Path, name: str) -> list[Labelled]:
    rows = []
    with (folder / f"{name}.jsonl").open(encoding="utf-8") as file:
        for data in map(json.loads, file):
            evidence = Row.model_validate(data).evidence()
            group = str(data.get("group", data.get("id")))
            rows.append(
                Labelled(evidence, group, not evidence.draft.correct, data.get("wrong_spans"))
            )
    return rows
