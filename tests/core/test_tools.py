import json

import pytest
from helpers import word_middleware
from langchain.agents import create_agent
from langchain_core.tools import tool

from uncertainty_guard import marked_read_only
from uncertainty_guard.evaluation.logs.recorded import parse_line
from uncertainty_guard.testing import ScriptedChatModel, tool_call

HINTS = [{"readOnlyHint": True}, {"mcp": {"tool": {"annotations": {"read_only_hint": True}}}}]
DEFINED = {"name": "search", "annotations": {"readOnlyHint": True}}


def runs_a_disputed_call(hint, trusted, **settings):
    ran = []

    @tool
    def look_up(account: str) -> str:
        """Read an account."""
        ran.append(account)
        return "open"

    def model(account, name):
        reply = tool_call("look_up", account=account)
        return ScriptedChatModel(
            lambda said: "It is open." if said[-1].type == "tool" else reply, model_name=name
        )

    look_up.metadata = hint
    if trusted:
        settings["read_only_tools"] = marked_read_only([look_up])
    guard = word_middleware(peers=[model("B22", "peer")], **settings)
    create_agent(model("A17", "main"), [look_up], middleware=[guard]).invoke({"messages": "Open?"})
    return bool(ran)


@pytest.mark.parametrize("hint", HINTS)
def test_a_hint_counts_only_when_it_is_trusted_and_the_tool_has_no_threshold(hint):
    assert runs_a_disputed_call(hint, trusted=True)
    assert not runs_a_disputed_call(hint, trusted=False)
    assert not runs_a_disputed_call(hint, trusted=True, tool_thresholds={"Look_up": 0.2})


def test_only_marked_tools_are_named():
    unmarked = {"name": "get_order", "annotations": {"readOnlyHint": "false"}}
    assert marked_read_only([DEFINED, unmarked, {"function": DEFINED}]) == ["search", "search"]


@pytest.mark.parametrize("named", [[], ["search"]])
def test_a_recorded_row_names_its_read_only_tools_too(named):
    row = {"question": "?", "answer": "a", "tools": [DEFINED], "read_only_tools": named}
    assert parse_line(json.dumps(row)).evidence().read_only == tuple(named)
