import pytest
from helpers import ABSTENTION, QUESTION, word_guard
from shop import ASKED, CHANGED, MAIN, REFUNDS, shop_guard

from uncertainty_guard import Revise, Trim, Verdict
from uncertainty_guard.testing import ScriptedChatModel


def named(name, reply):
    return ScriptedChatModel(reply, model_name=name)


def test_the_writer_sees_the_claim_and_its_passage_and_is_checked_again(ask):
    writer = named("writer", f"{MAIN} {REFUNDS}")
    reply = ask(shop_guard(f"{MAIN} {CHANGED}", on_uncertain=Revise(writer)), ASKED)
    [call] = writer.calls
    assert all(text in call.messages[-1].text for text in (CHANGED, REFUNDS))
    assert (reply.text, Verdict.of(reply).action) == (f"{MAIN} {REFUNDS}", "revise")


def test_a_reply_that_is_still_wrong_passes_to_the_next_route():
    draft = f"{MAIN} {CHANGED}"
    reply = shop_guard(draft, on_uncertain=[Revise(named("writer", draft)), Trim("")]).invoke(ASKED)
    assert (reply.text, Verdict.of(reply).steps[0].outcome) == (MAIN, "uncertain")


def test_a_peer_that_writes_the_reply_does_not_vouch_for_it():
    peer = named("peer", "Lima")
    guard = word_guard(named("main", "Cusco"), peers=[peer], on_uncertain=Revise(peer))
    assert guard.invoke(QUESTION).text == ABSTENTION


def test_the_only_peer_is_not_quoted_and_so_can_check_the_reply():
    writer = named("writer", "Lima")
    guard = word_guard(
        named("main", "Cusco"), peers=[named("peer", "Lima")], on_uncertain=Revise(writer)
    )
    assert guard.invoke(QUESTION).text == "Lima"
    assert "Lima" not in writer.calls[0].messages[-1].text


@pytest.mark.parametrize(("other", "text"), [("Lima", "Lima"), (RuntimeError("down"), ABSTENTION)])
def test_a_peer_that_was_quoted_does_not_vouch_either(other, text):
    writer, peers = named("writer", "Lima"), [named("one", "Lima"), named("two", other)]
    guard = word_guard(named("main", "Cusco"), peers=peers, on_uncertain=Revise(writer))
    assert guard.invoke(QUESTION).text == text
    assert "Lima" in writer.calls[0].messages[-1].text


@pytest.mark.parametrize("revision", ["Sorry about that.", REFUNDS])
def test_a_reply_that_leaves_out_the_answer_is_not_delivered(revision):
    guard = shop_guard(
        f"{MAIN} {CHANGED}", on_uncertain=[Revise(named("writer", revision)), Trim("")]
    )
    assert guard.invoke(ASKED).text == MAIN
