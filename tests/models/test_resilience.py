import asyncio
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from helpers import QUESTION, codes, word_guard
from loopback import Reply, error, in_turn

from uncertainty_guard import UncertaintyGuard, Verdict
from uncertainty_guard.testing import ScriptedChatModel


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(ahead=0)
    clock.monotonic = lambda: time.monotonic() + clock.ahead
    monkeypatch.setattr("uncertainty_guard.models.resilience.time", clock)
    return clock


def with_peer(peer):
    peers = [ScriptedChatModel("Lima"), peer]
    return word_guard(ScriptedChatModel("Lima"), peers=peers, peer_samples=1, peer_rest=60)


def test_a_failing_peer_is_rested_and_tried_again_later(server, clock):
    guard = with_peer(server.peer(error(401), name="shaky"))

    def check():
        return codes(guard.invoke(QUESTION))

    assert [check() for _ in range(5)] == [["failed"]] * 3 + [["resting"]] * 2
    clock.ahead = 61
    assert [check() for _ in range(2)] == [["failed"], ["resting"]]
    assert len(server.requests) == 4
    clock.ahead = 122
    server.peer("Lima", name="shaky")
    assert [check() for _ in range(2)] == [[], []]


def test_a_refused_prompt_does_not_rest_a_peer(server):
    guard = with_peer(server.peer(error(400, "context too long")))
    assert [codes(guard.invoke(QUESTION)) for _ in range(5)] == [["failed"]] * 5


def test_a_rested_peer_is_no_evidence(server):
    guard = word_guard(ScriptedChatModel("Lima"), peers=[server.peer(error(401))])
    verdicts = [Verdict.of(guard.invoke(QUESTION)) for _ in range(4)]
    assert (verdicts[-1].status, codes(verdicts[-1])) == ("unscored", ["too_few_peers", "resting"])


async def test_one_bad_moment_does_not_rest_a_peer(server):
    peer = server.peer(Reply("Lima", delay=60), name="shaky")
    guard = UncertaintyGuard(server.model("Lima"), peers=[peer], timeout=2, similarity="jaccard")
    guard.warmup()
    failed = await guard.abatch(["Capital of Peru?"] * 4)
    assert {Verdict.of(reply).status for reply in failed} == {"unscored"}
    server.peer("Lima", name="shaky")
    assert Verdict.of(await guard.ainvoke("Capital of Peru?")).action == "accept"


def test_a_missing_peer_is_named(server, ask):
    peers = [server.peer("Lima"), server.peer(error(404), name="gone"), server.peer("Lima")]
    verdict = Verdict.of(ask(word_guard(server.model("Lima"), peers=peers)))
    assert (verdict.status, verdict.action) == ("degraded", "accept")
    assert [reason.source for reason in verdict.reasons] == ["openai/gone"]


@pytest.mark.parametrize("where", ["guard", "config"])
@pytest.mark.parametrize("is_async", [False, True])
def test_the_concurrency_limit_covers_prompts_and_samples_together(server, where, is_async):
    slow = Reply("Lima", delay=0.01)
    model = server.model(slow, in_turn(error(429, "Lima is busy"), *[slow] * 99))
    limit = {"max_concurrency": 3}
    guard = word_guard(model, **limit if where == "guard" else {})
    batch = (lambda *args: asyncio.run(guard.abatch(*args))) if is_async else guard.batch
    replies = batch([QUESTION] * 10, limit if where == "config" else None)
    assert server.most_open in (2, 3)
    assert [Verdict.of(reply).counts["samples"] for reply in replies] == [5] * 10
    assert len(server.requests) == 61


def test_a_dripping_peer_holds_no_slot_past_the_deadline():
    stuck = threading.Event()
    peer = ScriptedChatModel(lambda _: stuck.wait(60) and "Lima")
    guard = word_guard(
        ScriptedChatModel("Lima"), peers=[peer], timeout=0.2, max_concurrency=2, peer_rest=0
    )
    with ThreadPoolExecutor(1) as pool:
        try:
            statuses = [
                Verdict.of(pool.submit(guard.invoke, QUESTION).result(20)).status for _ in range(3)
            ]
        finally:
            stuck.set()
    assert statuses == ["unscored"] * 3


def test_time_in_our_own_queue_does_not_rest_a_peer():
    slow, peer = [True] * 4, ScriptedChatModel("Lima")
    model = ScriptedChatModel(lambda _: time.sleep(0.3 * bool(slow and slow.pop())) or "Lima")
    guard = word_guard(model, peers=[peer], samples=0, max_concurrency=1, timeout=0.2)
    assert not any("resting" in codes(guard.invoke(QUESTION)) for _ in range(5))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_during_a_check_has_every_slot():
    parent, entered, done = os.getpid(), threading.Event(), threading.Event()

    def answer(_):
        if os.getpid() == parent:
            entered.set()
            done.wait(60)
        return "Lima"

    guard = word_guard(ScriptedChatModel(answer), samples=1, max_concurrency=1)
    word_guard(ScriptedChatModel("Lima")).invoke(QUESTION)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(guard.invoke, QUESTION)
        entered.wait(60)
        if not (child := os.fork()):
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            os._exit(int(guard.invoke(QUESTION).content != "Lima"))
        done.set()
    assert os.waitpid(child, 0)[1] == 0
