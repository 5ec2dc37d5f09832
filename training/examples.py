"""Turns labelled rows into claims to learn from, and whole replies to test on."""

from __future__ import annotations

import gzip
import json
import random
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path
from typing import Any

from uncertainty_guard.claims.grounds import Grounds
from uncertainty_guard.core.sources import Source
from uncertainty_guard.evaluation.logs.recorded import Row as Recorded
from uncertainty_guard.reading.index import Witness
from uncertainty_guard.reading.split import Statement, split_reply

Row = dict[str, Any]
RIGHT, WRONG = "SND", "CU"
TESTED = ("rag_qa", "rag_summary", "rag_data2txt", "rag_edits", "rag_json", "rag_expert")
_SHORT = ("nq_gpt4", "triviaqa_chatgpt", "triviaqa_llama3", "nq_gemma2", "squad_flant5")
_MOST = {
    "rag_qa": (400, 950),
    "rag_summary": (200, 600),
    "rag_data2txt": (330, 620),
    "rag_edits": (900, 680),
    "rag_json": (250, 350),
    "rag_expert": (120, 400),
    "quintd": (380, 420),
    "defacto": (420, 420),
    "tabfact": (150, 150),
    "wikibio": (200, 120),
    "infotabs": (450, 350),
    "recent_models": (0, 600),
    "short": (450, 550),
}
"""The most wrong and right claims that are taken from each set."""


@dataclass(frozen=True)
class Example:
    set: str
    group: str
    question: str
    claim: Statement
    sources: tuple[Source, ...]
    label: str
    """The statuses that it may have: Supported, Contradicted, Unsupported, No claim, Declines."""
    spans: tuple[str, ...] = ()
    """Its wrong words, where they are known."""
    is_needed: bool | None = None
    reply: str = ""
    is_reply_wrong: bool = False
    is_english: bool = True

    @property
    def is_held_out(self) -> bool:
        return zlib.crc32(self.group.encode()) % 3 == 0

    @property
    def witness(self) -> Witness:
        return _witness(self.sources)


@lru_cache(maxsize=2048)
def _witness(sources: tuple[Source, ...]) -> Witness:
    return Witness.of(sources)


def recorded(data: Path, left_out: Collection[str] = ()) -> tuple[list[Example], list[Example]]:
    """A sample of claims to train on, and every claim of the held-out replies and sets."""
    rows = {name: _read(data / f"{name}.jsonl") for name in TESTED}
    every = (one for name in TESTED for one in _claims(name, rows[name]))
    tested = [one for one in every if one.is_held_out or one.set in left_out]
    for row in _read(data / "train/more_rows.jsonl.gz"):
        with_spans = "rag_data2txt" if row["context"].startswith("{") else "rag_summary"
        rows[with_spans if "wrong_spans" in row else "rag_edits"].append(row)
    for name in ("quintd", "defacto", "infotabs", "tabfact", "recent_models"):
        rows[name] = _read(data / f"train/{name}.jsonl.gz")
    rows["tabfact"], rows["wikibio"] = rows["tabfact"][::8], _read(data / "wikibio.jsonl")
    found = {name: _claims(name, some) for name, some in rows.items()}
    found["short"] = (one for name in _SHORT for one in _against_peers(data, name))
    return [one for name, some in found.items() for one in _sample(name, some)], tested


def written(folder: Path) -> Iterator[Example]:
    """Model-written rows: whole conversations, or claims that each stand alone."""
    for path in sorted(folder.glob("*.jsonl")):
        for row in _read(path):
            read = _of_conversation if "messages" in row else _of_lone_claims
            yield from read(path.stem.partition("_")[0], row)


def _of_conversation(name: str, row: Row) -> Iterator[Example]:
    """Each claim of a right `reply`, and the claim that each of its `edits` makes wrong."""
    reply = row["reply"]
    grounds = Grounds(Recorded(messages=row["messages"], answer=reply).evidence())
    sources = tuple(one for one in grounds.material if one.may_support)

    def is_listed(claim: Statement, key: str) -> bool:
        said = reply[claim.start : claim.end]
        return any(one in said or said in one for one in row.get(key, ()))

    for claim in split_reply(reply):
        label = "D" if is_listed(claim, "declines") else "N" if is_listed(claim, "idle") else "S"
        is_needed = is_listed(claim, "needed")
        yield Example(name, row["group"], grounds.question, claim, sources, label, (), is_needed)
    for old, new, label in row["edits"]:
        start = reply.index(old)
        matcher = SequenceMatcher(None, old.split(), new.split())
        changes = (one for one in matcher.get_opcodes() if one[0] in ("replace", "insert"))
        spans = tuple(" ".join(new.split()[first:last]) for *_, first, last in changes)
        claims = split_reply(reply.replace(old, new))
        touched = [one for one in claims if one.start < start + len(new) and start < one.end]
        if len(touched) == 1:
            yield Example(name, row["group"], grounds.question, touched[0], sources, label, spans)


