"""Measures the guard with one peer as its judge, by replaying rulings through a loopback server.

    python benchmarks/judged.py --data DATA --rulings FOLDER [--part tuning] [--judge labels]

A request that has no ruling yet is written to FOLDER/requests-N.txt, with the rows of one group in
different files. Have a language model answer each file into FOLDER/rulings-N.txt, every answer
under its request's "### id" line, and run this again.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import random
import re
import sys
import zlib
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from langchain_core.messages import convert_to_messages
from sklearn.metrics import roc_auc_score

from uncertainty_guard import (
    Abstain,
    AbstentionError,
    Trim,
    UncertaintyGuard,
    Verdict,
    collect_verdicts,
)
from uncertainty_guard.testing import ScriptedChatModel

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from loopback import Server

MOST_ROWS = {"conversations": None, "rag_qa": None, "rag_summary": 150, "rag_json": 150}
MOST_TUNING_ROWS = 60

Row = dict[str, Any]


def rows_of(folder: Path, name: str, part: str) -> list[Row]:
    """The prompt was settled on a third of the groups. The rest are reported."""
    rows = list(map(json.loads, (folder / f"{name}.jsonl").read_text("utf-8").splitlines()))
    for row in rows:
        row["group"] = str(row.get("group") or row["id"])
        row["correct"] = row.get("correct", row.get("want") == "accept")
    is_tuning = part == "tuning"
    rows = [row for row in rows if (zlib.crc32(row["group"].encode()) % 3 == 0) == is_tuning]
    random.Random(0).shuffle(rows)
    return rows[: MOST_TUNING_ROWS if is_tuning and name != "rag_qa" else MOST_ROWS[name]]


class Replay:
    def __init__(self, folder: Path, wrong_share: float) -> None:
        text = "\n".join(path.read_text("utf-8") for path in sorted(folder.glob("rulings-*.txt")))
        self._rulings = dict(re.findall(r"(?ms)^### (\w+)\n(.*?)(?=^### |\Z)", text))
        self._wrong_share, self.group = wrong_share, ""
        self.missing: dict[str, tuple[str, str, str]] = {}

    def __call__(self, body: dict[str, Any]) -> str:
        task, data = (message["content"] for message in body["messages"])
        key = hashlib.sha256((task + data).encode()).hexdigest()[:10]
        if key not in self._rulings:
            self.missing[key] = self.group, task, data
        dice = random.Random(key)
        lines = self._rulings.get(key, "").splitlines()
        return "\n".join(
            _reversed(line) if line and dice.random() < self._wrong_share else line
            for line in lines
        )

    def write_missing(self, folder: Path, files: int) -> None:
        first, texts = len(list(folder.glob("rulings-*.txt"))), defaultdict[int, str](str)
        by_task = sorted(self.missing.items(), key=lambda item: (item[1][1], item[1][0], item[0]))
        last_task: dict[int, str] = {}
        for number, (key, (_, task, data)) in enumerate(by_task):
            if last_task.get(file := number % files) != task:
                texts[file] += f"\nSYSTEM MESSAGE OF THE REQUESTS BELOW\n\n{task}\n"
            last_task[file] = task
            texts[file] += f"\n### {key}\n{data}\n"
        for number, text in texts.items():
            (folder / f"requests-{first + number}.txt").write_text(text, "utf-8")


def _reversed(line: str) -> str:
    number, status, *_ = line.split()
    is_doubted = status in ("contradicted", "unsupported")
    return f"{number} supported 10 S1" if is_doubted else f"{number} unsupported 90"


def knowing_the_labels(case: Any, claims: list[str], row: Row) -> list[float]:
    return [float(not row["correct"])] * len(claims)


def checked(row: Row, settings: dict[str, Any]) -> Verdict:
    model = ScriptedChatModel(row["answer"])
    guard: Any = UncertaintyGuard(
        model, context=True, explain=True, on_uncertain=[Trim(), Abstain()], **settings
    )
    if "schema" in row:
        form = {"name": row["schema"]["title"], "schema": row["schema"]}
        guard = guard.bind(response_format={"type": "json_schema", "json_schema": form})
    messages = row.get("messages") or [("system", row["context"]), ("user", row["question"])]
    with collect_verdicts() as verdicts:
        try:
            guard.invoke(convert_to_messages(messages))
        except AbstentionError as error:
            return error.verdict
    return verdicts[0]


def figures(rows: list[Row], verdicts: list[Verdict]) -> str:
    def is_delivered(verdict: Verdict) -> bool:
        return verdict.confident or any(one.code == "declined" for one in verdict.reasons)

    count = Counter((r["correct"], is_delivered(v)) for r, v in zip(rows, verdicts, strict=True))
    right, wrong = (count[is_right, True] + count[is_right, False] for is_right in (True, False))
    worst = [max((one.score for one in v.claims), default=1.0) for v in verdicts]
    scores = [w if v.score is None else v.score for v, w in zip(verdicts, worst, strict=True)]
    auroc = roc_auc_score([not row["correct"] for row in rows], scores)
    delivered = count[True, True] + count[False, True]
    said = (
        f"{len(rows)} rows, AUROC {auroc:.3f}, right delivered {count[True, True]}/{right}, wrong "
        f"withheld {count[False, False]}/{wrong}, wrong among delivered "
        f"{count[False, True] / max(1, delivered):.1%}, extra calls "
        f"{sum((v.cost or {})['calls'] - 1 for v in verdicts) / len(rows):.2f}"
    )
    if "wrong_spans" not in rows[0]:
        return said
    answered = [
        any(
            claim.start < end and start < claim.end
            for claim in verdict.claims
            if claim.delivered is not False
            for start, end in row["wrong_spans"]
        )
        for row, verdict in zip(rows, verdicts, strict=True)
        if is_delivered(verdict) or verdict.action == "trim"
    ]
    share = sum(answered) / max(1, len(answered))
    return f"{said}; Trim answers {len(answered) / len(rows):.1%}, with a wrong span {share:.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rulings", type=Path)
    parser.add_argument("--files", nargs="+", default=list(MOST_ROWS))
    parser.add_argument("--part", choices=["tuning", "reported"], default="reported")
    parser.add_argument("--judge", default="replay", help="replay, labels, none, or local:MODEL")
    parser.add_argument("--reader", default="words", help="it decides where no ruling does")
    parser.add_argument("--waves", action="store_true")
    parser.add_argument("--wrong", type=float, default=0.0, help="the share of rulings to reverse")
    parser.add_argument("--rows", type=int, help="at most this many from each file")
    parser.add_argument("--request-files", type=int, default=4)
    parser.add_argument("--keep", type=Path, help="a file for each row's verdict")
    options = parser.parse_args()
    settings: dict[str, Any] = {"reader": options.reader, "timeout": 600}
    settings["adaptive"] = "waves" if options.waves else None
    server, replay, kept = Server(), None, []
    if options.judge == "replay":
        replay = Replay(options.rulings, options.wrong)
        settings["peers"] = [server.model(replay, name="judge")]
    elif options.judge.startswith("local:"):
        from uncertainty_guard import LocalChatModel

        settings["judge"] = LocalChatModel(options.judge.removeprefix("local:"))
    else:
        settings["samples"] = 0
    for name in options.files:
        rows, verdicts = rows_of(options.data, name, options.part)[: options.rows], []
        for row in rows:
            if replay:
                replay.group = row["group"]
            if options.judge == "labels":
                settings["judge"] = lambda *given, row=row: knowing_the_labels(*given, row)
            verdicts.append(checked(row, settings))
            kept.append({"file": name, "row": row, "verdict": verdicts[-1].to_dict()})
        print(f"{name}: {figures(rows, verdicts)}; {dict(Counter(v.status for v in verdicts))}")
    if options.keep:
        options.keep.write_text("\n".join(map(json.dumps, kept)), "utf-8")
    if replay and replay.missing:
        replay.write_missing(options.rulings, options.request_files)
        print(f"{len(replay.missing)} requests have no ruling, so these figures are not a judge's.")


if __name__ == "__main__":
    main()
