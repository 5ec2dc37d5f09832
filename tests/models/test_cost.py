import json

import pytest
from helpers import QUESTION, word_guard
from langchain_core.messages import AIMessage

from uncertainty_guard import Verdict
from uncertainty_guard.models.cost import price_of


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
