"""What a user's function is given."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage

from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.core.verdict import Verdict


@dataclass(frozen=True)
class Case:
    """One draft with its prompt, as a route, a signal, a judge or a reader receives it.

    For a judge or a reader, `verdict` has no score yet.
    """

    messages: Sequence[BaseMessage]
    question: str
    draft: AIMessage
    verdict: Verdict
    evidence: Evidence

    def __repr__(self) -> str:
        return f"Case(verdict={self.verdict.id!r})"
