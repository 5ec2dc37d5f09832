import pytest
from helpers import QUESTION, codes, word_guard
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda

from uncertainty_guard import Retrieve, Verdict
from uncertainty_guard.testing import ScriptedChatModel

ATLAS = [Document("Lima is the capital of Peru.", metadata={"source": "atlas.md"})]


def reader(guess):
    """Answers from the documents when it has them."""
    return ScriptedChatModel(lambda said: "Lima" if "Lima is" in said[-1].text else guess)


def doubtful(*routes, peer="Lima", **settings):
    return word_guard(reader("Cusco"), peers=[reader(peer)], on_uncertain=routes, **settings)


async def fetch(question):
    return ATLAS


@pytest.mark.parametrize("retriever", [RunnableLambda(lambda q: ATLAS), lambda q: ATLAS, fetch])
def test_retrieve_asks_again_and_the_peer_sees_the_documents(ask, retriever):
    guard = doubtful(Retrieve(retriever), peer="Quito")
    reply = ask(guard)
    (step,) = Verdict.of(reply).steps
    assert (reply.content, Verdict.of(reply).action) == ("Lima", "retrieve")
    assert (step.sources, step.outcome) == (("atlas.md",), "delivered")
    assert "Document 1: Lima is the capital" in guard.peers[0].calls[-1].messages[-1].text


def test_retrieve_searches_with_the_question():
    queries = []
    guard = doubtful(Retrieve(queries.append), question=lambda messages: "peru capital")
    reply = guard.invoke(QUESTION)
    assert queries == ["peru capital"]
    assert codes(Verdict.of(reply).steps[0]) == ["no_documents"]


@pytest.mark.parametrize(
    ("last", "needs_the_subject"),
    [
        ("Yes please", True),
        ("Are you sure?", True),
        ("Does it cover rust?", True),
        ("And in Germany?", True),
        ("Ja, bitte", True),
        ("Who wrote Middlemarch?", False),
        ("How do I reset my password?", False),
        ("What is Kubernetes?", False),
    ],
)
def test_a_follow_up_is_searched_for_with_its_subject(last, needs_the_subject):
    queries, first = [], "How long is the warranty on the Alto kettle?"
    model = ScriptedChatModel("Two years", samples=["Six months"])
    guard = word_guard(model, on_uncertain=Retrieve(queries.append))
    guard.invoke([("user", first), ("ai", "Shall I check the terms?"), ("user", last)])
    assert queries == [f"{first}\n{last}" if needs_the_subject else last]
