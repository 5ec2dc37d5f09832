"""Runs that release 9b6d129 paused, saved by the SQLite checkpointer, still resume."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from helpers import paying, payments, word_middleware
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from uncertainty_guard import HumanReview

SAVED = Path(__file__).parents[1] / "fixtures" / "paused_runs.sql"


@pytest.mark.parametrize(
    ("thread", "decision"),
    [("review", "approve"), ("langchain", {"decisions": [{"type": "approve"}]})],
)
def test_the_call_that_was_shown_runs(thread, decision):
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as connection:
        connection.executescript(SAVED.read_text())
        (pay, paid), peer = payments(), paying(40)
        before = [HumanInTheLoopMiddleware({"pay": True})] * (thread == "langchain")
        guard = word_middleware(
            peers=[peer], tool_thresholds={"pay": 0.0}, on_uncertain=HumanReview()
        )
        # Asked again, this model would pay another amount.
        agent = create_agent(
            paying(1), [pay], middleware=[*before, guard], checkpointer=SqliteSaver(connection)
        )
        agent.invoke(Command(resume=decision), {"configurable": {"thread_id": thread}})
    assert paid == [{"review": 9000, "langchain": 40}[thread]]
