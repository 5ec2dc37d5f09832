"""Reads how a reply ended. Only an ending that is known to be good makes it whole."""

from __future__ import annotations

import re

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from uncertainty_guard.core.evidence import Flaw
from uncertainty_guard.models.messages import blocks_of

_KEYS = (
    "native_finish_reason",
    "finish_reason",
    "stop_reason",
    "done_reason",
    "stopReason",
    "status",
)
# A stream that names its ending twice has both joined.
_GOOD = re.compile(
    r"(stop|stop_sequence|stop_word|stopped|end|end_turn|eos|eos_token|complete|completed|finished"
    r"|normal|success|tool_calls?|tool_use|function_call)+"
)
_REFUSED = {"content_filter", "content_filtered", "refusal", "safety", "guardrail_intervened"}


def flaw_in_ending(reply: AIMessage) -> Flaw | None:
    endings = _endings(reply)
    # LangChain calls any ending that it does not know "other", a good one too.
    if (normalized := reply.response_metadata.get("normalized_finish_reason")) not in (
        None,
        "other",
    ):
        endings.append(normalized)
    blocks = {block.get("type") for block in blocks_of(reply)}
    if reply.additional_kwargs.get("refusal") or "refusal" in blocks or _REFUSED & set(endings):
        return "refusal"
    if reply.tool_calls:
        # Gemini's Interactions API ends a whole call so.
        endings = [ending for ending in endings if ending != "requires_action"]
    return None if all(map(_GOOD.fullmatch, endings)) else "cut_off"


def with_lost_ending_marked(streamed: AIMessage, model: BaseChatModel) -> AIMessage:
    """A provider's stream that names no ending was broken off, unless the user says otherwise."""
    metadata = streamed.response_metadata
    may_be_silent = getattr(model, "require_finish_signal", None) is False
    if may_be_silent or "model_provider" not in metadata or _endings(streamed):
        return streamed
    return streamed.model_copy(
        update={"response_metadata": metadata | {"finish_reason": "incomplete"}}
    )


def _endings(reply: AIMessage) -> list[str]:
    given = (reply.response_metadata.get(key) for key in _KEYS)
    # Some clients give a member of an enum, such as FinishReason.STOP.
    return [str(getattr(one, "name", one)).lower() for one in given if one and type(one) is not int]
