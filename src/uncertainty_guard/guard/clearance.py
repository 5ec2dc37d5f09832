"""Whether the call that an agent is about to run is one that a check, or a person, let through."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool

from uncertainty_guard.routes.tool_gate import call_key

# HumanInTheLoopMiddleware keeps a reviewer's edits in one of these two private places.
EDITS_KEY = "hitl_edited_tool_calls"
SCRATCHPAD_KEY = "__pregel_scratchpad"

_NOT_RUN = "This call was not run, because it is not the call that was checked."


def digests_of(reply: AIMessage) -> list[str]:
    return [_digest(call["id"], call["name"], call["args"]) for call in reply.tool_calls]


def gated(request: Any) -> BaseTool:
    """A stand-in for the tool of LangChain's ToolCallRequest, which runs only a cleared call."""
    tool: BaseTool = request.tool

    def invoke(call: Any, *args: Any, **kwargs: Any) -> Any:
        return refusal(request, call) or tool.invoke(call, *args, **kwargs)

    async def ainvoke(call: Any, *args: Any, **kwargs: Any) -> Any:
        return refusal(request, call) or await tool.ainvoke(call, *args, **kwargs)

    return tool.model_copy(update={"invoke": invoke, "ainvoke": ainvoke})


def refusal(request: Any, call: Mapping[str, Any]) -> ToolMessage | None:
    if _was_cleared(request, call):
        return None
    return ToolMessage(_NOT_RUN, tool_call_id=call["id"], name=request.tool.name, status="error")


def _was_cleared(request: Any, call: Mapping[str, Any]) -> bool:
    name, cleared = request.tool.name, request.state.get("uncertainty_cleared", ())
    # Arguments that the model never sees, such as the state or a user's id, are filled in later.
    visible = set(request.tool.args)
    kept = visible, visible | set(request.tool_call["args"])
    forms = [{key: value for key, value in call["args"].items() if key in keys} for keys in kept]
    if any(_digest(call["id"], name, args) in cleared for args in forms):
        return True
    return any(edit.get("name") == name and edit.get("args") in forms for edit in _edits(request))


def _edits(request: Any) -> list[Mapping[str, Any]]:
    in_a_batch = (request.state.get(EDITS_KEY) or {}).get(request.tool_call["id"])
    scratchpad = request.runtime.config.get("configurable", {}).get(SCRATCHPAD_KEY)
    resumed = (one for one in getattr(scratchpad, "resume", ()) if isinstance(one, Mapping))
    edits = in_a_batch, *(decision.get("edited_action") for decision in resumed)
    return [edit for edit in edits if isinstance(edit, Mapping)]


def _digest(call_id: str | None, name: str, args: Mapping[str, Any]) -> str:
    return hashlib.sha256(f"{call_id} {call_key(name, args)}".encode()).hexdigest()[:32]
