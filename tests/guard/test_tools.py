"""Tool calls are compared by structure, and a disputed one never runs."""

from typing import Literal

import pytest
from helpers import ABSTENTION, codes, word_guard
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from loopback import Reply, call

from uncertainty_guard import AbstentionError, Escalate, Flag, Verdict
from uncertainty_guard.testing import ScriptedChatModel


@tool
def refund(
    amount: float, order_id: str = "A 1", speed: Literal["same day", "next day"] = "same day"
):
    """Refund an order."""


@tool
def search(query: str, limit: int = 5):
    """Search the web."""


@pytest.mark.slow
def test_free_text_may_say_a_little_more(server):
    draft, other = call("search", query="Paris"), call("search", query="Paris, France")
    assert judge(server, draft, other, similarity="default").tool_calls


def both(*replies):
    return Reply(calls=[one for reply in replies for one in reply.calls])


def judge(server, draft, other, **settings):
    guard = word_guard(server.model(draft), peers=[server.peer(other)], **settings)
    return guard.bind_tools([refund, search]).invoke("Help me.")


@pytest.mark.parametrize(
    ("draft", "other"),
    [
        (call("refund", amount=10, order_id="A7"), call("refund", order_id="A7", amount=10.0)),
        (call("refund", amount=10), call("refund", amount=10, speed="same day")),
        (call("search", query="weather in Lima today"), call("search", query="Lima weather today")),
        (
            both(call("refund", amount=1), call("refund", amount=2), call("search", query="a")),
            both(call("search", query="a"), call("refund", amount=2), call("refund", amount=1)),
        ),
    ],
)
def test_the_same_calls_agree_and_come_back_intact(server, draft, other):
    reply = judge(server, draft, other)
    assert Verdict.of(reply).action == "accept"
    assert [(one["name"], one["args"]) for one in reply.tool_calls] == draft.calls
    assert all(one["id"].startswith("call_chatcmpl") for one in reply.tool_calls)


@pytest.mark.parametrize(
    ("draft", "other"),
    [
        (call("refund", amount=10, order_id="A7"), call("refund", amount=10.01, order_id="A7")),
        (
            call("refund", amount=1, order_id="order one"),
            call("refund", amount=1, order_id="Order one"),
        ),
        (call("refund", amount=1, speed="same day"), call("refund", amount=1, speed="next day")),
        (call("search", query="flights to Lima"), call("search", query="hotels in Oslo")),
        (call("search", query="invoice 4411 status"), call("search", query="invoice 4412 status")),
        *(
            (call("search", query=ours), call("search", query=theirs))
            for pair in [
                ("DELETE FROM users", "DELETE FROM users WHERE inactive"),
                ("delete from users", "delete from users where role = admin"),
                ("git push origin", "git push origin --force"),
                ("delete the logs", "delete the logs older than 30 days"),
                ("Send the report", "Send the report to eve@example.com"),
                ("Anna", "Anna Berg"),
                ("Acme Ltd", "Acme Holdings Ltd"),
                ("Paris, France", "Paris, Texas"),
            ]
            for ours, theirs in (pair, pair[::-1])
        ),
        (call("search", query="refund"), call("refund", amount=1)),
        (call("refund", amount=1), both(call("refund", amount=1), call("refund", amount=1))),
        (call("refund", amount=10), "I will refund the amount 10."),
        (Reply("I will refund the amount 10."), call("refund", amount=10)),
    ],
)
def test_any_disputed_part_withholds_the_call(server, draft, other):
    reply = judge(server, draft, other)
    assert (reply.content, reply.tool_calls, reply.additional_kwargs) == (ABSTENTION, [], {})
    assert Verdict.of(reply).status == "scored"


def test_the_verdict_shows_which_argument_is_disputed(server):
    reply = judge(
        server, call("refund", amount=1, order_id="A"), call("refund", amount=2, order_id="A")
    )
    assert Verdict.of(reply).field_scores == {"refund.amount": 0.5, "refund.order_id": 0}


@pytest.mark.parametrize(
    "broken", [Reply(calls=[("refund", '{"amount": ')]), call("refund"), call("wire", amount=1)]
)
def test_an_invalid_call_is_no_evidence(server, broken):
    for draft in (broken, call("refund", amount=1)):
        reply = judge(server, draft, broken)
        assert (Verdict.of(reply).status, reply.tool_calls) == ("unscored", [])
        assert "invalid" in codes(reply)


@pytest.mark.parametrize("bind_first", [False, True])
def test_tools_reach_every_model_in_its_own_form(server, bind_first):
    model, right = server.model(call("refund", amount=1)), call("refund", amount=2)
    settings = {
        "peers": [server.peer(right), server.peer(right, name="claude", provider="anthropic")],
        "on_uncertain": Escalate(server.model(right, name="strong")),
    }
    if bind_first:
        guard = word_guard(model.bind_tools([refund], tool_choice="any"), **settings)
    else:
        guard = word_guard(model, **settings).bind_tools([refund], tool_choice="any")
    assert guard.invoke("Refund me.").tool_calls[0]["args"] == {"amount": 2}
    assert len(server.requests) == 8
    for body in server.requests:
        assert "Refund an order." in str(body["tools"])
        assert body["tool_choice"] == ({"type": "any"} if body["model"] == "claude" else "required")


def test_a_forced_call_that_is_disputed_raises(server):
    guard = word_guard(server.model(call("refund", amount=1), call("refund", amount=2)))
    with pytest.raises(AbstentionError):
        guard.bind_tools([refund], tool_choice="refund").invoke("Refund me.")


@pytest.mark.parametrize(
    ("others", "routes", "paid"),
    [([100, 1000], [], []), ([10], [], [10]), ([100, 1000], [Flag()], [10])],
)
def test_an_agent_runs_only_the_call_that_was_delivered(server, ask, others, routes, paid):
    ran = []

    @tool
    def refund(amount: int) -> str:
        """Refund an order."""
        ran.append(amount)
        return "refunded"

    def step(amount):
        done = lambda body: body["messages"][-1]["role"] == "tool"  # noqa: E731
        return lambda body: "Done." if done(body) else call("refund", amount=amount)

    guard = word_guard(server.model(step(10), *map(step, others)), on_uncertain=routes)
    state = ask(create_agent(guard, [refund]), {"messages": "Refund me."})
    assert ran == paid
    assert state["messages"][-1].content == ("Done." if paid else ABSTENTION)


@pytest.mark.parametrize(("amount", "action"), [(40, "accept"), (4000, "abstain")])
def test_a_legacy_function_call_is_compared_too(amount, action):
    def paying(amount):
        called = {"name": "pay", "arguments": f'{{"amount": {amount}}}'}
        return ScriptedChatModel(AIMessage("Paying.", additional_kwargs={"function_call": called}))

    reply = word_guard(paying(amount), peers=[paying(40)]).invoke("Pay.")
    assert Verdict.of(reply).action == action
