"""Real agents under random settings, ladders, faults and endings, over several turns.

What happened is read from the models and the tool, and not from what the guard says of itself.
"""

import itertools
import warnings
from contextlib import suppress
from functools import partial

import pytest
from helpers import payments, word_middleware
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from uncertainty_guard import Escalate, Flag, HumanReview, Retrieve
from uncertainty_guard.routes.tool_gate import ToolGate
from uncertainty_guard.scoring import screen
from uncertainty_guard.testing import ScriptedChatModel, tool_call

ENDINGS = {"cut": "length", "broken": "error", "blocked": "RECITATION"}
FATES = st.sampled_from(["agrees"] * 4 + ["differs", "declines", "down", "down", "empty", *ENDINGS])
ROUTES = st.lists(
    st.sampled_from(["flag", "escalate", "blind", "retrieve", "own", "review"]), max_size=3
)
THREAD = {"configurable": {"thread_id": "1"}}


@wrap_model_call
def hide_tools(request, handler):
    return handler(request.override(tools=[]))


class Agent(RuleBasedStateMachine):
    @initialize(
        peers=st.integers(0, 3),
        uncertain=ROUTES,
        unscored=ROUTES,
        hidden=st.booleans(),
        policy=st.fixed_dictionaries(
            {},
            optional={
                "check": st.sampled_from(["all", "final", "tools", ["pay"]]),
                "check_rate": st.just(0.0),
                "max_extra_calls": st.sampled_from([0, 9]),
                "over_budget": st.just("deliver"),
                "adaptive": st.just("waves"),
                "max_concurrency": st.just(2),
            },
        ),
    )
    def build(self, peers, uncertain, unscored, hidden, policy):
        pay, self.paid = payments()
        self.turn, self.paused, self.given = 0, False, []
        self.peers = [f"peer{n}" for n in range(peers)]
        model = ScriptedChatModel(
            self.draft, samples=[partial(self.other, "main")], model_name="main"
        )
        big = ScriptedChatModel(lambda _: self.call(500), model_name="big")
        routes = {
            "flag": Flag(),
            "escalate": Escalate(big),
            "blind": Escalate(big, check=False),
            "retrieve": Retrieve(lambda _: "A note.", check=False),
            "own": lambda case: self.call(700),
            "review": HumanReview(),
        }
        guard = word_middleware(
            peers=[ScriptedChatModel(partial(self.other, n), model_name=n) for n in self.peers],
            tool_thresholds={"pay": 0.0},
            on_uncertain=[routes[name] for name in uncertain],
            on_unscored=[routes[name] for name in unscored],
            peer_rest=0,
            **policy,
        )
        middleware = [*[hide_tools] * hidden, guard]
        self.agent = create_agent(model, [pay], middleware=middleware, checkpointer=InMemorySaver())

    def call(self, extra=0):
        return tool_call("pay", euros=1000 * self.turn + extra)

    def draft(self, messages):
        # Once the tool has answered, the run ends here, so that each turn has one check.
        if messages[-1].type == "tool":
            raise StopTurn
        return self.ended(self.call() if self.calls_pay else AIMessage("Lima"), self.draft_fate)

    def other(self, source, messages):
        if messages[-1].type == "tool":
            raise StopTurn
        self.given.append((source, fate := next(self.fates[source])))
        if fate in ("down", "empty", "declines"):
            return {"down": ValueError("down"), "empty": "", "declines": "I don't know."}[fate]
        if fate == "differs":
            return self.call(1) if self.calls_pay else "Oslo"
        return self.ended(self.call() if self.calls_pay else AIMessage("Lima"), fate)

    def ended(self, message, fate):
        message.response_metadata["finish_reason"] = ENDINGS.get(fate, "stop")
        return message

    @precondition(lambda self: not self.paused)
    @rule(
        calls_pay=st.booleans(),
        draft_fate=st.sampled_from(["agrees"] * 4 + [*ENDINGS]),
        fates=st.lists(st.lists(FATES, min_size=1, max_size=5), min_size=4, max_size=4),
    )
    def ask(self, calls_pay, draft_fate, fates):
        self.turn, self.calls_pay, self.draft_fate = self.turn + 1, calls_pay, draft_fate
        self.fates = dict(
            zip(["main", "peer0", "peer1", "peer2"], map(itertools.cycle, fates), strict=True)
        )
        self.given = []
        self.run({"messages": "What next?"}, approved=False)

    @precondition(lambda self: self.paused)
    @rule(decision=st.sampled_from(["approve", "reject"]))
    def review(self, decision):
        self.run(Command(resume=decision), approved=decision == "approve")

    def run(self, given, approved):
        self.paid.clear()
        before = len(self.agent.get_state(THREAD).values.get("uncertainty_verdicts", ()))
        with suppress(StopTurn), warnings.catch_warnings(action="ignore"):
            self.agent.invoke(given, THREAD)
        state = self.agent.get_state(THREAD)
        self.paused = bool(state.interrupts)
        witnesses = [fate for source, fate in self.given if (source != "main") == bool(self.peers)]
        votes = [fate for fate in witnesses if fate in ("agrees", "differs", "declines")]
        if self.paid and not approved:
            assert self.paid == [1000 * self.turn], "a call ran that no model was compared with"
            assert self.draft_fate == "agrees", "a call ran from a broken reply"
            assert votes, "a call ran with nothing to score it"
        for verdict in state.values.get("uncertainty_verdicts", [])[before:]:
            if verdict["action"] == "accept" and verdict["status"] != "skipped":
                arrived = [fate for fate in witnesses if fate != "down" or not self.peers]
                assert self.draft_fate == "agrees", "a broken draft was accepted"
                assert "agrees" in votes, "a draft was accepted that nobody agreed with"
                assert 2 * len(votes) >= len(arrived), "a draft was accepted without its quorum"


class StopTurn(Exception):
    pass


def drive(examples):
    chosen = settings(
        max_examples=examples,
        stateful_step_count=6,
        phases=[Phase.generate],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Agent, settings=chosen)


def test_no_guarded_tool_runs_unscored_and_no_draft_is_accepted_without_its_quorum():
    drive(80)


def test_it_fails_without_the_gate(monkeypatch):
    monkeypatch.setattr(ToolGate, "guards", lambda *_: False)
    with pytest.raises(AssertionError, match="a call ran"):
        drive(300)


def test_it_fails_without_the_quorum(monkeypatch):
    monkeypatch.setattr(screen, "_lack_of_quorum", lambda *_: None)
    with pytest.raises(AssertionError, match="without its quorum"):
        drive(300)
