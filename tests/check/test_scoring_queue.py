import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from helpers import QUESTION, codes, word_guard

from uncertainty_guard import Verdict
from uncertainty_guard.check import check, scoring_queue
from uncertainty_guard.check.scoring_queue import ScoringQueue
from uncertainty_guard.models.runtime import ASYNC
from uncertainty_guard.testing import ScriptedChatModel


def test_a_backlog_waits_its_turn_and_past_the_bound_is_refused_at_no_cost(server, monkeypatch):
    queue, go, scoring = ScoringQueue(1), threading.Event(), []
    monkeypatch.setattr(check, "queue_for", lambda *_: queue)
    queue._to_score.seconds.extend([4.0] * 10)

    def slow(first, second):
        scoring.append(threading.get_ident())
        return float(go.wait(20))

    model = ScriptedChatModel("Lima", samples=["It is Lima"])
    guard = word_guard(
        model, samples=1, similarity=slow, threshold={"claim_au": 0.3}, max_queue_seconds=10
    )
    with ThreadPoolExecutor(4) as pool:
        admitted = []
        for waiting in range(4):
            admitted.append(pool.submit(guard.invoke, QUESTION))
            server.wait_until(lambda n=waiting: scoring and queue._to_score.turns.waiting == n)
        refused = Verdict.of(guard.invoke(QUESTION))
        assert len(set(scoring)) == 1
        go.set()
    assert (refused.status, codes(refused), refused.cost["calls"]) == (
        "unscored",
        ["overloaded"],
        1,
    )
    assert [Verdict.of(one.result()).action for one in admitted] == ["accept"] * 4
    assert Verdict.of(guard.invoke(QUESTION)).action == "accept"


async def test_requests_wait_for_a_lull_and_their_timeout_starts_then(monkeypatch):
    monkeypatch.setattr(check, "queue_for", lambda *_: queue)
    queue, peer = ScoringQueue(1), ScriptedChatModel("Lima")
    guard = word_guard(ScriptedChatModel("Lima"), peers=[peer], timeout=1)
    async with queue._to_send.turns.slot(ASYNC):
        checking = asyncio.create_task(guard.ainvoke(QUESTION))
        while not queue._to_send.turns.waiting:
            await asyncio.sleep(0.01)
        await asyncio.sleep(1.1)
        assert peer.calls == []
    assert Verdict.of(await checking).status == "scored"


async def test_a_blocking_check_does_not_wait_for_the_tasks_that_it_halts():
    guard = word_guard(ScriptedChatModel("Lima"), peers=[ScriptedChatModel("Lima")])
    queue, verdicts = check.queue_for("jaccard", ASYNC), []
    blocking = threading.Thread(
        target=lambda: verdicts.append(Verdict.of(guard.invoke(QUESTION))), daemon=True
    )
    async with queue._to_send.turns.slot(ASYNC):
        blocking.start()
        blocking.join(20)
        assert [(one.status, one.similarity) for one in verdicts] == [("scored", "jaccard")]


async def test_other_work_on_the_loop_does_not_ration_the_checks(monkeypatch):
    """Every tick is late here, on a clock that only the ticks move."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(scoring_queue, "time", SimpleNamespace(monotonic=lambda: clock.now))

    async def late_sleep(_):
        await asyncio.sleep(0)
        clock.now += 0.1

    monkeypatch.setattr(type(ASYNC), "sleep", staticmethod(late_sleep))
    queue = ScoringQueue(1)
    await asyncio.gather(*(queue.room_to_send(ASYNC) for _ in range(100)))
    assert 4 < clock.now < 6
