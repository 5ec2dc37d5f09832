"""What a route is given, and what it gives back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from langchain_core.messages import AIMessage, AnyMessage

from uncertainty_guard.check.check import Check, ScoredReply
from uncertainty_guard.check.request import Request
from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.core.record import Attempt
from uncertainty_guard.core.verdict import Claim, Reason, Verdict


@dataclass(frozen=True)
class CheckState:
    """How far a check has come. Plain data, so that it can outlive the process in a checkpoint."""

    draft: AIMessage
    evidence: Evidence
    verdict: Verdict
    """Of the first draft, with the steps so far."""
    prompt: list[AnyMessage]
    """The messages, with any documents that were retrieved."""
    evidence_in_hand: Evidence | None
    """What was gathered for `prompt`, if anything."""
    attempts: tuple[Attempt, ...] = ()
    reply: AIMessage | None = None
    withheld: bool = False
    """Whether `reply` is an abstention."""
    documents: tuple[str, ...] = ()
    """Those that were retrieved into `prompt`."""
    claims: tuple[Claim, ...] = ()
    """The claims of `verdict`, with the quotes that only the log may hold."""
    shown: str = ""
    """The start of the draft, if a checked stream has released it."""


@dataclass(frozen=True)
class RouteResult:
    """A route's reply. One that was scored is delivered only if it passed."""

    reply: AIMessage | ScoredReply | None
    reasons: tuple[Reason, ...] = ()
    sources: tuple[str, ...] = ()
    prompt: list[AnyMessage] | None = None
    """Set when later routes should ask with this prompt."""
    documents: tuple[str, ...] = ()
    withholds: bool = False
    """Whether the reply is an abstention."""
    is_approved: bool = False
    """Whether a person approved this very reply."""
    claims: tuple[Claim, ...] | None = None
    """For a reply that is a part of the first draft: its claims, each with `delivered`."""


class Route(ABC):
    """One way to deal with a doubtful draft."""

    name: str
    """The verdict's `action` when this route makes the reply."""
    may_pause = False
    """Whether it may raise a LangGraph interrupt, after which the whole call runs again."""
    may_overrule = False
    """Whether it may deliver the draft's guarded calls although their score disputes them."""
    needs_claims = False

    def load(self) -> None:  # noqa: B027 - most routes have nothing to load
        """Do slow one-off work now."""

    @property
    def secrets(self) -> list[str]:
        return []

    @abstractmethod
    async def attempt(self, check: Check, request: Request, state: CheckState) -> RouteResult:
        """Make a reply, or give `RouteResult(None)` to pass to the next route."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
