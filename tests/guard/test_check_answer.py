import asyncio

import pytest
from helpers import QUESTION, codes, paying, payments, read_log, word_guard, word_middleware
from langchain.agents import create_agent
from langchain_core.documents import Document
from shop import ASKED, CHANGED, INVENTED, MAIN, PASSAGES, REFUNDS, shop_guard

from uncertainty_guard import Escalate, InputError, SettingsError, UncertaintyLog, Verdict
from uncertainty_guard.cli import main
from uncertainty_guard.testing import ScriptedChatModel


@pytest.mark.parametrize("context", [PASSAGES, " ".join(PASSAGES), list(map(Document, PASSAGES))])
@pytest.mark.parametrize(
    "question", [ASKED, [("user", "Hi"), ("assistant", "Hello"), ("user", ASKED)]]
)
def test_a_context_needs_no_model(question, context):
    guard = word_guard()
    verdict = guard.check(question, f"{MAIN} {REFUNDS}", context)
    assert (verdict.action, verdict.method, verdict.cost["calls"]) == ("accept", "claim_context", 0)
    assert not asyncio.run(guard.acheck(question, f"{MAIN} {CHANGED}", context)).confident


def test_with_no_witness_there_is_no_score_and_with_no_model_no_reply():
    assert not word_guard().check(QUESTION, "Lima").confident
    assert not word_guard().check(QUESTION, "Lima", PASSAGES).confident
    assert word_guard().check(QUESTION, "Lima", []).action == "abstain"
    with pytest.raises(SettingsError, match="no model"):
        word_guard().invoke(QUESTION)
    with pytest.raises(InputError, match="not a NoneType"):
        word_guard().check(QUESTION, None)


def test_peers_see_the_context_and_no_draft_or_route_is_asked_for():
    model, peer, strong = (ScriptedChatModel(MAIN, model_name=name) for name in "abc")
    guard = word_guard(
        model, peers=[peer], on_uncertain=Escalate(strong), check_rate=0.0, judge=None
    )
    assert guard.check(ASKED, CHANGED, PASSAGES).action == "abstain"
    assert ([call.is_sample for call in model.calls], strong.calls) == ([True, True], [])
    assert REFUNDS in peer.calls[0].messages[0].text


def test_each_doubtful_claim_has_a_reason_that_quotes_nothing():
    verdict = word_guard().check(ASKED, f"{MAIN} {CHANGED} {INVENTED}", PASSAGES)
    assert [claim["reason"] for claim in verdict.claims] == [
        None,
        "The source gives another number or date for this.",
        "It holds a number or date that the source does not give.",
    ]


def test_the_command_marks_the_doubtful_claims(tmp_path, capsys):
    (page := tmp_path / "page").write_text("\n".join(PASSAGES))
    command = ["ask", ASKED, "--answer", f"{MAIN} {CHANGED}", "--similarity", "jaccard"]
    assert main([*command, "--context", str(page)]) == 0
    output = " ".join(capsys.readouterr().out.split())
    assert f"{MAIN} [[{CHANGED}]]" in output
    assert "another number" in output
    assert main(command) == 2


def test_check_if_skips_a_turn_at_no_cost(ask):
    peer = ScriptedChatModel("Lima", model_name="peer")
    guard = word_guard(
        ScriptedChatModel("Cusco"), peers=[peer], check_if=lambda said: "?" in said[-1].text
    )
    reply = ask(guard, "Hello")
    assert (reply.text, Verdict.of(reply).status, peer.calls) == ("Cusco", "skipped", [])
    assert Verdict.of(ask(guard, QUESTION)).action == "abstain"


@pytest.mark.parametrize("gate", [{"check": ["pay"]}, {"tool_thresholds": {"pay": 0.1}}])
def test_check_if_cannot_open_the_gate(gate):
    pay, paid = payments()
    guard = word_middleware(peers=[paying(49, name="peer")], check_if=lambda _: False, **gate)
    create_agent(paying(490), [pay], middleware=[guard]).invoke({"messages": "Pay 49."})
    assert paid == []


def test_signals_reach_the_verdict_and_the_log_and_a_bad_one_is_named(ask, tmp_path):
    signals = {
        "length": lambda case: len(case.draft.text),
        "cites": lambda _: False,
        "bad": lambda _: float("nan"),
    }
    guard = shop_guard(MAIN, signals=signals, callbacks=[UncertaintyLog(tmp_path / "log")])
    verdict = Verdict.of(ask(guard, ASKED))
    assert (
        verdict.signals
        == {"length": len(MAIN), "cites": 0}
        == read_log(tmp_path / "log")[0]["evidence"]["signals"]
    )
    assert (verdict.action, codes(verdict)) == ("accept", ["signal_failed"])


@pytest.mark.parametrize(
    "answer", [f"{CHANGED} The tag is `</think>`. {MAIN}", f"{MAIN} <think>{CHANGED}</think>"]
)
def test_a_tag_inside_a_reply_hides_no_claim(answer):
    assert not word_guard().check(ASKED, answer, PASSAGES).confident
