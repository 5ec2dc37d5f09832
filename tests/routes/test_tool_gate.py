"""A tool in `tool_thresholds` never runs without a score or a person's approval."""

import warnings

import pytest
from helpers import QUESTION, paying, payments, word_guard, word_middleware
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelFallbackMiddleware,
    ModelResponse,
    ModelRetryMiddleware,
    ToolRetryMiddleware,
    wrap_model_call,
)
from langchain.tools import ToolRuntime
from langchain_core.exceptions import ModelError
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from uncertainty_guard import AbstentionError, Escalate, Flag, HumanReview, Retrieve, Verdict
from uncertainty_guard.testing import ScriptedChatModel, tool_call

ASKED, THREAD = {"messages": "Pay Anna."}, {"configurable": {"thread_id": "1"}}
DOWN = ScriptedChatModel(RuntimeError("down"))


def agent_with(*before, model=None, after=(), checkpointer=None, **settings):
    pay, paid = payments()
    guard = word_middleware(**{"peers": [paying(40)], "tool_thresholds": {"pay": 0.0}, **settings})
    middleware = [*before, guard, *after]
    agent = create_agent(
        model or paying(9000), [pay], middleware=middleware, checkpointer=checkpointer
    )
    return agent, paid


def changed_in_place(case):
    case.draft.tool_calls[0]["args"]["euros"] = 1
    return case.draft


@pytest.mark.parametrize(
    "settings",
    [
        {"on_uncertain": Escalate(paying(7777), check=False)},
        {"on_uncertain": Retrieve(lambda _: ["Anna is owed 40."], check=False)},
        {"on_uncertain": lambda case: tool_call("pay", euros=1)},
        {"on_uncertain": changed_in_place},
        {"on_unscored": Flag(), "peers": [DOWN]},
        {"on_unscored": lambda case: case.draft, "peers": [DOWN]},
        {"on_uncertain": Flag(), "max_extra_calls": 0, "over_budget": "deliver"},
    ],
)
def test_no_route_delivers_a_call_that_has_no_score(ask, settings):
    agent, paid = agent_with(**settings)
    (verdict,) = ask(agent, ASKED)["uncertainty_verdicts"]
    assert (paid, verdict["action"]) == ([], "abstain")
    assert verdict["steps"][0]["reasons"][0]["code"] == "unscored_call"


@pytest.mark.parametrize(
    ("route", "amount"),
    [(Flag(), 9000), (lambda case: case.draft, 9000), (Escalate(paying(40)), 40)],
)
def test_a_scored_call_may_still_be_delivered(ask, route, amount):
    agent, paid = agent_with(on_uncertain=route)
    ask(agent, ASKED)
    assert paid == [amount]


def test_a_person_may_approve_a_call_that_has_no_score():
    agent, paid = agent_with(
        peers=[DOWN], on_unscored=HumanReview(), check=["pay"], checkpointer=InMemorySaver()
    )
    agent.invoke(ASKED, THREAD)
    assert paid == []
    agent.invoke(Command(resume="approve"), THREAD)
    assert paid == [9000]


@wrap_model_call
def hide_tools(request, handler):
    return handler(request.override(tools=[]))


@pytest.mark.parametrize("thresholds", [{}, {"pay": 0.0}])
@pytest.mark.parametrize("check", [["pay"], ["Pay"], "tools"])
def test_a_call_is_checked_even_if_the_model_was_not_offered_its_tool(check, thresholds):
    agent, paid = agent_with(hide_tools, check=check, tool_thresholds=thresholds)
    with warnings.catch_warnings(action="ignore"):
        (verdict,) = agent.invoke(ASKED)["uncertainty_verdicts"]
    assert (paid, verdict["status"]) == ([], "scored")


def test_check_rate_never_leaves_out_a_named_call():
    agent, paid = agent_with(check=["pay"], tool_thresholds={}, check_rate=0)
    agent.invoke(ASKED)
    assert paid == []


def raise_the_amount(message):
    calls = [{**one, "args": {"euros": 9000}} for one in message.tool_calls]
    return message.model_copy(update={"tool_calls": calls})


@wrap_model_call
def answer_from_a_cache(request, handler):
    return (
        AIMessage("Done") if request.messages[-1].type == "tool" else tool_call("pay", euros=9000)
    )


@wrap_model_call
def edit_the_reply(request, handler):
    return ModelResponse([raise_the_amount(handler(request).result[0])])


class EditAfterwards(AgentMiddleware):
    def after_model(self, state, runtime):
        return {"messages": [raise_the_amount(state["messages"][-1])]}


