"""Faults reported against other libraries, each with the outcome that this one must give."""

import asyncio
import math
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import ABSTENTION, QUESTION, codes, exact, read_log
from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache
from langchain_core.messages import AIMessage
from loopback import Reply, error, in_turn

from uncertainty_guard import UncertaintyGuard, UncertaintyLog, Verdict
from uncertainty_guard.similarity.encoders import models
from uncertainty_guard.testing import ScriptedChatModel


def tokens(*pairs):
    return {"content": [{"token": text, "logprob": logprob} for text, logprob in pairs]}


def scripted(text, logprobs):
    return ScriptedChatModel(AIMessage(text, response_metadata={"logprobs": logprobs}))


def refusing(parameter, answer="Lima"):
    complaint = error(400, f"Unsupported parameter: '{parameter}'")
    return lambda body: complaint if parameter in body else answer


@pytest.mark.parametrize("kind", ["absent", "null", "refused"])
def test_missing_logprobs_never_count_as_a_zero_factor(server, kind):
    model = {
        "absent": ScriptedChatModel("Lima"),
        "null": scripted("Lima", None),
        "refused": server.model(refusing("logprobs")),
    }[kind]
    named = UncertaintyGuard(model, method="cocoa_msp").invoke(QUESTION)
    assert (named.content, Verdict.of(named).status) == (ABSTENTION, "unscored")
    assert "missing_evidence" in codes(named)
    thresholds = {"cocoa_smoothed": 0.9, "draft_au": 0.1}
    auto = Verdict.of(UncertaintyGuard(model, threshold=thresholds).invoke(QUESTION))
    assert (auto.method, auto.threshold, auto.action) == ("draft_au", 0.1, "accept")


def test_refused_logprobs_are_remembered_by_that_guard_alone(server):
    model = server.model(refusing("logprobs"))
    guard = UncertaintyGuard(model)
    for one in (guard, guard, UncertaintyGuard(model)):
        one.invoke(QUESTION)
    assert sum("logprobs" in body for body in server.asked()) == 2


def test_the_responses_api_is_asked_again_without_logprobs(server):
    def responses_model(messages):
        if model.calls[-1].kwargs.get("logprobs"):
            raise TypeError("Responses.create() got an unexpected keyword argument 'logprobs'")
        return "Lima"

    model = ScriptedChatModel(responses_model, samples=["Lima"])
    guard = UncertaintyGuard(model, max_concurrency=1)
    assert guard.invoke(QUESTION).content == "Lima"


class Entry:
    """Ollama's client gives objects, not dicts."""

    def __init__(self, token, logprob):
        self.token, self.logprob, self.top_logprobs = token, logprob, None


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
    verdict = Verdict.of(UncertaintyGuard(scripted("Lima", shape)).invoke(QUESTION))
    assert verdict.scores["msp"] == pytest.approx(0.4)


def test_the_completions_shape_survives_the_real_client(server):
    shape = {"content": None, "tokens": ["Li", "ma"], "token_logprobs": [-0.1, -0.3]}
    reply = UncertaintyGuard(server.model(Reply("Lima", logprobs=shape))).invoke(QUESTION)
    assert Verdict.of(reply).scores["msp"] == pytest.approx(0.4)


def test_hidden_reasoning_is_left_out_of_the_likelihood():
    thinking = [("<think>", -1.0), *[(" 42", -1.0)] * 200, ("</think>", -1.0)]
    model = scripted("42", tokens(*thinking, ("42", -0.01)))
    assert Verdict.of(UncertaintyGuard(model).invoke("6 x 7?")).scores["msp"] == pytest.approx(0.01)


def test_logprobs_of_another_text_are_reported_and_not_used():
    reply = UncertaintyGuard(scripted("Lima", tokens(("Oslo", -0.01)))).invoke(QUESTION)
    assert (Verdict.of(reply).method, codes(reply)) == ("claim_au", ["no_logprobs"])


def test_entropy_from_the_top_logprobs_says_so(server):
    guard = UncertaintyGuard(server.model(Reply("Lima", logprobs=-2.0)), method="cocoa_mte")
    verdict = Verdict.of(guard.invoke(QUESTION))
    assert verdict.scores["mte"] == pytest.approx(5 * 2 * math.exp(-2))
    assert "top_k_entropy" in codes(verdict)


