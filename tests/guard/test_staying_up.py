import threading
import time
from types import SimpleNamespace

import pytest
from helpers import QUESTION, codes
from loopback import Reply, error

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
    return UncertaintyGuard(ScriptedChatModel("Lima"), peers=peers, peer_samples=1, peer_rest=60)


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
    guard = UncertaintyGuard(ScriptedChatModel("Lima"), peers=[server.peer(error(401))])
    verdicts = [Verdict.of(guard.invoke(QUESTION)) for _ in range(4)]
    assert (verdicts[-1].status, codes(verdicts[-1])) == ("unscored", ["too_few_peers", "resting"])


def test_closing_frees_the_thread_and_the_guard_still_works(server):
    def ours():
        return [one for one in threading.enumerate() if one.name.startswith("uncertainty-guard")]

    with with_peer(server.peer("Lima")) as guard:
        guard.invoke(QUESTION)
        assert ours()
    assert not ours()
    assert Verdict.of(guard.invoke(QUESTION)).status == "scored"


async def test_one_bad_moment_does_not_rest_a_peer(server):
    peer = server.peer(Reply("Lima", delay=60), name="shaky")
    guard = UncertaintyGuard(server.model("Lima"), peers=[peer], timeout=2, similarity="jaccard")
    guard.warmup()
    failed = await guard.abatch(["Capital of Peru?"] * 4)
    assert {Verdict.of(reply).status for reply in failed} == {"unscored"}
    server.peer("Lima", name="shaky")
    assert Verdict.of(await guard.ainvoke("Capital of Peru?")).action == "accept"
