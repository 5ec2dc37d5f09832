"""Reads what a tool says about itself, in a live request or in a recorded row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_HINTS = ("readOnlyHint", "read_only_hint")


def is_marked_read_only(fields: Any) -> bool:
    """By MCP's annotation, in the places where its adapters put it. Never by the tool's name."""
    if not isinstance(fields, Mapping):
        return False
    nested = (fields.get(key) for key in ("function", "mcp", "tool", "annotations"))
    return any(fields.get(hint) is True for hint in _HINTS) or any(map(is_marked_read_only, nested))


def schema_of(function: Mapping[str, Any]) -> dict[str, Any]:
    """Its arguments' schema, with the tool's description, which may say what a string is for."""
    schema, description = dict(function.get("parameters") or {}), function.get("description")
    return {"description": description, **schema} if description else schema
