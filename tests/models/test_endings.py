import pytest
from langchain_google_genai import ChatGoogleGenerativeAI
from loopback import KEY, Reply, call

from uncertainty_guard.models.reply import flaw_in_ending

PAY = {"name": "pay", "description": "Pays.", "parameters": {"type": "object", "properties": {}}}


@pytest.mark.parametrize(
    ("reply", "flaw"),
    [
        (call("pay", euros=4), None),
        (Reply("Lima"), None),
        (Reply("Lima", finish="requires_action"), "cut_off"),
        (Reply(calls=[("pay", {})], finish="incomplete"), "cut_off"),
    ],
)
def test_a_call_through_geminis_interactions_is_whole(server, reply, flaw):
    server.scripts["gemini-3-pro"] = lambda _: reply
    model = ChatGoogleGenerativeAI(
        model="gemini-3-pro", base_url=server.url, api_key=KEY, use_interactions_api=True
    )
    assert flaw_in_ending(model.bind_tools([PAY]).invoke("Pay.")) == flaw
