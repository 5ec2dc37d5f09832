import pytest
from helpers import ABSTENTION, payments, word_guard
from langchain_core.tools import tool

from uncertainty_guard import Clarify, Verdict
from uncertainty_guard.testing import ScriptedChatModel, tool_call


@tool
def refund(order_id: str, euros: int):
    """Pay money back."""


def reply_to(draft, other, route=None):
    guard = word_guard(
        ScriptedChatModel(draft), peers=[ScriptedChatModel(other)], on_uncertain=route or Clarify()
    )
    return guard.bind_tools([refund, payments()[0]]).invoke("Refund order A17.")


@pytest.mark.parametrize(
    ("args", "asked"),
    [
        ({"order_id": "A17", "euros": 490}, "the euros (490 or 49?)"),
        ({"order_id": "A71", "euros": 49}, 'the order id ("A71" or "A17"?)'),
        ({"order_id": "A17"}, "the euros"),
    ],
)
def test_it_asks_about_the_disputed_or_missing_argument(args, asked):
    reply = reply_to(tool_call("refund", **args), tool_call("refund", order_id="A17", euros=49))
    assert (reply.content, reply.tool_calls) == (
        f"Before I use refund, please tell me {asked}.",
        [],
    )
    assert Verdict.of(reply).action == "clarify"


def test_its_words_can_be_set_and_a_value_stays_text():
    draft, other = (tool_call("refund", order_id=one, euros=1) for one in ("{tool}", "A17"))
    assert (
        reply_to(draft, other, Clarify("{arguments} für {tool}")).content
        == 'the order id ("{tool}" or "A17"?) für refund'
    )


def test_it_passes_where_no_argument_is_in_doubt():
    reply = reply_to("Lima", "Oslo")
    assert (reply.content, Verdict.of(reply).steps[0].outcome) == (ABSTENTION, "passed")
