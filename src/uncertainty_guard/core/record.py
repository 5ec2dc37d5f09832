"""The log record: one check, with everything needed to score it again."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal

from uncertainty_guard.core.evidence import Answer, Evidence, ToolCall
from uncertainty_guard.core.verdict import QUOTES, Reason, Verdict

FORMAT = 1
SCORING_REVISION = 2
"""Raised whenever the same evidence may get another score, which makes certificates stale."""
MAX_LINE_BYTES = 32 * 1024 * 1024


@dataclass(frozen=True)
class ScoringSetup:
    """What a score depends on. For recorded answers, the model is unknown and so None."""

    model: str | None
    peers: tuple[str, ...]
    samples: int
    peer_samples: int
    method: str
    similarity: str
    min_peers: int = 1
    sample_temperature: float | None = None
    answer: str = "draft"
    adaptive: str | None = None
    stops_at: dict[str, float] | None = None
    """By method, the threshold that adaptive sampling stops by. A score depends on it."""
    context: str | None = None
    """It is "prompt" or "passages" if one is declared, and "ignored" if none is read."""
    scoring_revision: int = 1
    model_revisions: dict[str, str] = field(default_factory=dict)
    """By name, the commit of each local model that scores."""


@dataclass(frozen=True)
class Attempt:
    """A route's reply, with the evidence that it was checked against."""

    step: int
    """Its index in the verdict's `steps`."""
    evidence: Evidence


@dataclass(frozen=True, kw_only=True)
class Record:
    format: int = FORMAT
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    run_id: str | None = None
    settings: ScoringSetup
    prompt_hash: str
    """Shows repeated prompts even when the texts are dropped."""
    texts: Literal["kept", "redacted", "dropped"] = "kept"
    evidence: Evidence
    attempts: tuple[Attempt, ...] = ()
    reply: Answer | None = None
    """What the caller got. None for recorded answers, where nothing was delivered."""
    verdict: Verdict
    id: str | int | None = None
    """This and the keys below are carried over from a row of recorded answers."""
    correct: bool | None = None
    quality: float | None = None
    gold: tuple[str, ...] | None = None
    stronger: Answer | None = None

    def to_line(self) -> bytes:
        text = json.dumps(
            self, default=vars, ensure_ascii=False, allow_nan=False, separators=(",", ":")
        )
        # Some readers end a line at these; a lone surrogate has no UTF-8 form at all.
        for separator in "\x85\u2028\u2029":
            text = text.replace(separator, f"\\u{ord(separator):04x}")
        return f"{text}\n".encode(errors="replace")

    def with_texts(self, rewrite: Callable[[str], str] | None) -> Record:
        """Pass every text of the user's or a model's through `rewrite`; None drops them."""
        change = _TextChange(rewrite)
        steps = tuple(
            replace(
                step,
                reasons=change.reasons(step.reasons),
                sources=tuple(map(change.text, step.sources)),
            )
            for step in self.verdict.steps
        )
        reasons = change.reasons(self.verdict.reasons)
        claims = tuple(
            {
                key: change.text(value) if key in QUOTES and value else value
                for key, value in claim.items()
            }
            for claim in self.verdict.claims
        )
        return replace(
            self,
            texts="dropped" if rewrite is None else "redacted",
            evidence=change.evidence(self.evidence),
            attempts=tuple(Attempt(a.step, change.evidence(a.evidence)) for a in self.attempts),
            reply=self.reply and change.answer(self.reply),
            verdict=replace(
                self.verdict, explanation=None, reasons=reasons, steps=steps, claims=claims
            ),
        )


def context_setting(context: object) -> str | None:
    if isinstance(context, bool):
        return "prompt" if context else "ignored"
    return None if context is None else "passages"


def prompt_hash(evidence: Evidence) -> str:
    prompt = json.dumps(evidence.prompt or evidence.question, sort_keys=True)
    return hashlib.sha256(prompt.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class _TextChange:
    rewrite: Callable[[str], str] | None

    def text(self, text: str) -> str:
        return self.rewrite(text) if self.rewrite else ""

    def value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, str):
            return self.text(value)
        # A card or phone number can arrive as a number.
        written = json.dumps(value)
        return value if (changed := self.text(written)) == written else changed

    def reasons(self, reasons: tuple[Reason, ...]) -> tuple[Reason, ...]:
        """An error's message can quote a text."""
        return tuple(replace(reason, message=self.text(reason.message)) for reason in reasons)

    def answer(self, answer: Answer) -> Answer:
        calls = tuple(
            ToolCall(call.name, self.value(call.args) if self.rewrite else {})
            for call in answer.calls
        )
        # Tokens spell out the text in pieces that no redactor would recognise.
        return replace(answer, text=self.text(answer.text), tokens=None, calls=calls)

    def evidence(self, evidence: Evidence) -> Evidence:
        context = evidence.context
        return replace(
            evidence,
            context=tuple(map(self.text, context)) if isinstance(context, tuple) else context,
            question=self.text(evidence.question),
            prompt=tuple({**m, "content": self.text(m["content"])} for m in evidence.prompt),
            draft=self.answer(evidence.draft),
            displaced=evidence.displaced and self.answer(evidence.displaced),
            samples=tuple(map(self.answer, evidence.samples)),
            peers={name: tuple(map(self.answer, some)) for name, some in evidence.peers.items()},
            failures=self.reasons(evidence.failures),
            notes=self.reasons(evidence.notes),
        )
