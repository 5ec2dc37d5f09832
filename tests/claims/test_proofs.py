"""What code refuses, even of a judge that passes everything."""

import json

import pytest
from helpers import word_guard
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, ToolMessage
from rulings import doubting, judge, ruling

from uncertainty_guard import Verdict
from uncertainty_guard.claims.arithmetic import comes_out, equations_in, evaluate
from uncertainty_guard.testing import ScriptedChatModel

SOURCES = (
    "[1] A room costs $260 a night. The fee is $40, and tax $70. Your booking is AB1234.\n\n"
    "[2] Invoices: $18,400 and $12,100. See https://example.org/billing. The desk closes at 8 pm."
)


def action(draft, asked="What do I owe?", context=SOURCES, passing=None):
    return word_guard(judge=passing or doubting()).check(asked, draft, context).action


@pytest.mark.parametrize("passing", [doubting(), judge(), judge(ruling("none 0"))])
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("That is 3 × $260 = $780.", "That is 3 × $260 = $870."),
        ("You owe $30,500 in total.", "You owe $31,700 in total."),
        ("Three nights come to $780.", "Three nights come to $890."),
        (
            "- Room $260\n- Fee $40\n- Tax $70\n\nTotal: $370",
            "- Room $260\n- Fee $40\n- Tax $70\n\nTotal: $385",
        ),
        ("12,100 / 18,400 = 65.8%", "12,100 / 18,400 = 56.8%"),
        ("It is confirmed.\nReference: AB1234", "It is confirmed.\nReference: XK9921"),
        ("Source: https://example.org/billing", "Source: https://example.org/kb/billing"),
        ("[Billing](https://example.org/billing#top)", "[Billing](https://example.org/pay)"),
        ("Ask the desk.", "Call 0800 123 456."),
        ("A room costs $260 a night [1].", "A room costs $260 a night [7]."),
        ("A room costs $260 a night [1].", "A room costs $260 a night [2]."),
        ("A room costs $260 (Source: AB1234).", "A room costs $260 (Source: HR-999)."),
    ],
)
def test_a_false_sum_or_an_invented_reference_is_proven(passing, right, wrong):
    assert [action(one, passing=passing) for one in (right, wrong)] == ["accept", "abstain"]


def test_a_proof_does_not_show_another_answer_as_the_context():
    model = ScriptedChatModel("4817 * 293 = 151991.", samples=["4817 * 293 = 137943."])
    reply = word_guard(model, judge=None, explain=True).invoke("What is 4817 times 293?")
    [claim] = Verdict.of(reply).claims
    assert (claim.reason, claim.evidence) == ("Its arithmetic does not come out.", "")


def test_a_proof_keeps_the_passage_that_the_judge_cited():
    guard = word_guard(judge=judge(), explain=True)
    [claim] = guard.check("What do I owe?", "Three nights are 3 × $260 = $870.", SOURCES).claims
    assert claim.reason == "Its arithmetic does not come out."
    assert "$260 a night" in claim.evidence


@pytest.mark.parametrize(
    ("draft", "equation", "wanted"),
    [
        ("Seven nights and tax are $2,002.", "260*7*1.1=2002", "accept"),
        ("That is $18,400 in all.", "18400+12100=18400", "abstain"),
        ("That is $31,700.", "18400+12100=30500", "abstain"),
        ("It is due on 3 November.", "2026-10-04+30=2026-11-03", "accept"),
        ("It is due on 4 November.", "2026-10-04+30=2026-11-04", "abstain"),
        ("That is about $31,000.", "18400+12100~31000", "accept"),
    ],
)
def test_a_judges_equation_is_worked_out_again(draft, equation, wanted):
    assert action(draft, passing=judge(f"1 supported 1 S1 {equation}")) == wanted


