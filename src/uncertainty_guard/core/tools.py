"""Reads what a tool says about itself, in a live request or in a recorded row."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

_HINTS = ("readOnlyHint", "read_only_hint")


def marked_read_only(tools: Iterable[Any]) -> list[str]:
    """The names of the tools that MCP's `readOnlyHint` marks, to give as `read_only_tools`.

    A server can say this of any tool, so pass only the tools of a server that you trust.
    """
    marked = (tool for tool in tools if _is_marked(getattr(tool, "metadata", tool)))
    return [
        tool.get("function", tool)["name"] if isinstance(tool, Mapping) else tool.name
        for tool in marked
    ]


def _is_marked(fields: Any) -> bool:
    """In the places where MCP's adapters put the hint. Never by the tool's name."""
    if not isinstance(fields, Mapping):
        return False
    nested = (fields.get(key) for key in ("function", "mcp", "tool", "annotations"))
    return any(fields.get(hint) is True for hint in _HINTS) or any(map(_is_marked, nested))


def schema_of(function: Mapping[str, Any]) -> dict[str, Any]:
    """Its arguments' schema, with the tool's description, which may say what a string is for."""
    schema, description = dict(function.get("parameters") or {}), function.get("description")
    return {"description": description, **schema} if description else schema
