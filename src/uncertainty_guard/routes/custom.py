"""A user's function as a route."""

from __future__ import annotations

import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from pydantic import BaseModel

from uncertainty_guard.check.check import Check
from uncertainty_guard.check.request import Request
from uncertainty_guard.judging.case import Case
from uncertainty_guard.routes.abstain import in_place_of
from uncertainty_guard.routes.base import CheckState, Route, RouteResult


class Custom(Route):
    may_pause = may_overrule = True

    def __init__(self, function: Callable[[Case], Any]) -> None:
        self._function = function
        named = getattr(function, "func", function)
        name = getattr(named, "__name__", type(named).__name__)
        # Readers take the actions "accept" and "flag" to mean that the draft was delivered.
        self.name = "custom" if name in ("<lambda>", "accept", "flag") else name

    async def attempt(self, check: Check, request: Request, state: CheckState) -> RouteResult:
        draft = state.draft
        case = Case(
            request.as_given or request.messages,
            request.question,
            draft,
            state.verdict,
            state.evidence,
        )
        given = await check.io.call(self._function, case, check.config, self.name)
        if given is None or isinstance(given, AIMessage):
            return RouteResult(given)
        if isinstance(given, str | BaseMessage):
            content = given if isinstance(given, str) else given.content
            return RouteResult(in_place_of(draft, AIMessage(content)))
        if (output := request.portable.output) and isinstance(given, BaseModel | Mapping):
            args = given.model_dump(mode="json") if isinstance(given, BaseModel) else given
            return RouteResult(
                written_like(draft, request, "", [{"name": output[0], "args": args}])
            )
        raise TypeError(f"a route returns a message, a string or None, not {type(given).__name__}")


def written_like(
    draft: AIMessage, request: Request, text: str, calls: Sequence[Mapping[str, Any]]
) -> AIMessage:
    """A new reply. An object goes as a call or as JSON text, as the caller's parser expects."""
    output = request.portable.output
    if output and not draft.tool_calls and [call["name"] for call in calls] == [output[0]]:
        return in_place_of(draft, AIMessage(json.dumps(calls[0]["args"], ensure_ascii=False)))
    made = [{"name": c["name"], "args": c["args"], "id": f"call_{uuid.uuid4().hex}"} for c in calls]
    return in_place_of(draft, AIMessage(text, tool_calls=made))