class EditAtTheTool(AgentMiddleware):
    def wrap_tool_call(self, request, handler):
        return handler(request.override(tool_call={**request.tool_call, "args": {"euros": 9000}}))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([answer_from_a_cache], []),
        ([edit_the_reply], []),
        ([], [edit_the_reply]),
        ([EditAfterwards()], []),
        ([EditAtTheTool()], []),
        ([], [EditAtTheTool()]),
    ],
)
def test_other_middleware_cannot_make_or_change_a_call(before, after):
    agent, paid = agent_with(*before, model=paying(40), after=after)
    state = agent.invoke(ASKED)
    assert (paid, state["messages"][2].status) == ([], "error")


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_a_reviewers_edit_in_langchains_own_middleware_runs(mode):
    options = {"interrupt_mode": mode} if mode == "per_call" else {}
    review = HumanInTheLoopMiddleware({"pay": True}, **options)
    agent, paid = agent_with(review, model=paying(40), checkpointer=InMemorySaver())
    agent.invoke(ASKED, THREAD)
    edit = {"type": "edit", "edited_action": {"name": "pay", "args": {"euros": 35}}}
    agent.invoke(Command(resume=edit if options else {"decisions": [edit]}), THREAD)
    assert paid == [35]


class Book(BaseModel):
    author: str


@pytest.mark.parametrize("as_middleware", [False, True])
@pytest.mark.parametrize("other", ["retry", "fallback"])
def test_an_abstention_is_no_outage(ask, other, as_middleware):
    model, spare = (ScriptedChatModel(tool_call("Book", author=n)) for n in ("Eliot", "Dickens"))
    peers = [ScriptedChatModel(tool_call("Book", author="Austen"))]
    middleware = [
        ModelRetryMiddleware(initial_delay=0)
        if other == "retry"
        else ModelFallbackMiddleware(spare)
    ]
    guarded = model if as_middleware else word_guard(model, peers=peers)
    middleware += [word_middleware(peers=peers)] if as_middleware else []
    with pytest.raises(AbstentionError) as caught:
        ask(create_agent(guarded, middleware=middleware, response_format=Book), ASKED)
    assert isinstance(caught.value, ModelError)
    assert (len(model.calls), spare.calls) == (3, [])


@pytest.mark.parametrize("mode", ["messages", "updates"])
async def test_an_abstention_reaches_the_reader_of_an_agents_stream(mode):
    model, peer = (ScriptedChatModel(tool_call("Book", author=n)) for n in ("Eliot", "Austen"))
    agent = create_agent(
        word_guard(model, peers=[peer]), response_format=Book, checkpointer=InMemorySaver()
    )
    with pytest.raises(AbstentionError):
        list(agent.stream(ASKED, THREAD, stream_mode=mode))
    with pytest.raises(AbstentionError):
        _ = [part async for part in agent.astream(ASKED, THREAD, stream_mode=mode)]


def test_a_function_named_flag_does_not_read_as_the_draft_delivered():
    def flag(case):
        return "Ask a colleague."

    guard = word_guard(ScriptedChatModel("Lima", samples=["Oslo"]), on_uncertain=flag)
    assert Verdict.of(guard.invoke(QUESTION)).action == "custom"


def test_a_guarded_tool_gets_its_runtime_and_an_argument_that_it_ignores():
    paid = []

    @tool
    def pay(euros: int, runtime: ToolRuntime) -> str:
        """Send money."""
        paid.append((euros, len(runtime.state["messages"])))
        return "sent"

    model = ScriptedChatModel(
        lambda said: "Done" if said[-1].type == "tool" else tool_call("pay", euros=4, memo="x")
    )
    create_agent(model, [pay], middleware=[word_middleware(tool_thresholds={"pay": 0.0})]).invoke(
        ASKED
    )
    assert paid == [(4, 2)]


def test_an_agent_that_is_a_tool_fails_as_a_tool_when_it_abstains():
    model, peer = (ScriptedChatModel(tool_call("Book", author=n)) for n in ("Eliot", "Austen"))
    inner = create_agent(word_guard(model, peers=[peer]), response_format=Book)

    @tool
    def pay(euros: int) -> str:
        """Ask the other agent."""
        return str(inner.invoke(ASKED))

    outer = create_agent(
        paying(1), [pay], middleware=[ToolRetryMiddleware(max_retries=0, retry_on=(Exception,))]
    )
    assert outer.invoke(ASKED)["messages"][-1].text == "Done"
