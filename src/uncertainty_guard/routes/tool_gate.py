"""The one rule for which tool calls may be delivered, and so may run."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage

from uncertainty_guard.core.evidence import ToolCall
from uncertainty_guard.core.verdict import Reason

UNSCORED_CALL = Reason(
    "unscored_call", "The reply calls a tool in tool_thresholds, and that call has no score."
)


@dataclass(frozen=True)
class ToolGate:
    """Names are kept in lower case, so that a slip of case cannot leave a tool open."""

    thresholds: Mapping[str, float] = field(default_factory=dict)
    """These tools never run without a score or a person's approval."""
    always_checked: frozenset[str] = frozenset()
    """These are never left out by `check_rate`."""

    @classmethod
    def of(cls, thresholds: Mapping[str, float], checked: Iterable[str]) -> ToolGate:
        # Of two spellings of one name, the stricter comes last and stays.
        loosest_first = sorted(thresholds.items(), key=lambda item: -item[1])
        lowered = {name.casefold(): value for name, value in loosest_first}
        return cls(lowered, frozenset({*lowered, *map(str.casefold, checked)}))

    def guards(self, name: str) -> bool:
        return name.casefold() in self.thresholds

    def unguarded(self, names: Iterable[str]) -> tuple[str, ...]:
        """A tool that has a threshold is never harmless, whatever else is said of it."""
        return tuple(name for name in names if not self.guards(name))

    def needs_score(self, reply: AIMessage) -> bool:
        return any(self.guards(call["name"]) for call in reply.tool_calls)

    def needs_check(self, reply: AIMessage) -> bool:
        return any(call["name"].casefold() in self.always_checked for call in reply.tool_calls)

    def lets_through(self, reply: AIMessage, scored: Sequence[ToolCall]) -> bool:
        """Whether each of its guarded calls is one of those that were `scored`."""
        wanted = Counter(
            call_key(c["name"], c["args"]) for c in reply.tool_calls if self.guards(c["name"])
        )
        return wanted <= Counter(call_key(call.name, call.args) for call in scored)


def call_key(name: str, args: Mapping[str, Any]) -> str:
    return json.dumps([name, args], sort_keys=True, skipkeys=True, default=repr)
