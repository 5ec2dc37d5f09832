"""The guard as a chat model, through real clients."""

import asyncio
import json
import subprocess
import sys
import threading

import pytest
from helpers import ABSTENTION, QUESTION, codes, exact, word_guard
from langchain_core.callbacks import get_usage_metadata_callback
from langchain_core.messages import SystemMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import ConfigurableField
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from loopback import Reply, error
from openai import AuthenticationError

from uncertainty_guard import UncertaintyGuard, Verdict, collect_verdicts
from uncertainty_guard.testing import ScriptedChatModel


def test_an_agreed_draft_comes_back_whole(server, ask):
    model = server.model("Lima", "lima")
    reply = ask(word_guard(model=model, peers=[server.peer("LIMA")]))
    verdict = Verdict.of(reply)
    assert (reply.content, verdict.action, verdict.status) == ("Lima", "accept", "scored")
    assert reply.usage_metadata["total_tokens"] == 8
    assert reply.response_metadata["model_name"] == "main"
    assert verdict.method == "claim_tu"
    assert verdict.counts == {"samples": 2, "peers": {"openai/peer1": 2}}


def test_peers_overrule_a_model_that_agrees_with_itself(server, ask):
    model = server.model(Reply("Cusco", logprobs=-0.0001))
    reply = ask(word_guard(model=model, peers=[server.peer("Lima")]))
    assert reply.content == ABSTENTION
    assert Verdict.of(reply).action == "abstain"
    assert "Cusco" not in reply.model_dump_json()


@pytest.mark.parametrize(("logprobs", "method"), [(-1e-4, "claim_cocoa"), (None, "claim_au")])
def test_without_peers_auto_follows_the_logprobs(server, logprobs, method):
    draft = Reply("Lima", logprobs=logprobs)
    agreed = Verdict.of(word_guard(server.model(draft)).invoke(QUESTION))
    assert (agreed.method, agreed.action, agreed.counts["samples"]) == (method, "accept", 5)
    stray = word_guard(server.model(draft, "Cusco")).invoke(QUESTION)
    assert (Verdict.of(stray).method, stray.content) == (method, ABSTENTION)
    assert "Lima" not in stray.model_dump_json()


def test_the_papers_scores_are_reported_beside_the_deciding_one(server):
    peers = [server.peer("Lima", "Cusco"), server.peer("Cusco")]
    guard = UncertaintyGuard(
        server.model("Lima", "Lima", "Quito"), peers=peers, similarity=exact, also_score=["eu"]
    )
    scores = Verdict.of(guard.invoke(QUESTION)).scores
    assert scores["draft_tu"] == pytest.approx((1 / 2 + 1 / 2 + 1) / 3)
    assert scores["au"] == pytest.approx(4 / 9)
    assert scores["tu"] == pytest.approx(1 - (1 / 3 + 0) / 2)
    assert scores["eu"] == pytest.approx(scores["tu"] - scores["au"])


def test_a_score_at_the_threshold_is_accepted():
    def action(threshold):
        model = ScriptedChatModel("Lima", samples=["Lima", "Cusco"])
        settings = {"samples": 2, "method": "draft_au", "similarity": exact}
        return Verdict.of(word_guard(model, threshold=threshold, **settings).invoke("?")).action

    assert (action(0.5), action(0.4999)) == ("accept", "abstain")


def test_every_request_is_open_at_once(ask):
    everyone = threading.Barrier(5, timeout=20)

    def answer(messages):
        everyone.wait()
        return "Lima"

    guard = word_guard(ScriptedChatModel(answer), peers=[ScriptedChatModel(answer)])
    assert Verdict.of(ask(guard)).status == "scored"


def test_batches_keep_each_answer_with_its_prompt(server):
    def echo(body):
        return body["messages"][-1]["content"].split()[-1]

    guard = word_guard(server.model(echo), peers=[server.peer(echo)])
    cities = ["Lima", "Oslo", "Bern", "Riga"]
    prompts = [f"Say the city {city}" for city in cities]
    assert [reply.content for reply in guard.batch(prompts)] == cities
    assert [reply.content for reply in asyncio.run(guard.abatch(prompts))] == cities


def test_the_verdict_is_reachable_behind_a_parser(server, ask):
    guard = word_guard(server.model("Lima"))
    chain = ChatPromptTemplate.from_template("Capital of {country}?") | guard | StrOutputParser()
    with collect_verdicts() as verdicts:
        assert ask(chain, {"country": "Peru"}) == "Lima"
    assert [verdict.action for verdict in verdicts] == ["accept"]


def test_inner_calls_nest_under_the_guard(server, ask):
    tracer = RunCollectorCallbackHandler()
    guard = word_guard(server.model("Lima"), peers=[server.peer("Lima")])
    ask(guard, config={"callbacks": [tracer]})
    (run,) = tracer.traced_runs
    roles = [tag for child in run.child_runs for tag in child.tags if "uncertainty" in tag]
    assert run.name == "UncertaintyGuard"
    assert sorted(role.split(":")[1] for role in roles) == [
        "draft",
        "peer",
        "peer",
        "sample",
        "sample",
    ]


