"""Ask the user about the argument that kept a call from running."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage

from uncertainty_guard.check.check import Check
from uncertainty_guard.check.request import Request
from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.routes.abstain import in_place_of
from uncertainty_guard.routes.base import CheckState, Route, RouteResult
from uncertainty_guard.scoring.arguments import coerced, required_in
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.scoring.screen import screen

_MOST_ASKED = 3
_LONGEST_SHOWN = 60


class Clarify(Route):
    """Hold a call back, and ask the user for its disputed or missing arguments.

    Where no one argument is in doubt, as when the other answers would use another tool, the next
    route is tried.

    Args:
        message: The question, which may hold `{tool}` and `{arguments}`.

    Example:
        ```python
        UncertaintyGuard(model, on_uncertain=[Clarify("Please confirm {arguments}."), Abstain()])
        ```
    """

    name = "clarify"

    def __init__(self, message: str = "Before I use {tool}, please tell me {arguments}.") -> None:
        if not isinstance(message, str):
            raise SettingsError("Clarify takes a string. To compute a reply, use a function.")
        self.message = message

    async def attempt(self, check: Check, request: Request, state: CheckState) -> RouteResult:
        doubts = await check.io.offload(_doubts, check.scorer, state.evidence)
        if not doubts:
            return RouteResult(None, (Reason("nothing_to_ask", "No one argument is in doubt."),))
        tool = doubts[0][0]
        asked = [phrase for name, phrase in doubts if name == tool][:_MOST_ASKED]
        parts = {"{tool}": _spoken(tool), "{arguments}": " and ".join(asked)}
        text = re.sub(r"\{tool}|\{arguments}", lambda found: parts[found[0]], self.message)
        return RouteResult(in_place_of(state.draft, AIMessage(text)))


def _doubts(scorer: Scorer, evidence: Evidence) -> list[tuple[str, str]]:
    """Each is a tool's name, and the words that ask for one of its arguments."""
    calls = evidence.draft.calls
    missing = [
        (call.name, f"the {_spoken(key)}")
        for call in calls
        for key in required_in(evidence.schemas.get(call.name, {}))
        if key not in call.args
    ]
    if missing:
        return missing
    comparer = scorer.comparer(evidence).calls
    others = [one.calls for one in screen(evidence).answers[1:]]
    invented, found = comparer.invented(calls), []
    for call in calls:
        rivals = [
            one for some in others for one in some if one.name == call.name and one not in calls
        ]
        disputes = [(one, comparer.fields([call], [one])) for one in rivals]
        for key in dict.fromkeys([*call.args, *(key for one in rivals for key in one.args)]):
            path = f"{call.name}.{key}"
            differing = [one for one, fields in disputes if _worst_under(path, fields) > 0]
            if differing or _worst_under(path, invented) == 1:
                received = (
                    coerced(one.args, evidence.schemas.get(one.name, {}))
                    for one in (call, *differing)
                )
                values = [args[key] for args in received if key in args]
                weight = sum(_worst_under(path, fields) for _, fields in disputes)
                found.append((weight, call.name, f"the {_spoken(key)}{_choices(values)}"))
    # A value that nobody gave is asked about only if no other is disputed.
    disputed = [one for one in found if one[0]] or found
    return list(dict.fromkeys(one[1:] for one in sorted(disputed, key=lambda one: -one[0])))


def _worst_under(path: str, fields: Mapping[str, float]) -> float:
    return max(
        (value for at, value in fields.items() if f"{at}.".startswith(f"{path}.")), default=0
    )


def _choices(values: Sequence[Any]) -> str:
    """Only short values are offered, since a withheld text or program should stay withheld."""
    shown = list(dict.fromkeys(json.dumps(one, ensure_ascii=False) for one in values))
    are_plain = all(
        not isinstance(one, list | dict) and len(str(one).split()) <= 4 for one in values
    )
    fit = are_plain and all(len(one) <= _LONGEST_SHOWN for one in shown)
    return f" ({' or '.join(shown[:_MOST_ASKED])}?)" if fit and len(shown) > 1 else ""


def _spoken(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name).strip()[:_LONGEST_SHOWN]
