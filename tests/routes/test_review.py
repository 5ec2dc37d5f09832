import asyncio

import pytest
from helpers import ABSTENTION, QUESTION, read_log, word_guard, word_middleware
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from uncertainty_guard import (
    Escalate,
    Flag,
    HumanReview,
    UncertaintyLog,
    Verdict,
)
from uncertainty_guard.testing import ScriptedChatModel, tool_call

THREAD = {"configurable": {"thread_id": "1"}}
ASKED = {"messages": QUESTION}


def reviewed(draft, other, *routes):
    peers = [ScriptedChatModel(other, model_name="peer")]
    return word_guard(ScriptedChatModel(draft), peers=peers, on_uncertain=routes or HumanReview())


def card(state):
    (pause,) = state["__interrupt__"]
    return pause.value


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("as_middleware", [False, True])
def test_after_a_restart_exactly_what_was_approved_is_delivered(tmp_path, is_async, as_middleware):
    config = {**THREAD, "callbacks": [UncertaintyLog(tmp_path / "log")]}
    signed = AIMessage([{"type": "text", "text": "Cusco", "signature": b"\xff"}])

    def start_and_run(draft, given):
        models = [ScriptedChatModel(one) for one in (draft, "Lima", "Quito")]
        settings = {"peers": [models[1]], "on_uncertain": [Escalate(models[2]), HumanReview()]}

        def agent(saver):
            if as_middleware:
                middleware = [word_middleware(**settings)]
                return create_agent(models[0], middleware=middleware, checkpointer=saver)
            return create_agent(word_guard(models[0], **settings), checkpointer=saver)

        async def run():
            async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "db")) as saver:
                return await agent(saver).ainvoke(given, config)

        with SqliteSaver.from_conn_string(str(tmp_path / "db")) as saver:
            state = asyncio.run(run()) if is_async else agent(saver).invoke(given, config)
        return state, sum(len(model.calls) for model in models)

    paused, _ = start_and_run(signed, ASKED)
    shown = card(paused)
    assert shown["draft"]["text"] == "Cusco"
    assert [one["text"] for one in shown["answers"]] == ["Cusco", "Cusco", "Lima", "Lima", "Quito"]
    state, calls = start_and_run("Another draft", Command(resume="approve"))
    verdict = Verdict.of(state["messages"][-1])
    assert (state["messages"][-1].content, calls) == (signed.content, 0)
    assert (verdict.action, verdict.id, verdict.cost["calls"]) == (
        "review",
        shown["verdict"]["id"],
        6,
    )
    assert len(read_log(tmp_path / "log")) == 1


@pytest.mark.parametrize(
    ("decision", "paid"),
    [
        ({"type": "approve"}, [10]),
        ({"type": "edit", "calls": [{"name": "pay", "args": {"amount": 20}}]}, [20]),
        ({"type": "edit", "text": "Not today."}, []),
        ("reject", []),
    ],
)
def test_a_disputed_call_runs_only_as_the_reviewer_says(ask, decision, paid):
    ran = []

    @tool(return_direct=True)
    def pay(amount: int) -> None:
        """Pay."""
        ran.append(amount)

    guard = reviewed(
        tool_call("pay", amount=10), tool_call("pay", amount=99), HumanReview(), Flag()
    )
    agent = create_agent(guard, [pay], checkpointer=InMemorySaver())
    assert card(ask(agent, ASKED, THREAD))["draft"]["calls"] == [
        {"name": "pay", "args": {"amount": 10}}
    ]
    unusable = ["yes", True, {"type": "edit"}, {"type": "approve", "text": "20"}]
    for given in [*unusable, {"type": "edit", "calls": [{"name": "pay", "args": {}}]}]:
        assert card(ask(agent, Command(resume=given), THREAD))["error"]
    assert ran == []
    assert "__interrupt__" not in ask(agent, Command(resume=decision), THREAD)
    assert ran == paid


def test_an_object_can_be_edited(ask):
    class City(BaseModel):
        name: str

    guard = reviewed(tool_call("City", name="Cusco"), tool_call("City", name="Lima"))
    agent = create_agent(guard, response_format=City, checkpointer=InMemorySaver())
    ask(agent, ASKED, THREAD)
    edit = {"type": "edit", "calls": [{"name": "City", "args": {"name": "Lima"}}]}
    assert ask(agent, Command(resume=edit), THREAD)["structured_response"] == City(name="Lima")


def test_a_functions_own_interrupt_passes_through_and_keeps_the_draft(ask):
    def confirm(case):
        return case.draft if interrupt(case.draft.text) else None

    guard = reviewed(["Cusco", "Quito"], "Lima", confirm)
    agent = create_agent(guard, checkpointer=InMemorySaver())
    assert card(ask(agent, ASKED, THREAD)) == "Cusco"
    assert ask(agent, Command(resume=True), THREAD)["messages"][-1].content == "Cusco"


def test_no_stream_shows_a_draft_that_waits_for_review():
    agent = create_agent(reviewed("Cusco", "Lima"), checkpointer=InMemorySaver())
    parts = agent.stream(ASKED, THREAD, stream_mode=["messages", "updates"])
    assert "Cusco" not in str([data for _, data in parts if "__interrupt__" not in data])


def test_outside_a_graph_a_review_fails_closed():
    reply = reviewed("Cusco", "Lima").invoke(QUESTION)
    assert reply.content == ABSTENTION
    assert "checkpointer" in Verdict.of(reply).steps[0].reasons[0].message


async def test_side_by_side_checks_cannot_get_each_others_approval():
    guard = reviewed(["Cusco", "Quito"], "Lima")

    async def node(state):
        return {"messages": await guard.abatch([QUESTION, QUESTION])}

    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node")
    state = await graph.compile(InMemorySaver()).ainvoke(ASKED, THREAD)
    assert [message.content for message in state["messages"][1:]] == [ABSTENTION] * 2