def test_usage_callbacks_count_each_token_once(server, ask):
    guard = word_guard(server.model("Lima"), peers=[server.peer("Lima")])
    with get_usage_metadata_callback() as usage:
        ask(guard)
    assert sum(one["total_tokens"] for one in usage.usage_metadata.values()) == 8 * 5


def test_the_draft_is_the_users_own_call(server):
    model = server.model("Lima", seed=7, top_p=0.1, max_tokens=9, extra_body={"top_k": 1})
    model.invoke(QUESTION, stop=["."])
    word_guard(model, peers=[server.peer("Lima")]).invoke(QUESTION, stop=["."])
    bare, *guarded = [{**body, "at": 0, "headers": 0} for body in server.asked()]
    samples = [body for body in guarded if body != bare]
    assert len(samples) == len(guarded) - 1 == 2
    for body in samples:
        assert (body["temperature"], body["stop"], body["max_completion_tokens"]) == (1, ["."], 9)
        assert not {"seed", "top_p", "top_k", "logprobs"} & set(body)
    assert (model.temperature, model.seed, model.extra_body) == (0, 7, {"top_k": 1})


def test_a_drafts_error_is_raised_as_the_bare_model_raises_it(server, ask):
    guard = word_guard(server.model(error(401), Reply("Lima", delay=30)))
    with pytest.raises(AuthenticationError):
        ask(guard)


def test_a_models_fallbacks_and_retries_still_work(server, ask):
    spare = server.model("Lima", name="spare")
    model = server.model(error(500)).with_retry(stop_after_attempt=2, wait_exponential_jitter=False)
    reply = ask(word_guard(model.with_fallbacks([spare]), samples=2))
    assert (reply.content, Verdict.of(reply).status) == ("Lima", "scored")
    assert len(server.asked()) == 2 + 2


def test_a_configurable_model_is_configured_for_the_samples_too(server):
    server.model("Oslo", name="other")
    model = server.model("Lima").configurable_fields(model_name=ConfigurableField(id="model"))
    reply = word_guard(model).invoke(QUESTION, {"configurable": {"model": "other"}})
    assert (reply.content, server.asked()) == ("Oslo", [])


def test_the_question_function_feeds_the_similarity():
    from uncertainty_guard.similarity.base import Comparison, Similarity

    class Listening(Similarity):
        def compare(self, pairs, question):
            heard.append(question)
            return Comparison([1.0] * len(pairs))

    heard = []
    model = ScriptedChatModel("Lima", samples=["Cusco"])
    guard = UncertaintyGuard(model, similarity=Listening(), question=lambda said: said[0].content)
    guard.invoke([SystemMessage("the real question"), ("user", "go")])
    assert heard == ["the real question"]


@pytest.mark.parametrize("similarity", [lambda a, b: float("nan"), lambda a, b: 1 / 0])
def test_a_broken_similarity_accepts_nothing(similarity):
    model = ScriptedChatModel("Lima", samples=["Cusco"])
    reply = UncertaintyGuard(model, similarity=similarity).invoke(QUESTION)
    assert (reply.content, Verdict.of(reply).status) == (ABSTENTION, "unscored")
    assert "similarity_failed" in codes(reply)


def test_the_similarity_runs_off_the_event_loop():
    threads = set()

    def similarity(first, second):
        threads.add(threading.current_thread())
        return 1.0

    guard = UncertaintyGuard(ScriptedChatModel("Lima", samples=["lima"]), similarity=similarity)
    asyncio.run(guard.ainvoke(QUESTION))
    assert threads
    assert threading.current_thread() not in threads


def test_the_most_probable_sample_can_stand_in_for_the_draft(server):
    samples = [Reply("Lima city", logprobs=-0.3), Reply("Lima", logprobs=-0.4)]

    def delivered(answer):
        model = server.model(Reply("Cusco", logprobs=-0.1), *samples)
        settings = {"samples": 2, "method": "draft_au", "threshold": 1.0}
        return word_guard(model, answer=answer, **settings).invoke(QUESTION).content

    assert delivered("most_probable") == "Lima"
    assert delivered("most_probable_normalized") == "Lima city"


def test_answers_reach_the_verdict_only_on_request(server):
    model, peers = server.model("Cusco"), [server.peer("Lima")]
    verdict = word_guard(model, peers=peers, explain=True).invoke(QUESTION).response_metadata
    groups = json.loads(json.dumps(verdict["uncertainty"], allow_nan=False))["explanation"][
        "groups"
    ]
    assert [[(one["source"], one["text"]) for one in group["answers"]] for group in groups] == [
        [("draft", "Cusco"), ("model", "Cusco"), ("model", "Cusco")],
        [("openai/peer1", "Lima")] * 2,
    ]


def test_importing_the_guard_loads_neither_torch_nor_litellm():
    program = (
        "import sys; from uncertainty_guard import UncertaintyGuard;"
        "print([name for name in ('torch', 'litellm', 'langgraph') if name in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[]\n", "")
