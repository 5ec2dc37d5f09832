"""The log record: one check, with all that is needed to score it again or to place its segment."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import Enum
from numbers import Real
from typing import Any, Literal
from uuid import UUID

from uncertainty_guard.core.evidence import Answer, Evidence
from uncertainty_guard.core.verdict import Verdict

FORMAT = 2
SCORING_REVISION = 5
"""Raised whenever the same evidence may get another score, which makes certificates stale."""
MAX_LINE_BYTES = 32 * 1024 * 1024
TAGS = "tags"
_ADDED_BY_LANGCHAIN = re.compile(
    r"(?:seq:step|graph:step|map:key|branch|condition|retry:attempt|langsmith|uncertainty):|nostream\Z"
)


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
    model_ids: dict[str, str] | None = None
    """What the model and each peer ask for. This and the next two are None if unknown."""
    ignore_fields: tuple[str, ...] | None = None
    similarity_id: str | None = None
    """For a similarity that is a function, the Python that ran it and a digest of its code."""
    read_only_tools: tuple[str, ...] = ()
    judge: str | None = None
    """What each judge asks for, joined by " + "."""
    judges_all: bool = False
    """Whether the judge reads every draft, and not only those with a declared context."""
    reader: str | None = None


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
    tags: tuple[str, ...] = ()
    metadata: dict[str, str] = field(default_factory=dict)
    """The run's values for the keys that the log was asked to keep."""
    group: str | None = None
    """Checks of one group, such as a conversation or a document, are not independent."""
    id: str | int | None = None
    """This and the keys below are carried over from a row of recorded answers."""
    correct: bool | None = None
    quality: float | None = None
    gold: tuple[str, ...] | None = None
    stronger: Answer | None = None
    wrong_spans: tuple[tuple[int, int], ...] | None = None
    requests: tuple[dict[str, Any], ...] = ()
    """Each request that was answered with a count of its tokens, for telemetry."""

    def to_line(self) -> bytes:
        text = json.dumps(
            self, default=vars, ensure_ascii=False, allow_nan=False, separators=(",", ":")
        )
        # Some readers end a line at these; a lone surrogate has no UTF-8 form at all.
        for separator in "\x85\u2028\u2029":
            text = text.replace(separator, f"\\u{ord(separator):04x}")
        return f"{text}\n".encode(errors="replace")


def context_setting(context: object) -> str | None:
    if isinstance(context, bool):
        return "prompt" if context else "ignored"
    return None if context is None else "passages"


def prompt_hash(evidence: Evidence) -> str:
    prompt = json.dumps(evidence.prompt or evidence.question, sort_keys=True)
    return hashlib.sha256(prompt.encode()).hexdigest()[:32]


def own_tags(tags: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({tag for tag in map(str, tags) if not _ADDED_BY_LANGCHAIN.match(tag)}))


def kept_metadata(metadata: Mapping[str, Any]) -> dict[str, str]:
    """Each value as the name of a segment. One that is no text, number or flag is left out."""
    values = {key: one.value if isinstance(one, Enum) else one for key, one in metadata.items()}
    return {key: str(one) for key, one in values.items() if isinstance(one, str | Real | UUID)}


def segment_of(key: str, tags: Iterable[str], metadata: Mapping[str, str]) -> str | None:
    """The metadata's value for `key`. Failing that, VALUE from a tag KEY:VALUE, or all the tags."""
    if key in metadata:
        return metadata[key]
    prefix = "" if key == TAGS else f"{key}:"
    return (
        ",".join(sorted(tag.removeprefix(prefix) for tag in tags if tag.startswith(prefix))) or None
    )
