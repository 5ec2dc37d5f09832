import pytest
from helpers import ABSTENTION, QUESTION, codes, paying, payments, word_guard
from langchain.agents import create_agent
from langchain_core.messages import ToolMessage

from uncertainty_guard import Abstain, Verdict
from uncertainty_guard.testing import ScriptedChatModel, tool_call


@pytest.mark.parametrize(
    ("route", "text"),
    [
        (Abstain(), f"{ABSTENTION} These tools have already run: pay."),
        (Abstain("Ask a colleague."), "Ask a colleague."),
        (Abstain("Unsicher.", after_tools="Erledigt: {tools}."), "Unsicher. Erledigt: pay."),
    ],
)
def test_after_a_tool_has_run_an_abstention_says_so(route, text):
    peer = ScriptedChatModel(
        lambda said: "Rejected" if said[-1].type == "tool" else tool_call("pay", euros=4)
    )
    agent = create_agent(word_guard(paying(4), peers=[peer], on_uncertain=route), [payments()[0]])
    last = agent.invoke({"messages": "Pay 4 euros."})["messages"][-1]
    assert (last.content, codes(Verdict.of(last).steps[0])) == (text, ["tools_ran"])


def test_tools_of_an_earlier_turn_are_not_named():
    earlier = tool_call("pay", euros=4)
    history = [
        "Pay.",
        earlier,
        ToolMessage("sent", tool_call_id=earlier.tool_calls[0]["id"]),
        QUESTION,
    ]
    assert (
        word_guard(ScriptedChatModel("Lima", samples=["Oslo"])).invoke(history).content
        == ABSTENTION
    )
