import pytest
from helpers import ABSTENTION, QUESTION, word_guard
from langchain_core.documents import Document
from langchain_core.messages import AIMessage
from loopback import error

from uncertainty_guard import Abstain, Escalate, Flag, Retrieve, Verdict
from uncertainty_guard.testing import ScriptedChatModel

ATLAS = [Document("Lima is the capital of Peru.", metadata={"source": "atlas.md"})]


def reader(guess):
    """Answers from the documents when it has them."""
    return ScriptedChatModel(lambda said: "Lima" if "Lima is" in said[-1].text else guess)


def doubtful(*routes, peer="Lima", **settings):
    return word_guard(reader("Cusco"), peers=[reader(peer)], on_uncertain=routes, **settings)


def outcomes(reply):
    return [(step.route, step.outcome) for step in Verdict.of(reply).steps]


def test_abstain_gives_its_message(ask):
    assert ask(doubtful(Abstain("Ask the desk."))).content == "Ask the desk."


def test_flag_delivers_the_draft_marked(ask):
    reply = ask(doubtful(Flag()))
    assert (reply.content, Verdict.of(reply).action) == ("Cusco", "flag")
    assert not Verdict.of(reply).confident


def test_an_escalated_reply_is_judged_on_the_evidence_in_hand(server, ask):
    guard = doubtful(Escalate(server.model("Lima")))
    reply = ask(guard)
    verdict = Verdict.of(reply)
    assert (reply.content, verdict.action) == ("Lima", "escalate")
    assert verdict.score > verdict.threshold
    assert (verdict.steps[0].checked, verdict.steps[0].score) == (True, 0)
    assert (len(guard.model.calls), len(guard.peers[0].calls), len(server.requests)) == (3, 2, 1)


@pytest.mark.parametrize("answer", ["Cusco", "Quito", "", "I don't know."])
def test_an_escalated_reply_without_support_is_withheld(answer):
    reply = doubtful(Escalate(ScriptedChatModel(answer))).invoke(QUESTION)
    assert reply.content == ABSTENTION
    assert outcomes(reply) == [("escalate", "uncertain"), ("abstain", "delivered")]


def test_an_unchecked_reply_is_marked():
    reply = doubtful(Escalate(ScriptedChatModel("Quito"), check=False)).invoke(QUESTION)
    (step,) = Verdict.of(reply).steps
    assert (reply.content, step.checked, step.score) == ("Quito", False, None)


def test_another_guards_abstention_is_not_an_answer():
    reply = doubtful(Escalate(doubtful(), check=False), Abstain("outer")).invoke(QUESTION)
    assert (reply.content, Verdict.of(reply).action) == ("outer", "abstain")


def test_escalation_sees_what_was_retrieved():
    stubborn = ScriptedChatModel("Cusco")
    routes = [Retrieve(lambda question: ATLAS), Escalate(reader("Quito"))]
    reply = word_guard(stubborn, peers=[reader("Oslo")], on_uncertain=routes).invoke(QUESTION)
    assert reply.content == "Lima"
    assert outcomes(reply) == [("retrieve", "uncertain"), ("escalate", "delivered")]


def test_failed_and_passing_routes_lead_to_the_next(server, ask):
    def broken(case):
        raise KeyError("desk")

    async def ask_the_desk(case):
        return f"The desk will check {case.draft.content} for: {case.question}"

    reply = ask(
        doubtful(Escalate(server.model(error(500))), broken, lambda case: None, ask_the_desk)
    )
    assert reply.content == f"The desk will check Cusco for: {QUESTION}"
    assert Verdict.of(reply).action == "ask_the_desk"
    assert outcomes(reply) == [
        ("escalate", "failed"),
        ("broken", "failed"),
        ("custom", "passed"),
        ("ask_the_desk", "delivered"),
    ]


def test_a_function_cannot_pass_for_acceptance():
    def accept(case):
        return AIMessage("Cusco")

    assert Verdict.of(doubtful(accept).invoke(QUESTION)).action == "custom"


def test_a_function_that_returns_something_else_fails():
    assert outcomes(doubtful(lambda case: True).invoke(QUESTION))[0] == ("custom", "failed")


def test_unscored_answers_take_the_uncertain_route_unless_told_otherwise():
    down = {"peers": [ScriptedChatModel(ValueError("down"))], "on_uncertain": Abstain("unsure")}
    assert word_guard(reader("Cusco"), **down).invoke(QUESTION).content == "unsure"
    reply = word_guard(reader("Cusco"), on_unscored=Flag(), **down).invoke(QUESTION)
    verdict = Verdict.of(reply)
    assert (reply.content, verdict.status, verdict.action) == ("Cusco", "unscored", "flag")
    assert doubtful(on_unscored=Flag()).invoke(QUESTION).content == ABSTENTION
