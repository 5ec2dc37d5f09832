"""Dissent is never dropped, accepting takes a quorum, and a voice is a real model."""

import pytest
from helpers import ABSTENTION, QUESTION, codes, payments, word_guard
from langchain_core.messages import AIMessage
from loopback import Reply, error
from pydantic import BaseModel

from uncertainty_guard import AbstentionError, Escalate, Flag, Verdict
from uncertainty_guard.testing import ScriptedChatModel, tool_call

CUT = AIMessage("Li", response_metadata={"finish_reason": "length"})
DOWN = RuntimeError("down")


def verdict(samples=("Lima",), peers=(), **settings):
    model = ScriptedChatModel("Lima", samples=samples)
    return Verdict.of(
        word_guard(model, peers=[*map(ScriptedChatModel, peers)], **settings).invoke(QUESTION)
    )


@pytest.mark.parametrize("lost", [CUT, DOWN, ""])
@pytest.mark.parametrize(("left", "action"), [(1, "abstain"), (2, "abstain"), (3, "accept")])
def test_half_of_the_samples_must_be_left(lost, left, action):
    found = verdict(["Lima"] * left + [lost] * (5 - left))
    assert (found.action, "no_quorum" in codes(found)) == (action, action == "abstain")


def test_half_of_what_the_peers_sent_must_be_whole():
    assert codes(verdict(peers=["Lima", CUT, CUT]))[0] == "no_quorum"
    assert verdict(peers=["Lima", "Lima", CUT]).action == "accept"


def test_min_peers_alone_says_how_many_must_be_reachable():
    assert verdict(peers=["Lima", DOWN, DOWN]).action == "accept"


def test_a_dispute_without_a_quorum_is_still_a_dispute():
    found = verdict(["Oslo", *[DOWN] * 4], on_unscored=Flag())
    assert (found.status, found.action) == ("degraded", "abstain")


class Invoice(BaseModel):
    total: int


@pytest.mark.parametrize("method", ["auto", "draft_au"])
def test_an_answer_that_declines_under_a_schema_is_a_vote_against(method):
    agrees = tool_call("Invoice", total=40)
    declines = "I don't know; the document does not mention a total."
    model = ScriptedChatModel(agrees, samples=[agrees, *[declines] * 4])
    with pytest.raises(AbstentionError) as caught:
        word_guard(model, method=method).with_structured_output(Invoice).invoke("Total?")
    assert caught.value.verdict.score > 0.5


@pytest.mark.parametrize("how", ["itself", "alias", "fallback"])
def test_a_model_is_not_its_own_peer(server, how):
    model = server.model("Lima")
    peer = {
        "itself": lambda: model,
        "alias": lambda: server.peer(Reply("Lima", extra={"model": "main"}), name="other"),
        "fallback": lambda: server.model(error(400), name="other").with_fallbacks([model]),
    }[how]()
    reply = word_guard(model, peers=[peer]).invoke(QUESTION)
    assert (Verdict.of(reply).status, codes(reply)) == ("unscored", ["too_few_peers", "same_model"])


def test_a_nameless_model_is_not_its_own_peer_and_its_mark_is_not_delivered():
    model = ScriptedChatModel("Lima")
    reply = word_guard(model, peers=[model], on_unscored=Flag()).invoke(QUESTION)
    assert (Verdict.of(reply).status, set(reply.response_metadata)) == (
        "unscored",
        {"model_name", "uncertainty"},
    )


def test_one_peer_under_two_names_is_one_voice(server):
    twice = [server.peer("Lima", name="a")] * 2
    assert (
        Verdict.of(
            word_guard(server.model("Lima"), peers=twice, min_peers=2).invoke(QUESTION)
        ).status
        == "unscored"
    )
    peers = [*twice, server.peer("Oslo")]
    assert word_guard(server.model("Lima"), peers=peers).invoke(QUESTION).content == ABSTENTION


@pytest.mark.parametrize(("samples", "content"), [("Cusco", ABSTENTION), ("Lima", "Lima")])
def test_the_stronger_model_does_not_vouch_for_itself(server, samples, content):
    big = server.peer("Lima", name="big")
    guard = word_guard(server.model("Cusco", samples), peers=[big], on_uncertain=Escalate(big))
    assert guard.invoke(QUESTION).content == content


def test_a_dissent_that_breaks_the_schema_is_still_a_dissent():
    model = ScriptedChatModel(tool_call("pay", euros=9000))
    peers = [ScriptedChatModel(tool_call("pay", euros=amount)) for amount in (9000, 40.5)]
    reply = word_guard(model, peers=peers).bind_tools([payments()[0]]).invoke("Pay.")
    assert (reply.tool_calls, Verdict.of(reply).field_scores) == (
        [],
        {"pay.euros": pytest.approx(1 / 3)},
    )


def test_the_quorum_is_of_the_answers_that_the_method_reads():
    model, peers = (
        ScriptedChatModel("Lima", samples=["Lima", *[CUT] * 7]),
        [ScriptedChatModel("Lima")],
    )
    guard = word_guard(model, peers=peers, samples=8, method="draft_au")
    assert codes(guard.invoke(QUESTION))[0] == "no_quorum"


def test_further_choices_of_one_request_are_the_same_models(server):
    server.honouring_n.add("main")
    model = server.model("Lima")
    assert (
        Verdict.of(word_guard(model, peers=[model], use_n=True).invoke(QUESTION)).status
        == "unscored"
    )
