"""Withhold the draft."""

from __future__ import annotations

from langchain_core.messages import AIMessage

from uncertainty_guard.check.check import Check
from uncertainty_guard.check.request import Request
from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.verdict import METADATA_KEY, Verdict
from uncertainty_guard.routes.base import CheckState, Route, RouteResult
from uncertainty_guard.scoring.by_claims import DECLINED

ABSTENTION = "I'm not confident enough to answer that."


class Abstain(Route):
    """Withhold the draft, and reply with `message`.

    With the default message, a draft that itself declines is passed on in the model's own words,
    unless it holds a doubtful claim.
    """

    name = "abstain"

    def __init__(self, message: str = ABSTENTION) -> None:
        if not isinstance(message, str):
            raise SettingsError("Abstain takes a string. To compute a reply, use a function.")
        self.message = message

    async def attempt(self, check: Check, request: Request, state: CheckState) -> RouteResult:
        declined = any(reason.code == DECLINED for reason in state.verdict.reasons)
        own_words = declined and self.message == ABSTENTION
        text = state.evidence.draft.text if own_words else self.message
        return RouteResult(in_place_of(state.draft, AIMessage(text)), withholds=True)


def abstention(verdict: Verdict) -> AIMessage:
    return AIMessage(ABSTENTION, response_metadata={METADATA_KEY: verdict.to_dict()})


def in_place_of(draft: AIMessage, reply: AIMessage) -> AIMessage:
    """Keep what callers read off any reply. The draft's other metadata can spell out its text."""
    metadata = {"finish_reason": "tool_calls" if reply.tool_calls else "stop"}
    if name := draft.response_metadata.get("model_name"):
        metadata["model_name"] = name
    usage = draft.usage_metadata
    return reply.model_copy(update={"response_metadata": metadata, "usage_metadata": usage})