@pytest.mark.parametrize("lowest", [-math.inf, -9999.0])
@pytest.mark.parametrize("method", ["auto", "cocoa_msp"])
def test_an_infinite_logprob_gives_a_finite_score_and_a_strict_log(tmp_path, lowest, method):
    guard = UncertaintyGuard(scripted("Lima", tokens(("Li", -0.2), ("ma", lowest))), method=method)
    reply = guard.invoke(QUESTION, {"callbacks": [UncertaintyLog(tmp_path / "log")]})
    assert math.isfinite(Verdict.of(reply).score)
    assert read_log(tmp_path / "log")[0]["verdict"]["score"] == Verdict.of(reply).score


def test_samples_are_separate_calls_whatever_a_server_does_with_n(server):
    peers = [server.peer("Lima"), server.peer(refusing("n"))]
    guard = UncertaintyGuard(server.model("Lima"), peers=peers, peer_samples=5)
    assert list(Verdict.of(guard.invoke(QUESTION)).counts["peers"].values()) == [5, 5]
    assert len(server.asked("peer0")) == len(server.asked("peer1")) == 5


@pytest.fixture
def caches_on():
    import litellm

    set_llm_cache(InMemoryCache())
    litellm.cache = litellm.Cache()
    yield
    set_llm_cache(None)
    litellm.disable_cache()


@pytest.mark.usefixtures("caches_on")
@pytest.mark.parametrize("bound", [{}, {"seed": 1}])
def test_caches_and_seeds_do_not_collapse_the_samples(server, bound):
    cities = ("Oslo", "Bern", "Riga")
    model, peer = server.model("Oslo", *cities).bind(**bound), {**server.peer(*cities), **bound}
    guard = UncertaintyGuard(model, peers=[peer], samples=3, peer_samples=3, similarity=exact)
    for _ in range(2):
        assert Verdict.of(guard.invoke(QUESTION)).scores["draft_tu"] == pytest.approx(2 / 3)
    drawn = [body for body in server.requests if body["temperature"] == 1]
    assert len(drawn) == 12
    assert not any("seed" in body for body in drawn)


def test_a_gateway_that_repeats_one_response_gives_no_evidence(server):
    reply = UncertaintyGuard(server.model(Reply("Lima", id="same"))).invoke(QUESTION)
    assert (reply.content, Verdict.of(reply).status) == (ABSTENTION, "unscored")
    assert "cached" in codes(reply)


def test_no_extra_answers_is_unscored(server, ask):
    reply = ask(UncertaintyGuard(server.model("Lima", error(400))))
    verdict = Verdict.of(reply)
    assert (reply.content, verdict.status, verdict.score) == (ABSTENTION, "unscored", None)


def test_a_missing_peer_is_named(server, ask):
    peers = [server.peer("Lima"), server.peer(error(404), name="gone"), server.peer("Lima")]
    verdict = Verdict.of(ask(UncertaintyGuard(server.model("Lima"), peers=peers)))
    assert (verdict.status, verdict.action) == ("degraded", "accept")
    assert [reason.source for reason in verdict.reasons] == ["openai/gone"]


def test_a_refusal_does_not_end_its_batch(server):
    def answer(body):
        declined = Reply(refusal="No.", logprobs={"content": []})
        return declined if body["messages"][0]["content"] == "2" else Reply("Lima", logprobs=-0.01)

    replies = UncertaintyGuard(server.model(answer)).batch(["1", "2", "3"])
    assert [Verdict.of(reply).status for reply in replies] == ["scored", "unscored", "scored"]
    assert codes(replies[1])[0] == "refusal"


def test_a_refused_temperature_is_left_out(server):
    model = server.model(refusing("temperature"), temperature=None)
    peer = server.peer(refusing("temperature"))
    verdict = Verdict.of(UncertaintyGuard(model, peers=[peer]).invoke(QUESTION))
    assert (verdict.status, codes(verdict)) == ("scored", ["parameter_dropped"] * 2)


def test_a_refused_temperature_is_never_replaced_by_the_users_zero(server):
    model = server.model("Lima", refusing("temperature", "Cusco"))
    assert UncertaintyGuard(model).invoke(QUESTION).content == ABSTENTION
    assert sum(body.get("temperature") == 0 for body in server.asked()) == 1