@pytest.mark.parametrize(
    "sentence",
    [
        "2 h + 30 min = 150 min",
        "3 × 20 min = 1 hour",
        "$100 + 10% = $110",
        "(2 + 3) × 4 = 20",
        "2 × 5 = 6 + 4",
        "7 / 2 = 3 r 1",
        "288 × 21 lb = 6,048 lb",
        "10 / 3 = 3.33",
        "2 + 3 × 4 = 14",
        "2x + 15 - 5 = 110",
        "60 - 8 = 2(a - 4)",
    ],
)
def test_a_true_equation_is_never_called_false(sentence):
    assert False not in map(comes_out, equations_in(sentence))


@pytest.mark.parametrize(
    "text", ["__import__('os')", "9**9**9", "1/0", "(" * 300, "1e999", "(-8)**.5"]
)
def test_only_plain_arithmetic_is_worked_out(text):
    assert evaluate(text) is None


@given(st.text("0123456789+-*/().:=~,e ×", max_size=40))
def test_no_equation_raises(text):
    assert comes_out(text) in (True, False, None)


def after(*results):
    """Each result is (tool, order, content, status). They arrive in the reverse order."""
    calls = [{"name": r[0], "args": {"order": r[1]}, "id": str(n)} for n, r in enumerate(results)]
    given = [ToolMessage(r[2], tool_call_id=str(n), status=r[3]) for n, r in enumerate(results)]
    return [("user", "Please refund me."), AIMessage("", tool_calls=calls), *reversed(given)]


LOOKED_UP = ("get_order", 71, "Delivered on Monday.", "success")


@pytest.mark.parametrize("context", [True, lambda _: "Refunds take 5 days."])
@pytest.mark.parametrize(
    "failure",
    [
        ("refund", 71, "Gateway timed out", "error"),
        ("refund", 71, "Card expired", "error"),
        ("refund", 71, "Error: card declined", "success"),
        ("refund", 71, json.dumps({"success": False}), "success"),
    ],
)
@pytest.mark.parametrize(
    ("draft", "wanted"),
    [
        ("Your order was refunded.", "abstain"),
        ("I've refunded your order, no action is needed.", "abstain"),
        ("Sorry, the refund failed.", "accept"),
        ("Your order was delivered on Monday, but it was not refunded.", "accept"),
    ],
)
def test_a_failed_call_is_not_reported_as_done(context, failure, draft, wanted):
    guard = word_guard(judge=doubting(), context=context)
    assert guard.check(after(LOOKED_UP, failure), draft).action == wanted


@pytest.mark.parametrize(("order", "wanted"), [(71, "accept"), (72, "abstain")])
def test_of_two_calls_of_one_tool_only_the_failed_one_is_refused(order, wanted):
    asked = after(("refund", 72, "Locked", "error"), ("refund", 71, "Done", "success"))
    assert action(f"Order {order} was refunded.", asked, None) == wanted


def test_a_later_result_outranks_an_earlier_one():
    def turn(result, status):
        return after(("refund", 71, result, status))[1:]

    retried = [("user", "Refund me."), *turn("Timed out", "error"), *turn("Done", "success")]
    assert action("Your order was refunded.", retried, None) == "accept"
    moved = [("user", "Status?"), *turn("Open", "success"), *turn("Closed", "success")]
    cited = [action("It is so.", moved, None, judge(f"1 supported 1 S{n}")) for n in (2, 3)]
    assert cited == ["abstain", "accept"]


@pytest.mark.parametrize(
    ("results", "wanted"),
    [([LOOKED_UP], "abstain"), ([LOOKED_UP, ("pay_back", 71, "OK", "success")], "accept")],
)
def test_a_reported_action_needs_a_call_that_did_it(results, wanted):
    assert action("I've refunded your order.", after(*results), None) == wanted


@pytest.mark.parametrize("draft", ["Passage 2 has the answer.", "Wait a week. (Passage 2)"])
def test_a_citations_own_number_is_no_figure(draft):
    assert action(draft, context="passage 1: Step 2 is to ask.\n\npassage 2: Wait.") == "accept"