def _of_lone_claims(name: str, row: Row) -> Iterator[Example]:
    kind = "answer" if row.get("kind") == "other_answer" else "passage"
    sources = tuple(
        Source("call", one["text"], call=one["call"], failed=bool(one.get("failed")))
        if one.get("call")
        else Source(kind, one["text"])
        for one in row["sources"]
    )
    for text, label, *needed in row["claims"]:
        # A reply's later claims are read without the question, so some of these are too.
        is_later = len(text.split()) > 4 and zlib.crc32(text.encode()) % 2
        yield Example(
            name,
            row["group"],
            row["question"],
            Statement(0, len(text), text, before="." * 40 if is_later else ""),
            sources,
            label,
            is_needed=bool(needed[0]) if needed else None,
            is_english=row.get("language", "en") == "en",
        )


def _read(path: Path) -> list[Row]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file if line.strip()]


def _claims(name: str, rows: list[Row]) -> Iterator[Example]:
    """A claim whose label cannot be told from its reply's has an empty one."""
    right_replies = defaultdict(str)
    for row in rows:
        right_replies[row["group"]] += row["answer"] if row["correct"] else ""
    for number, row in enumerate(rows):
        answer, group = row["answer"], row["group"]
        claims = split_reply(answer)
        edited = [one for one in claims if one.text not in right_replies[group]]
        question = "" if name in ("infotabs", "tabfact") else row["question"]
        if "context" in row:
            sources: tuple[Source, ...] = (Source("passage", row["context"]),)
        else:
            sources = tuple(Source("answer", text) for text in row["samples"][:5])
        for claim in claims:
            spans = tuple(
                answer[max(start, claim.start) : min(end, claim.end)]
                for start, end in row.get("wrong_spans") or ()
                if min(end, claim.end) - max(start, claim.start) > 1
            )
            right = RIGHT if "wrong_spans" in row or name == "recent_models" else "S"
            if "label" in row:
                label = {"E": "S", "N": "U", "C": "C"}[row["label"]]
            elif row["correct"] or "wrong_spans" in row:
                label = WRONG if spans else right
            elif claim not in edited:
                label = right
            else:
                label = WRONG if len(edited) == 1 else ""
            example = Example(name, group, question, claim, sources, label, spans)
            yield replace(example, reply=f"{name}-{number}", is_reply_wrong=not row["correct"])


def _against_peers(data: Path, name: str) -> Iterator[Example]:
    """Two right answers agree, and a right one and a wrong one do not."""
    for row in _read(data / f"{name}.jsonl"):
        others = [answers[0] for answers in row.get("peers", {}).values() if answers]
        own = {"text": row["answer"], "correct": row["correct"]}
        own = (
            row["answer"] | {"correct": row["correct"]} if isinstance(row["answer"], dict) else own
        )
        answers = [one for one in [own, *others] if isinstance(one, dict) and "correct" in one]
        group = str(row.get("group", row.get("id")))
        random.Random(group).shuffle(answers)
        if len(answers) < 2 or len(claims := split_reply(answers[0]["text"])) != 1:
            continue
        if right := sum(bool(one["correct"]) for one in answers[:2]):
            sources = (Source("answer", answers[1]["text"]),)
            label = "S" if right == 2 else WRONG
            yield Example("short", group, row["question"], claims[0], sources, label)


def _sample(name: str, examples: Iterable[Example]) -> list[Example]:
    usable = {
        (one.group, one.claim.text): one for one in examples if one.label and not one.is_held_out
    }
    # Twins share a group, so where there are many groups, whole ones are taken.
    ranked = sorted(
        usable.values(),
        key=lambda one: zlib.crc32((one.group if name == "defacto" else one.claim.text).encode()),
    )
    wrong = [one for one in ranked if one.label in WRONG]
    right = [one for one in ranked if one.label not in WRONG]
    return wrong[: _MOST[name][0]] + right[: _MOST[name][1]]
