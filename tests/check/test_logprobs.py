"""Logprobs, in every shape that providers send."""

import math

import pytest
from helpers import ABSTENTION, QUESTION, codes, read_log, word_guard
from langchain_core.messages import AIMessage
from loopback import Reply, error

from uncertainty_guard import UncertaintyLog, Verdict
from uncertainty_guard.testing import ScriptedChatModel


def tokens(*pairs):
    return {"content": [{"token": text, "logprob": logprob} for text, logprob in pairs]}


def scripted(text, logprobs):
    return ScriptedChatModel(AIMessage(text, response_metadata={"logprobs": logprobs}))


def refusing(parameter, answer="Lima"):
    complaint = error(400, f"Unsupported parameter: '{parameter}'")
    return lambda body: complaint if parameter in body else answer


class Entry:
    """Ollama's client gives objects, not dicts."""

    def __init__(self, token, logprob):
        self.token, self.logprob, self.top_logprobs = token, logprob, None


@pytest.mark.parametrize("kind", ["absent", "null", "refused"])
def test_missing_logprobs_never_count_as_a_zero_factor(server, kind):
    model = {
        "absent": ScriptedChatModel("Lima"),
        "null": scripted("Lima", None),
        "refused": server.model(refusing("logprobs")),
    }[kind]
    named = word_guard(model, method="cocoa_msp").invoke(QUESTION)
    assert (named.content, Verdict.of(named).status) == (ABSTENTION, "unscored")
    assert "missing_evidence" in codes(named)
    thresholds = {"cocoa_smoothed": 0.9, "draft_au": 0.1}
    auto = Verdict.of(word_guard(model, threshold=thresholds).invoke(QUESTION))
    assert (auto.method, auto.conditions, auto.action) == ("claim_au", {"draft_au": 0.1}, "accept")


@pytest.mark.parametrize(
    "shape",
    [
        tokens(("Li", -0.1), ("ma", -0.3)),
        {"content": None, "tokens": ["Li", "ma"], "token_logprobs": [-0.1, -0.3]},
        [Entry("Li", -0.1), Entry("ma", -0.3)],
        tokens(("Li", -0.1), ("ma", -0.3))["content"],
    ],
)
def test_every_shape_of_logprobs_gives_the_same_likelihood(shape):
    verdict = Verdict.of(word_guard(scripted("Lima", shape)).invoke(QUESTION))
    assert verdict.scores["msp"] == pytest.approx(0.4)


def test_the_completions_shape_survives_the_real_client(server):
    shape = {"content": None, "tokens": ["Li", "ma"], "token_logprobs": [-0.1, -0.3]}
    reply = word_guard(server.model(Reply("Lima", logprobs=shape))).invoke(QUESTION)
    assert Verdict.of(reply).scores["msp"] == pytest.approx(0.4)


def test_hidden_reasoning_is_left_out_of_the_likelihood():
    thinking = [("<think>", -1.0), *[(" 42", -1.0)] * 200, ("</think>", -1.0)]
    model = scripted("42", tokens(*thinking, ("42", -0.01)))
    assert Verdict.of(word_guard(model).invoke("6 x 7?")).scores["msp"] == pytest.approx(0.01)


def test_logprobs_of_another_text_are_reported_and_not_used():
    reply = word_guard(scripted("Lima", tokens(("Oslo", -0.01)))).invoke(QUESTION)
    assert (Verdict.of(reply).method, codes(reply)) == ("claim_au", ["no_logprobs"])


def test_entropy_from_the_top_logprobs_says_so(server):
    guard = word_guard(server.model(Reply("Lima", logprobs=-2.0)), method="cocoa_mte")
    verdict = Verdict.of(guard.invoke(QUESTION))
    assert verdict.scores["mte"] == pytest.approx(5 * 2 * math.exp(-2))
    assert "top_k_entropy" in codes(verdict)


@pytest.mark.parametrize("lowest", [-math.inf, -9999.0])
@pytest.mark.parametrize("method", ["auto", "cocoa_msp"])
def test_an_infinite_logprob_gives_a_finite_score_and_a_strict_log(tmp_path, lowest, method):
    guard = word_guard(scripted("Lima", tokens(("Li", -0.2), ("ma", lowest))), method=method)
    reply = guard.invoke(QUESTION, {"callbacks": [UncertaintyLog(tmp_path / "log")]})
    assert math.isfinite(Verdict.of(reply).score)
    assert read_log(tmp_path / "log")[0]["verdict"]["score"] == Verdict.of(reply).score
