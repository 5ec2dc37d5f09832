"""The error that stands for an abstention where a reply cannot."""

from __future__ import annotations

from functools import cache
from typing import Any

from langchain_core.exceptions import ModelError
from langchain_core.runnables import RunnableConfig

from uncertainty_guard.core.verdict import Verdict


class AbstentionError(ModelError):
    """The guard withheld an answer where the caller's schema leaves no room to say so."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict

    def __str__(self) -> str:
        verdict = self.verdict
        fields = ", ".join(one.field for one in verdict.claims if one.field and verdict.doubts(one))
        named = f" In doubt: {fields}." if fields else ""
        return f"The answer was withheld: {verdict.summary()}{named}"

    def __reduce__(self) -> tuple[Any, ...]:
        return AbstentionError, (self.verdict,)


def abstention_error(verdict: Verdict, config: RunnableConfig) -> AbstentionError:
    """An agent's fallback middleware would answer any plain error with an unchecked model."""
    metadata = config.get("metadata", {})
    is_agent = metadata.get("ls_integration") == "langchain_create_agent"
    in_model_step = is_agent and metadata.get("langgraph_node") == "model"
    # An agent that is another's tool must fail as a tool does, so that its caller can go on.
    in_model_step &= "tools:" not in metadata.get("langgraph_checkpoint_ns", "")
    return _passing_middleware()(verdict) if in_model_step else AbstentionError(verdict)


@cache
def _passing_middleware() -> type[AbstentionError]:
    from langgraph.errors import GraphBubbleUp

    return type("AbstentionError", (AbstentionError, GraphBubbleUp), {})
