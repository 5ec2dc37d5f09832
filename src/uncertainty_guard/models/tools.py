"""Tells the tools that any model can be offered from those that belong to one provider."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel

from uncertainty_guard.models.messages import blocks_of

_CUSTOM_INPUT = "__arg1"
"""Where LangChain puts the free text that a custom tool is called with."""
_RUN_BY_THE_CALLER = re.compile(
    r"function|custom|namespace|bash|text_editor|computer|memory|apply_patch|(local_)?shell"
)
_WITHOUT_EFFECTS = re.compile(
    r"(web|file|tool|google|x)_?search|web_fetch|url_?context|google_?maps|retrieval"
    r"|enterprise_web_search|code_?(execution|interpreter)|image_generation",
    re.IGNORECASE,
)


def as_functions(tool: Any) -> list[dict[str, Any]]:
    """Each as `{"name", "description", "parameters"}`. A provider's own tool gives none."""
    if isinstance(tool, Mapping):
        if declared := tool.get("function_declarations") or tool.get("functionDeclarations"):
            return [function for one in declared for function in as_functions(one)]
        kind = tool.get("type")
        if kind == "function" or (kind == "custom" and "input_schema" in tool):
            tool = tool.get("function") or {k: v for k, v in tool.items() if k != "type"}
        elif kind == "custom":
            return [_custom_as_function(tool.get("custom", tool))]
        elif kind not in (None, "object") or not {"name", "title", "toolSpec"} & set(tool):
            return []
    elif isinstance(tool, BaseModel) and not isinstance(tool, BaseTool):
        return as_functions(tool.model_dump(mode="json", exclude_none=True))
    converted = convert_to_openai_tool(tool)
    return [converted["function"]] if "function" in converted else as_functions(converted)


def provider_tool_name(tool: Any) -> str:
    fields = tool if isinstance(tool, Mapping) else tool.model_dump(exclude_none=True)
    return str(fields.get("name") or _kind(fields))


def may_have_effects(tool: Any) -> bool:
    """Whether the provider runs it on something that lasts. An unknown kind is taken to."""
    if not isinstance(tool, Mapping) or as_functions(tool):
        return False
    place = tool.get("container") or tool.get("environment")
    if isinstance(place, str if "container" in tool else ()) or "container_id" in str(place):
        return True
    return not (_RUN_BY_THE_CALLER.match(_kind(tool)) or _WITHOUT_EFFECTS.match(_kind(tool)))


def ran_remote_tools(reply: AIMessage) -> bool:
    """Whether the provider ran anything but a search while it wrote this reply."""
    raw = (str(block.get("type")) for block in blocks_of(reply))
    if any(kind in ("mcp_tool_use", "mcp_call", "mcp_approval_request") for kind in raw):
        return True
    names = (one["name"] for one in reply.content_blocks if one["type"] == "server_tool_call")
    return any(not re.search("search|fetch|list_tools", name) for name in names)


def _kind(tool: Mapping[str, Any]) -> str:
    """Gemini names a tool by its only key."""
    return str(tool.get("type") or next(iter(tool), ""))


def _custom_as_function(tool: Mapping[str, Any]) -> dict[str, Any]:
    parameters = {
        "type": "object",
        "properties": {_CUSTOM_INPUT: {"type": "string", "description": "The tool's whole input."}},
        "required": [_CUSTOM_INPUT],
    }
    return {
        "name": tool["name"],
        "description": tool.get("description", ""),
        "parameters": parameters,
    }
