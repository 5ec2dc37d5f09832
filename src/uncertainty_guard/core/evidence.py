"""Everything that was gathered about one prompt, as plain data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from uncertainty_guard.core.verdict import Reason

MAX_ANSWER_CHARS = 200_000
MAX_CONTEXT_CHARS = 4 * 1024 * 1024
MAX_NESTING = 32
MAX_CALLS = 128
MAX_ANSWERS = 500
"""Beside the draft, for one prompt. Some methods compare every pair."""

LOWEST_LOGPROB = -100.0
"""Stands in for minus infinity, and for the -9999 that servers send in its place."""

MODEL = "model"
"""The source name of the guarded model's own answers."""

READER = "reader"
"""The name under which a reader that is a function rules."""

Context = tuple[str, ...] | bool | None
"""Passages that the reply must stay within, which may be none at all; True for those of the prompt;
False to read no context; None for whatever the prompt states, which the reply may go beyond."""

Flaw = Literal["empty", "cut_off", "refusal", "cached", "invalid", "too_large"]


@dataclass(frozen=True)
class ToolCall:
    """A tool call, or an object that was asked for under a schema."""

    name: str
    args: dict[str, Any]


@dataclass(frozen=True)
class Answer:
    text: str
    logprobs: tuple[float, ...] | None = None
    entropies: tuple[float, ...] | None = None
    tokens: tuple[str, ...] | None = None
    top_k: int | None = None
    """Set when the entropies come from this many alternatives, not the whole vocabulary."""
    calls: tuple[ToolCall, ...] = ()
    flaw: Flaw | None = None
    """Why the answer is no evidence, where its text alone cannot show that."""
    correct: bool | None = None
    offset: int = 0
    """Where `text` starts in the reply, if hidden reasoning was taken off its front."""
    model: str | None = None
    """The model that really gave it, where that is known."""


@dataclass(frozen=True)
class Ruling:
    """What one judge said about the claim at these offsets of the draft, or in this field."""

    start: int
    end: int
    status: Literal["supported", "done", "contradicted", "unsupported", "no_claim", "declines"]
    """"done" is for an action that is reported, and that a call did."""
    chance: float = 0.5
    """That the claim is wrong."""
    judge: str = ""
    field: str = ""
    sources: tuple[str, ...] | None = None
    """The places of the sources that it cited. None for a function, which cites nothing."""
    against: tuple[str, ...] = ()
    """The places of the other answers that dispute the claim."""
    sums: tuple[str, ...] = ()
    """The equations by which the claim's figures follow from the sources."""
    is_needed: bool | None = None

    @property
    def key(self) -> tuple[int, int, str]:
        return self.start, self.end, self.field


@dataclass(frozen=True)
class Evidence:
    question: str
    draft: Answer
    samples: tuple[Answer, ...] = ()
    peers: dict[str, tuple[Answer, ...]] = field(default_factory=dict)
    """Every peer that was asked, including those that gave nothing."""
    failures: tuple[Reason, ...] = ()
    """Answers that were asked for and did not arrive."""
    notes: tuple[Reason, ...] = ()
    """What was noticed while gathering, and cost no evidence."""
    prompt: tuple[dict[str, Any], ...] = ()
    """The messages, each as `{"role": ..., "content": text}`."""
    schemas: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The JSON Schema of each tool's arguments, by tool name."""
    ignored_fields: tuple[str, ...] = ()
    unasked: dict[str, int] = field(default_factory=dict)
    """By source, the answers that adaptive sampling found it could do without."""
    displaced: Answer | None = None
    """The first draft, when the most probable sample was put in its place."""
    context: Context = None
    read_only: tuple[str, ...] = ()
    """The tools that are known to change nothing."""
    lost: dict[str, int] = field(default_factory=dict)
    """By source, how many answers were asked for and did not arrive."""
    obstacle: Reason | None = None
    """Why the other answers say nothing about the draft, however well they agree with it."""
    rulings: tuple[Ruling, ...] = ()
    judges: tuple[str, ...] = ()
    """Every judge that was asked, including those that gave no ruling."""
    labels: tuple[str, ...] = ()
    """For each passage of `context`, its own id or title, or nothing."""
    signals: dict[str, float] = field(default_factory=dict)
    """The user's own scores of the draft."""
    outputs: tuple[str, ...] = ()
    """The names of the calls that are objects under a schema, and no tools."""

    @property
    def is_declared(self) -> bool:
        return declares(self.context)

    @property
    def objects(self) -> tuple[ToolCall, ...]:
        return tuple(call for call in self.draft.calls if call.name in self.outputs)

    @property
    def actions(self) -> tuple[ToolCall, ...]:
        """The draft's calls that would run a tool."""
        return tuple(call for call in self.draft.calls if call.name not in self.outputs)

    @property
    def rests_on_context(self) -> bool:
        """Whether a declared context was read, and the answers that decide were not asked for."""
        has_asked = any(self.peers.values()) if self.peers else bool(self.samples)
        is_lost = any(name in self.lost for name in self.peers or [MODEL])
        return self.is_declared and bool(self.unasked) and not (has_asked or is_lost)

    @property
    def has_too_much_context(self) -> bool:
        if self.context is False:
            return False
        attached = (one for message in self.prompt for one in message.get("attachments", ()))
        stated = [one["content"] for one in self.prompt] or [self.question]
        stated += [one.get("text", "") for one in attached]
        declared = self.context if isinstance(self.context, tuple) else ()
        return max(sum(map(len, texts)) for texts in (stated, declared)) > MAX_CONTEXT_CHARS


def declares(context: Context) -> bool:
    return context is True or isinstance(context, tuple)


def nests_too_deeply(value: Any, limit: int = MAX_NESTING) -> bool:
    level = [value]
    for _ in range(limit + 1):
        containers = [item for item in level if isinstance(item, dict | list | tuple)]
        if not containers:
            return False
        level = [
            child
            for item in containers
            for child in (item.values() if isinstance(item, dict) else item)
        ]
    return True
