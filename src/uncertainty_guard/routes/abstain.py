"""Withhold the draft: with a message, or with an error where a reply has no room for one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

from langchain_core.exceptions import ModelError
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig

from uncertainty_guard.check.check import Check
from uncertainty_guard.check.request import Request
from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.verdict import METADATA_KEY, Reason, Verdict
from uncertainty_guard.models.messages import last_user_index
from uncertainty_guard.routes.base import CheckState, Route, RouteResult
from uncertainty_guard.scoring.by_claims import DECLINED

ABSTENTION = "I'm not confident enough to answer that."
_AFTER_TOOLS = "These tools have already run: {tools}."


class Abstain(Route):
    """Withhold the draft, and reply with a message.

    Args:
        message: The reply. With the default one, a draft that itself declines is passed on in the
            model's own words, unless it holds a doubtful claim.
        after_tools: Follows the message if tools have run since the user last spoke, with their
            names in place of `{tools}`. Only the default message has one by default.

    Example:
        ```python
        route = Abstain("I had to stop.", after_tools="I have already used {tools}.")
        UncertaintyGuard(model, on_uncertain=route)
        ```
    """

    name = "abstain"

    def __init__(self, message: str = ABSTENTION, *, after_tools: str | None = None) -> None:
        if not isinstance(message, str) or not isinstance(after_tools, str | None):
            raise SettingsError("Abstain takes a string. To compute a reply, use a function.")
        self.message = message
        self.after_tools = (
            _AFTER_TOOLS if after_tools is None and message == ABSTENTION else after_tools
        )

    async def attempt(self, check: Check, request: Request, state: CheckState) -> RouteResult:
        declined = any(reason.code == DECLINED for reason in state.verdict.reasons)
        own_words = declined and self.message == ABSTENTION
        text = state.evidence.draft.text if own_words else abstention_text(self, request.messages)
        ran = _tools_that_ran(request.messages)
        reasons = (Reason("tools_ran", f"These tools have run: {ran}."),) if ran else ()
        return RouteResult(in_place_of(state.draft, AIMessage(text)), reasons, withholds=True)


def abstention(verdict: Verdict, messages: Sequence[BaseMessage] = ()) -> AIMessage:
    return AIMessage(
        abstention_text(Abstain(), messages), response_metadata={METADATA_KEY: verdict.to_dict()}
    )


def abstention_text(route: Abstain, messages: Sequence[BaseMessage]) -> str:
    if route.after_tools and (ran := _tools_that_ran(messages)):
        return f"{route.message} {route.after_tools.replace('{tools}', ran)}"
    return route.message


def _tools_that_ran(messages: Sequence[BaseMessage]) -> str:
    """Their names, in order, since the user last spoke."""
    turn = messages[(last_user_index(messages) or 0) :]
    names = {
        c["id"]: c["name"] for one in turn if isinstance(one, AIMessage) for c in one.tool_calls
    }
    ran = Counter(
        names[one.tool_call_id] + " (failed)" * (one.status == "error")
        for one in turn
        if isinstance(one, ToolMessage) and one.tool_call_id in names
    )
    return ", ".join(name + f" ({times} times)" * (times > 1) for name, times in ran.items())


def in_place_of(draft: AIMessage, reply: AIMessage) -> AIMessage:
    """Keep what callers read off any reply. The draft's other metadata can spell out its text."""
    metadata = {"finish_reason": "tool_calls" if reply.tool_calls else "stop"}
    if name := draft.response_metadata.get("model_name"):
        metadata["model_name"] = name
    usage = draft.usage_metadata
    return reply.model_copy(update={"response_metadata": metadata, "usage_metadata": usage})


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
