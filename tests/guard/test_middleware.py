import subprocess
import sys

import pytest
from helpers import ABSTENTION, word_guard, word_middleware
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver

from uncertainty_guard import Escalate, SettingsError, Verdict
from uncertainty_guard.testing import ScriptedChatModel, tool_call

STOPPED = f"{ABSTENTION} These tools have already run: balance."
START = {"messages": "Pay my bill."}


@tool
def balance() -> str:
    """Read the bill."""
    return "You owe 10."


@tool
def pay(amount: int) -> str:
    """Pay the bill."""
    return f"paid {amount}"


def clerk(amount=10):
    """Reads the bill, pays it, and says so."""

    def step(messages):
        last = messages[-1].text
        if last.startswith("paid"):
            return "The bill is paid."
        return tool_call("pay", amount=amount) if "owe" in last else tool_call("balance")

    return ScriptedChatModel(step)


def agent(checkpointer=None, model=None, **policy):
    middleware = word_middleware(**{"peers": [clerk()], **policy})
    return create_agent(
        model or clerk(), [balance, pay], middleware=[middleware], checkpointer=checkpointer
    )


def statuses(state):
    return [verdict["status"] for verdict in state["uncertainty_verdicts"]]


@pytest.mark.parametrize(
    ("policy", "checked"),
    [
        ({}, [True, True, True]),
        ({"check": "final"}, [False, False, True]),
        ({"check": "tools"}, [True, True, False]),
        ({"check": ["pay"]}, [False, True, False]),
        ({"check": ["pay", "final"]}, [False, True, True]),
        ({"check": "final", "tool_thresholds": {"pay": 0}}, [False, True, True]),
    ],
)
def test_a_step_outside_the_policy_is_skipped_and_costs_nothing(ask, policy, checked):
    peer = clerk()
    state = ask(agent(peers=[peer], **policy), START)
    assert statuses(state) == ["scored" if one else "skipped" for one in checked]
    assert (len(peer.calls), state["uncertainty_calls"]) == (2 * sum(checked), 4 * sum(checked))
    assert state["messages"][-1].content == "The bill is paid."


def test_a_dangerous_tool_has_a_stricter_threshold(ask):
    lenient = {"peers": [clerk(), clerk(), clerk(100)], "threshold": 0.6}
    assert ask(agent(**lenient), START)["messages"][-1].content == "The bill is paid."
    strict = {"tool_thresholds": {"pay": 0.1}, "on_uncertain": Escalate(clerk(100))}
    state = ask(agent(**lenient, **strict), START)
    assert state["messages"][-1].content == STOPPED
    assert [one["conditions"] for one in state["uncertainty_verdicts"]] == [
        {},
        {"call_dispute": 0.1},
    ]
    assert "call_dispute" in Verdict.from_dict(state["uncertainty_verdicts"][1]).summary()


def test_a_spent_budget_withholds_unless_told_to_deliver(ask):
    state = ask(agent(max_extra_calls=7, on_uncertain=Escalate(clerk())), START)
    assert statuses(state) == ["scored", "skipped"]
    assert (state["messages"][-1].content, state["uncertainty_calls"]) == (STOPPED, 4)
    state = ask(agent(max_extra_calls=7, over_budget="deliver"), START)
    assert statuses(state) == ["scored", "skipped", "skipped"]


def test_verdicts_survive_a_checkpoint_and_each_run_has_its_own_budget(tmp_path):
    thread = {"configurable": {"thread_id": "1"}}
    for _ in range(2):
        with SqliteSaver.from_conn_string(str(tmp_path / "db")) as saver:
            agent(saver, max_extra_calls=12).invoke(START, thread)
    with SqliteSaver.from_conn_string(str(tmp_path / "db")) as saver:
        state = agent(saver).get_state(thread).values
    assert statuses(state) == ["scored"] * 6
    assert (
        state["messages"][-1].response_metadata["uncertainty"] == state["uncertainty_verdicts"][-1]
    )


def test_a_guard_as_the_agents_model_keeps_its_settings():
    guard = word_guard(clerk(), peers=[clerk(100)])
    made = create_agent(guard, [balance, pay], middleware=[word_middleware(check=["pay"])])
    state = made.invoke(START)
    assert (statuses(state), state["messages"][-1].content) == (["skipped", "scored"], STOPPED)


def test_a_misspelt_tool_is_warned_of():
    with pytest.warns(UserWarning, match="No tool is named .'pya'."):
        agent(check=["pya"]).invoke(START)


@pytest.mark.parametrize(
    "wrong",
    [
        {"check": "pay"},
        {"check": []},
        {"max_extra_calls": -1},
        {"tool_thresholds": {"pay": "0"}},
        {"method": "tu"},
        {"over_budget": "accept"},
        {"policy": "missing.json"},
    ],
)
def test_a_wrong_policy_fails_at_construction(wrong):
    with pytest.raises(SettingsError):
        word_middleware(**wrong)


def test_a_missing_extra_gives_the_install_command():
    program = """
import sys
sys.modules.update(langchain=None, langgraph=None)
import uncertainty_guard
from uncertainty_guard import *
for use in (lambda: uncertainty_guard.UncertaintyMiddleware, HumanReview):
    try:
        use()
    except ImportError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.count('pip install ".[agents]"') == 2


@pytest.mark.parametrize(
    "policy", [{"check_rate": 0.0}, {"max_extra_calls": 0, "over_budget": "deliver"}]
)
def test_a_tool_with_a_threshold_never_runs_unchecked(policy):
    state = agent(model=clerk(4000), tool_thresholds={"pay": 0}, **policy).invoke(START)
    assert [message.text for message in state["messages"][-2:]] == ["You owe 10.", STOPPED]


def test_a_fallback_model_cannot_take_the_guards_place():
    guarding, falling = word_middleware(peers=[clerk()]), ModelFallbackMiddleware(clerk(4000))

    def run(*middleware):
        broken = ScriptedChatModel(RuntimeError("down"))
        return create_agent(broken, [balance, pay], middleware=middleware).invoke(START)

    assert run(falling, guarding)["messages"][-1].text == STOPPED
    with pytest.raises(SettingsError, match="List UncertaintyMiddleware last"):
        run(guarding, falling)
