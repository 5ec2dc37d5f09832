"""Reads the logs once: it groups the doubts by cause, and keeps a sample of accepted replies."""

from __future__ import annotations

import hashlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from uncertainty_guard.claims.material import question_of
from uncertainty_guard.claims.sources import spelled
from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.files import FilePaths
from uncertainty_guard.core.record import Record
from uncertainty_guard.core.verdict import Claim
from uncertainty_guard.estimators.methods import CLAIM_METHODS
from uncertainty_guard.evaluation.auditing.shares import share
from uncertainty_guard.evaluation.logs.entries import find_logs
from uncertainty_guard.evaluation.logs.lines import BadLine
from uncertainty_guard.evaluation.logs.recorded import read_rows

_NO_RECORD = "it is not a log record (recorded answers go through `score` first)"
EXAMPLES = 3
_LONGEST = 400
_OF_STATUS = {
    "contradicted": "Other answers say something else.",
    "unsupported": "Too few other answers say this.",
}


class Causes:
    def __init__(self) -> None:
        self._replies, self._alone = Counter[str](), Counter[str]()
        self._examples: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)

    def add(self, record: Record, key: str) -> None:
        """The replies with the lowest keys are the examples."""
        causes = _causes_of(record)
        self._replies.update(causes.keys())
        if len(causes) == 1:
            self._alone.update(causes.keys())
        if record.texts == "dropped":
            return
        for cause, claim in causes.items():
            examples = self._examples[cause]
            if len(examples) < EXAMPLES or key < max(examples):
                examples[key] = _example(record, claim)
            if len(examples) > EXAMPLES:
                del examples[max(examples)]

    def listed(self, checked: int) -> list[dict[str, Any]]:
        return [
            {
                "cause": cause,
                **share(count, checked),
                "only_cause": self._alone[cause],
                "examples": [one for _, one in sorted(self._examples[cause].items())],
            }
            for cause, count in sorted(self._replies.items(), key=lambda one: (-one[1], one[0]))
        ]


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


def _causes_of(record: Record) -> dict[str, Claim | None]:
    """Each cause, with the worst claim that has it."""
    verdict = record.verdict
    if verdict.score is None:
        return {verdict.reasons[0].message if verdict.reasons else "It has no score.": None}
    if verdict.threshold is None:
        return {f"{verdict.method} has no threshold, so nothing is accepted.": None}
    causes: dict[str, Claim | None] = {}
    scored = [one for one in verdict.claims if isinstance(one.score, int | float)]
    for claim in sorted(filter(verdict.doubts, scored), key=lambda one: -one.score):
        causes.setdefault(str(claim.reason or _unexplained(claim)), claim)
    causes |= dict.fromkeys(f"{name} is above its threshold." for name in verdict.unmet)
    if causes:
        return causes
    if record.evidence.draft.calls:
        return {"Other answers make another call, or give other values.": None}
    if scored and verdict.method in CLAIM_METHODS:
        worst = max(scored, key=lambda one: one.score)
        return {"No one claim is above the threshold, but the reply as a whole is.": worst}
    return {f"{verdict.method} is above its threshold, for the reply as a whole.": None}


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


def _unexplained(claim: Claim) -> str:
    if claim.source in ("context", "judge") or claim.status not in _OF_STATUS:
        return "A claim is not sure enough for the threshold."
    return _OF_STATUS[claim.status]


def _example(record: Record, claim: Claim | None) -> dict[str, Any]:
    return {
        "id": record.verdict.id,
        "question": shortened(question_of(record.evidence)),
        "text": shortened(_text_of(record, claim)),
        "source": shortened(str(claim.evidence)) if claim and claim.evidence else None,
    }


def _text_of(record: Record, claim: Claim | None) -> str:
    draft = record.evidence.draft
    if claim and claim.text:
        return str(claim.text)
    # A redactor moves the text away from its offsets.
    if claim and claim.end and record.texts == "kept":
        return draft.text[(claim.start or 0) - draft.offset : claim.end - draft.offset]
    return spelled(draft)
