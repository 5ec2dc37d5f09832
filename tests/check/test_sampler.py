"""Fewer calls, and what the calls cost."""

import threading

import pytest
from helpers import ABSTENTION, QUESTION, codes, exact, read_log, word_guard
from langchain_core.callbacks import get_usage_metadata_callback
from loopback import Reply, error

from uncertainty_guard import Escalate, SettingsError, UncertaintyGuard, UncertaintyLog, Verdict
from uncertainty_guard.cli import main
from uncertainty_guard.testing import ScriptedChatModel


def peers(*cities):
    return [ScriptedChatModel(city, model_name=f"p{n}") for n, city in enumerate(cities)]


def waves(model, **settings):
    return word_guard(model, adaptive="waves", **settings)


@pytest.mark.parametrize(("sample", "action"), [("Lima", "accept"), ("Cusco", "abstain")])
def test_waves_stop_once_the_decision_is_clear(ask, sample, action):
    model = ScriptedChatModel("Lima", samples=[sample])
    verdict = Verdict.of(ask(waves(model, samples=12)))
    assert (verdict.action, verdict.status) == (action, "scored")
    assert "stopped_early" in codes(verdict)
    assert verdict.cost["calls"] == len(model.calls) <= 7


def test_waves_go_on_while_it_is_close():
    model = ScriptedChatModel("Lima", samples=["Lima", "Cusco"])
    guard = waves(model, samples=8, method="draft_au", threshold=0.5, similarity=exact)
    assert Verdict.of(guard.invoke(QUESTION)).counts["samples"] >= 7


def test_the_first_wave_includes_a_peer_however_sure_the_model_is():
    others = peers("Lima")
    assert (
        waves(ScriptedChatModel("Cusco"), samples=8, peers=others).invoke(QUESTION).content
        == ABSTENTION
    )
    assert others[0].calls


def test_waves_turn_to_other_peers_when_the_first_fail_or_stall(server):
    others = [server.peer(error(400)), server.peer(Reply("Lima", delay=600)), *peers("Lima")]
    verdict = Verdict.of(waves(ScriptedChatModel("Lima"), peers=others, timeout=2).invoke(QUESTION))
    assert (verdict.status, verdict.counts["peers"]["p0"]) == ("degraded", 2)


def test_an_escalated_reply_is_judged_on_every_answer():
    others = peers("Lima", "Lima", "Quito")
    guard = waves(ScriptedChatModel("Cusco"), peers=others, on_uncertain=Escalate(peers("Lima")[0]))
    in_full = Verdict.of(word_guard(peers("Lima")[0], peers=others, samples=0).invoke(QUESTION))
    assert Verdict.of(guard.invoke(QUESTION)).steps[0].score == in_full.score > 0


@pytest.mark.parametrize("cities", [("Lima",) * 3, ("Cusco",) * 3, ("Lima", "Lima", "Cusco")])
def test_score_replays_what_live_waves_do(tmp_path, cities):
    config = {"callbacks": [UncertaintyLog(tmp_path / "full")]}
    word_guard(ScriptedChatModel("Lima"), peers=peers(*cities)).invoke(QUESTION, config)
    live = Verdict.of(waves(ScriptedChatModel("Lima"), peers=peers(*cities)).invoke(QUESTION))
    options = ["-o", str(tmp_path / "log"), "--similarity", "jaccard", "--adaptive"]
    assert main(["score", str(tmp_path / "full"), *options]) == 0
    (record,) = read_log(tmp_path / "log")
    assert (record["verdict"]["score"], record["verdict"]["counts"]) == (live.score, live.counts)
    assert record["settings"]["adaptive"] == "waves"


@pytest.mark.parametrize(("city", "action"), [("Lima", "accept"), ("Cusco", "abstain")])
def test_an_early_return_does_not_wait_for_a_slow_peer(server, ask, city, action):
    others = [*peers(city, city), server.peer(Reply("Lima", delay=600))]
    guard = word_guard(ScriptedChatModel("Lima"), peers=others, adaptive="early", timeout=20)
    verdict = Verdict.of(ask(guard))
    assert (verdict.action, verdict.status, codes(verdict)) == (action, "scored", ["stopped_early"])


def test_an_early_return_never_rests_on_samples_alone(server, ask):
    others = [server.peer(Reply("Lima", delay=0.5))]
    guard = word_guard(ScriptedChatModel("Cusco"), samples=8, peers=others, adaptive="early")
    assert ask(guard).content == ABSTENTION


def test_a_method_that_needs_every_answer_cannot_stop_early():
    with pytest.raises(SettingsError, match="cannot be sampled adaptively"):
        waves(ScriptedChatModel("Lima"), peers=peers("Lima"), method="tu")


def test_answers_are_compared_while_a_slow_one_is_awaited():
    compared, seen = threading.Event(), []

    def similarity(first, second):
        seen.append((first, second))
        compared.set()
        return 1.0

    slow = ScriptedChatModel(lambda said: "in time" if compared.wait(20) else "", model_name="slow")
    guard = UncertaintyGuard(
        ScriptedChatModel("a"), peers=[*peers("b"), slow], similarity=similarity
    )
    assert Verdict.of(guard.invoke(QUESTION)).status == "scored"
    assert len(seen) == len(set(seen)) == 4


def test_n_is_used_where_it_is_honoured_and_the_choices_are_counted(server, ask):
    refusing = lambda body: error(400, "too many slots") if "n" in body else "Lima"  # noqa: E731
    others = [server.peer("Lima", name="good"), server.peer("Lima", name="deaf")]
    others += [
        server.peer(refusing, name="strict"),
        server.peer("Lima", name="claude", provider="anthropic"),
    ]
    server.honouring_n = {"main", "good"}
    guard = word_guard(server.model("Lima"), peers=others, samples=3, peer_samples=3, use_n=True)
    for _ in range(2):
        server.requests.clear()
        with get_usage_metadata_callback() as usage:
            verdict = Verdict.of(ask(guard))
        assert (verdict.status, verdict.counts["samples"]) == ("scored", 3)
        assert set(verdict.counts["peers"].values()) == {3}
    assert [body.get("n") for body in server.asked("good") + server.asked("strict")] == [
        3,
        *[None] * 3,
    ]
    assert verdict.cost["calls"] == 2 + 1 + 3 + 3 + 3
    assert sum(one["total_tokens"] for one in usage.usage_metadata.values()) == 8 * 12


def test_a_sampling_rate_skips_the_rest(monkeypatch):
    import random

    monkeypatch.setattr("uncertainty_guard.guard.engine._dice", random.Random(0))
    model = ScriptedChatModel("Cusco", samples=["Lima"])
    replies = word_guard(model, samples=1, check_rate=0.25).batch([QUESTION] * 100)
    skipped = [reply for reply in replies if Verdict.of(reply).status == "skipped"]
    assert 60 < len(skipped) < 90
    assert {(reply.content, Verdict.of(reply).score) for reply in skipped} == {("Cusco", None)}
    assert len(model.calls) == 200 - len(skipped)
