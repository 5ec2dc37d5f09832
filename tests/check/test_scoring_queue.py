import threading
from concurrent.futures import ThreadPoolExecutor

from helpers import QUESTION, codes, word_guard

from uncertainty_guard import Verdict
from uncertainty_guard.check import check
from uncertainty_guard.check.scoring_queue import ScoringQueue
from uncertainty_guard.testing import ScriptedChatModel


def test_a_backlog_waits_its_turn_and_past_the_bound_is_refused_at_no_cost(server, monkeypatch):
    queue, go, scoring = ScoringQueue(1), threading.Event(), []
    monkeypatch.setattr(check, "queue_for", lambda _: queue)
    queue._seconds.extend([4.0] * 10)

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
            server.wait_until(lambda n=waiting: scoring and queue._turns.waiting == n)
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
