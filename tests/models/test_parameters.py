"""A parameter of ours that a model refuses is left out."""

from helpers import ABSTENTION, QUESTION, codes, word_guard
from loopback import error

from uncertainty_guard import Verdict
from uncertainty_guard.testing import ScriptedChatModel


def refusing(parameter, answer="Lima"):
    complaint = error(400, f"Unsupported parameter: '{parameter}'")
    return lambda body: complaint if parameter in body else answer


def test_refused_logprobs_are_remembered_by_that_guard_alone(server):
    model = server.model(refusing("logprobs"))
    guard = word_guard(model)
    for one in (guard, guard, word_guard(model)):
        one.invoke(QUESTION)
    assert sum("logprobs" in body for body in server.asked()) == 2


def test_the_responses_api_is_asked_again_without_logprobs(server):
    def responses_model(messages):
        if model.calls[-1].kwargs.get("logprobs"):
            raise TypeError("Responses.create() got an unexpected keyword argument 'logprobs'")
        return "Lima"

    model = ScriptedChatModel(responses_model, samples=["Lima"])
    guard = word_guard(model, max_concurrency=1)
    assert guard.invoke(QUESTION).content == "Lima"


def test_samples_are_separate_calls_whatever_a_server_does_with_n(server):
    peers = [server.peer("Lima"), server.peer(refusing("n"))]
    guard = word_guard(server.model("Lima"), peers=peers, peer_samples=5)
    assert list(Verdict.of(guard.invoke(QUESTION)).counts["peers"].values()) == [5, 5]
    assert len(server.asked("peer0")) == len(server.asked("peer1")) == 5


def test_a_refused_temperature_is_left_out(server):
    model = server.model(refusing("temperature"), temperature=None)
    peer = server.peer(refusing("temperature"))
    verdict = Verdict.of(word_guard(model, peers=[peer]).invoke(QUESTION))
    assert (verdict.status, codes(verdict)) == ("scored", ["parameter_dropped"] * 2)


def test_a_refused_temperature_is_never_replaced_by_the_users_zero(server):
    model = server.model("Lima", refusing("temperature", "Cusco"))
    assert word_guard(model).invoke(QUESTION).content == ABSTENTION
    assert sum(body.get("temperature") == 0 for body in server.asked()) == 1


def test_a_passing_error_that_quotes_a_parameter_drops_nothing(server):
    peer = server.peer(error(503, "Overloaded while on: What temperature is it?"), *["Lima"] * 9)
    reply = word_guard(ScriptedChatModel("Lima"), peers=[peer], peer_samples=1).invoke(QUESTION)
    assert (codes(reply), [body["temperature"] for body in server.requests]) == ([], [1, 1])


def test_a_refusal_is_forgotten_in_time(server, monkeypatch):
    monkeypatch.setattr("uncertainty_guard.models.parameters._REMEMBERED_SECONDS", 0)
    peer = server.peer(error(400, "temperature"), *["Lima"] * 9)
    guard = word_guard(ScriptedChatModel("Lima"), peers=[peer], peer_samples=1)
    guard.batch([QUESTION] * 2, {"max_concurrency": 1})
    assert ["temperature" in body for body in server.requests] == [True, False, True]
