import json

import pytest
from helpers import word_guard, word_middleware
from langchain.agents import create_agent
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.tools import tool
from loopback import call
from pydantic import BaseModel
from typing_extensions import TypedDict

from uncertainty_guard import (
    AbstentionError,
    Escalate,
    Flag,
    Verdict,
)
from uncertainty_guard.testing import ScriptedChatModel, tool_call


class City(BaseModel):
    """A city."""

    name: str
    people: int


SCHEMAS = {
    "pydantic": City,
    "typed dict": TypedDict("City", {"name": str, "people": int}),
    "json schema": City.model_json_schema(),
}
LIMA, CUSCO = {"name": "Lima", "people": 10}, {"name": "Cusco", "people": 1}


def giving(value):
    """Answers in the form that the request asks for."""
    return lambda body: json.dumps(value) if "response_format" in body else call("City", **value)


@pytest.mark.parametrize("kind", SCHEMAS)
@pytest.mark.parametrize("method", ["json_schema", "function_calling", "json_mode"])
def test_each_schema_and_method_gives_the_object_or_a_typed_error(server, ask, kind, method):
    def structured(peer):
        guard = word_guard(server.model(giving(LIMA)), peers=[server.peer(giving(peer))])
        return guard.with_structured_output(SCHEMAS[kind], method=method)

    assert ask(structured(LIMA)) == (City(**LIMA) if kind == "pydantic" else LIMA)
    with pytest.raises(AbstentionError) as caught:
        ask(structured(CUSCO))
    assert caught.value.verdict.field_scores == {"City.name": 0.5, "City.people": 0.5}
    assert "Lima" not in str(caught.value)


def test_bound_settings_survive_a_schema(server, ask):
    model = server.model(giving(LIMA), giving(CUSCO)).bind(stop=["END"])
    with pytest.raises(AbstentionError):
        ask(word_guard(model).with_structured_output(City))
    assert [(body["stop"], "response_format" in body) for body in server.requests] == [
        (["END"], True)
    ] * 6


def test_include_raw_carries_the_verdict(server):
    guard = word_guard(server.model(giving(LIMA)))
    result = guard.with_structured_output(City, include_raw=True).invoke("A city?")
    assert (result["parsed"], result["parsing_error"]) == (City(**LIMA), None)
    assert Verdict.of(result).action == "accept"


@pytest.mark.parametrize("fallback", [None, City(name="unknown", people=0)])
def test_a_fallback_takes_the_place_of_the_error(server, ask, fallback):
    guard = word_guard(server.model(giving(LIMA), giving(CUSCO)))
    assert ask(guard.with_structured_output(City, fallback=fallback)) is fallback
    result = ask(guard.with_structured_output(City, fallback=fallback, include_raw=True))
    assert (result["parsed"], Verdict.of(result).action) == (fallback, "abstain")
    with pytest.raises(AbstentionError):
        ask(guard.with_structured_output(City, include_raw=True))


@pytest.mark.parametrize("draft", ["Lima, I think.", '{"name": "Lima"', '{"name": "Lima"}'])
def test_a_draft_that_does_not_fit_is_an_abstention_even_when_flagged(server, draft):
    guard = word_guard(server.model(draft), on_uncertain=Flag())
    with pytest.raises(AbstentionError) as caught:
        guard.with_structured_output(City, method="json_mode").invoke("A city?")
    assert caught.value.verdict.status == "unscored"


def test_routes_must_give_the_object(server):
    def city(*routes):
        model, peers = server.model(giving(CUSCO)), [server.peer(giving(LIMA))]
        guard = word_guard(model, peers=peers, on_uncertain=routes)
        return guard.with_structured_output(City).invoke("A city?")

    assert city(Escalate(server.peer(giving(LIMA), name="strong"))) == City(**LIMA)
    assert city(lambda case: "Sorry.", lambda case: City(**LIMA)) == City(**LIMA)
    with pytest.raises(AbstentionError):
        city(lambda case: {"name": "no head count"})


class Line(BaseModel):
    price: float
    note: str


class Invoice(BaseModel):
    reasoning: str
    lines: list[Line]


def test_nested_fields_are_scored_and_can_be_ignored():
    def invoice(why, price):
        return tool_call("Invoice", reasoning=why, lines=[{"price": price, "note": why}])

    def scores(price):
        model = ScriptedChatModel(invoice("Read off", 5), samples=[invoice("A wild guess", price)])
        guard = word_guard(model, ignore_fields=["reasoning", "lines.note"], on_uncertain=Flag())
        verdict = Verdict.of(guard.with_structured_output(Invoice, include_raw=True).invoke("?"))
        return verdict.action, verdict.field_scores

    assert scores(5) == ("accept", {"Invoice.lines": 0, "Invoice.lines.0.price": 0})
    assert scores(6) == ("flag", {"Invoice.lines": 0, "Invoice.lines.0.price": 1})


@tool
def atlas(country: str) -> str:
    """Look a country up."""
    return "Lima"


@pytest.mark.parametrize("strategy", [City, ToolStrategy(City), ProviderStrategy(City)])
@pytest.mark.parametrize("tools", [[], [atlas]])
def test_an_agent_with_a_schema_ends_in_the_object_the_error_or_the_fallback(
    server, ask, strategy, tools
):
    def agent(model, *middleware):
        made = create_agent(model, tools, response_format=strategy, middleware=middleware)
        return ask(made, {"messages": "A city?"}, {"recursion_limit": 8})

    model, agreeing, disputing = (
        server.model(giving(LIMA)),
        server.peer(giving(LIMA)),
        server.peer(giving(CUSCO)),
    )
    assert agent(word_guard(model, peers=[agreeing]))["structured_response"] == City(**LIMA)
    with pytest.raises(AbstentionError):
        agent(word_guard(model, peers=[disputing]))
    unknown = City(name="unknown", people=0)
    state = agent(model, word_middleware(peers=[disputing], fallback=unknown))
    assert state["structured_response"] == unknown
    assert [verdict["action"] for verdict in state["uncertainty_verdicts"]] == ["abstain"]


def test_an_agent_picks_the_strategy_that_it_would_pick_unguarded(server):
    model = server.model(giving(LIMA), name="gpt-4o-mini")
    for one in (model, word_guard(model, samples=1)):
        create_agent(one, [atlas], response_format=City).invoke({"messages": "A city?"})
    assert (
        len({json.dumps([body["response_format"], body["tools"]]) for body in server.requests}) == 1
    )