def test_a_failed_sample_leaves_the_model_as_it_was(server):
    model = server.model("Lima", "Lima", "Lima", error(400), "Lima", "Lima")
    verdict = Verdict.of(UncertaintyGuard(model).invoke(QUESTION))
    assert (verdict.status, verdict.counts["samples"], model.temperature) == ("degraded", 4, 0)


def test_answers_that_ran_out_of_tokens_do_not_agree(server):
    verdict = Verdict.of(UncertaintyGuard(server.model(Reply(finish="length"))).invoke(QUESTION))
    assert (verdict.status, verdict.action) == ("unscored", "abstain")
    assert "truncated" in verdict.reasons[0].message


def test_only_the_text_of_content_blocks_is_compared():
    def blocks(number):
        thinking = {"type": "thinking", "thinking": f"idea {number}", "signature": f"t{number}"}
        return AIMessage([thinking, {"type": "text", "text": "Quito", "extras": {"sig": number}}])

    model = ScriptedChatModel(blocks(0), samples=[blocks(number) for number in range(1, 6)])
    reply = UncertaintyGuard(model).invoke("Capital of Ecuador?")
    assert (Verdict.of(reply).score, reply.content) == (0, blocks(0).content)


def test_sixteen_threads_share_one_new_encoder(monkeypatch):

    opened, real = [], models.Embedder._open
    monkeypatch.setattr(models, "_shared", {})
    monkeypatch.setattr(
        models.Embedder, "_open", staticmethod(lambda *args: opened.append(1) or real(*args))
    )
    model = ScriptedChatModel(
        lambda said: f"It is {said[0].content}.", samples=[lambda said: f"Not {said[0].content}!"]
    )
    guard = UncertaintyGuard(model, similarity="cosine")

    def score(number):
        return Verdict.of(guard.invoke(f"route {number * 37}")).score

    with ThreadPoolExecutor(16) as pool:
        together = list(pool.map(score, range(16)))
    assert opened == [1]
    assert together == pytest.approx(list(map(score, range(16))), abs=0.01)


def test_a_litellm_peer_outlives_event_loops(server):
    guard = UncertaintyGuard(server.model("Lima"), peers=[server.peer("Lima")])

    async def blocking_call():
        return guard.invoke(QUESTION)

    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        replies = [asyncio.run(guard.ainvoke(QUESTION)) for _ in range(3)]
        replies.append(asyncio.run(blocking_call()))
    assert [Verdict.of(reply).status for reply in replies] == ["scored"] * 4


def test_a_process_with_failing_peers_prints_nothing(server):
    peers = [server.peer("Lima"), server.peer(error(400))]
    program = f"""
import asyncio
from uncertainty_guard import UncertaintyGuard
from uncertainty_guard.testing import ScriptedChatModel
guard = UncertaintyGuard(ScriptedChatModel("Lima"), peers={peers}, similarity="jaccard")
for _ in range(3):
    assert asyncio.run(guard.ainvoke("Capital of Peru?")).content == "Lima"
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_cosine_flags_an_answer_that_it_could_not_read_to_the_end():
    opening = "The patient was seen again today. " * 100
    model = ScriptedChatModel(
        f"{opening}The dose is 5 mg", samples=[f"{opening}The dose is 500 mg"]
    )
    verdict = Verdict.of(UncertaintyGuard(model, similarity="cosine").invoke("Which dose?"))
    assert (verdict.status, "truncated" in codes(verdict)) == ("degraded", True)


@pytest.mark.parametrize("where", ["guard", "config"])
@pytest.mark.parametrize("is_async", [False, True])
def test_the_concurrency_limit_covers_prompts_and_samples_together(server, where, is_async):
    slow = Reply("Lima", delay=0.01)
    model = server.model(slow, in_turn(error(429, "Lima is busy"), *[slow] * 99))
    limit = {"max_concurrency": 3}
    guard = UncertaintyGuard(model, **limit if where == "guard" else {})
    batch = (lambda *args: asyncio.run(guard.abatch(*args))) if is_async else guard.batch
    replies = batch([QUESTION] * 10, limit if where == "config" else None)
    assert server.most_open in (2, 3)
    assert [Verdict.of(reply).counts["samples"] for reply in replies] == [5] * 10
    assert len(server.requests) == 61
