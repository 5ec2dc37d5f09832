import json
from datetime import datetime

import pytest
from helpers import QUESTION, word_guard
from langchain_core.messages import AIMessage

from uncertainty_guard import Verdict
from uncertainty_guard.models.prices import price_list, price_of


def test_a_verdict_has_the_cost_by_model(server):
    import litellm

    priced = {
        **server.peer("Lima", name="own"),
        "input_cost_per_token": 1,
        "output_cost_per_token": 2,
    }
    model = server.model("Lima", name="gpt-4o-mini")
    cost = Verdict.of(word_guard(model, peers=[priced]).invoke(QUESTION)).cost
    each = sum(litellm.cost_per_token("gpt-4o-mini", prompt_tokens=5, completion_tokens=3))
    assert cost["by_model"]["gpt-4o-mini"]["money"] == pytest.approx(3 * each)
    assert cost["by_model"]["openai/own"]["money"] == 2 * 11
    assert (cost["calls"], cost["input_tokens"], cost["output_tokens"]) == (5, 25, 15)
    assert cost["money"] == pytest.approx(22 + 3 * each)


def test_an_unknown_price_is_null(server):
    guard = word_guard(
        server.model("Lima", name="gpt-4o-mini"), peers=[server.peer("Lima", name="unpriced")]
    )
    cost = json.loads(json.dumps(Verdict.of(guard.invoke(QUESTION)).cost))
    assert (cost["money"], cost["by_model"]["openai/unpriced"]["money"]) == (None, None)
    assert cost["by_model"]["gpt-4o-mini"]["money"] > 0


@pytest.mark.parametrize(
    "model",
    ["gemini/gemini-2.5-pro", "claude-haiku-4-5", "claude-sonnet-4-5", "gpt-4o-mini", "gpt-5"],
)
@pytest.mark.parametrize("tokens", [1000, 300_000])
@pytest.mark.parametrize("cached", [{}, {"cache_read": 600}, {"cache_creation": 600}])
def test_prices_agree_with_litellms(model, tokens, cached):
    import litellm

    if "cache_creation" in cached and "claude" not in model:
        cached = {}
    usage = {"input_tokens": tokens, "output_tokens": 100, "total_tokens": tokens + 100}
    reply = AIMessage("", usage_metadata={**usage, "input_token_details": cached})
    theirs = litellm.Usage(
        tokens, 100, tokens + 100, **{f"{k}_input_tokens": v for k, v in cached.items()}
    )
    assert price_of(reply, model) == pytest.approx(
        sum(litellm.cost_per_token(model, usage_object=theirs))
    )


def billed(content="", details=None, tokens=1000, **metadata):
    usage = {"input_tokens": tokens, "output_tokens": 100, "total_tokens": tokens + 100}
    usage["input_token_details"] = details or {}
    return AIMessage(content, usage_metadata=usage, response_metadata=metadata)


@pytest.fixture
def listed(monkeypatch):
    def as_own(**entry):
        rates = {"input_cost_per_token": 1, "output_cost_per_token": 10}
        monkeypatch.setitem(price_list(), "own", rates | entry)

    return as_own


def test_a_write_to_the_cache_is_priced_in_its_service_tier(listed):
    listed(cache_creation_input_token_cost=2, cache_creation_input_token_cost_priority=3)
    reply = billed(details={"priority_cache_creation": 600}, service_tier="priority")
    assert price_of(reply, "own") == 400 + 1800 + 1000


def test_claudes_two_lifetimes_have_their_own_prices(listed):
    listed(cache_creation_input_token_cost=2, cache_creation_input_token_cost_above_1hr=3)
    details = {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200}
    assert price_of(billed(details=details), "own") == 700 + 200 + 600 + 1000


@pytest.mark.parametrize(
    ("time", "is_off_peak"),
    [
        ("2026-12-28T02:00", False),
        ("2026-12-28T04:00", True),
        ("2026-12-28T06:00", False),
        ("2026-12-28T23:59", True),
        ("2026-12-27T02:00", True),
    ],
)
def test_deepseek_costs_half_outside_its_busy_hours(time, is_off_peak):
    busy, then = (
        price_of(billed(), "deepseek-flash", datetime.fromisoformat(f"{one}+00:00"))
        for one in ("2026-12-29T08:00", time)
    )
    assert then == pytest.approx(busy / 2 if is_off_peak else busy)


@pytest.mark.parametrize("tokens", [1000, 300_000])
def test_a_model_that_is_priced_in_bands(tokens):
    import litellm

    theirs = litellm.cost_per_token("dashscope/qwen-flash", tokens, 100)
    assert price_of(billed(tokens=tokens), "dashscope/qwen-flash") == pytest.approx(sum(theirs))


@pytest.mark.parametrize(
    ("reply", "price"),
    [
        (billed(usage={"speed": "fast", "inference_geo": "us"}), 6000),
        (billed(usage={"speed": "standard", "server_tool_use": {"web_search_requests": 2}}), 2014),
        (billed([{"type": "web_search_call", "id": "ws_1"}]), 2007),
        (billed(grounding_metadata={"web_search_queries": ["a", "b"]}), 2007),
    ],
)
def test_searches_and_surcharges_are_paid_for(listed, reply, price):
    listed(
        provider_specific_entry={"fast": 2, "us": 1.5},
        search_context_cost_per_query={"search_context_size_medium": 7},
    )
    assert price_of(reply, "own") == price
