import asyncio
import itertools
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from helpers import codes, word_guard
from langchain_core.messages import HumanMessage

from uncertainty_guard import Verdict
from uncertainty_guard.check import check, request, scoring_queue
from uncertainty_guard.check.scoring_queue import ScoringQueue
from uncertainty_guard.core.pacing import off_the_clock, pause_point
from uncertainty_guard.reading.words import WordReader
from uncertainty_guard.testing import ScriptedChatModel

FACT = "Refunds take 5 days."


class Reader(WordReader):
    def __init__(self, first):
        self._first = first

    def read(self, question, claims, witness):
        if claims:
            self._first()
        return super().read(question, claims, witness)


def reading(first, **settings):
    """A guard whose reader does `first` before it reads."""
    return word_guard(context=True, reader=Reader(first), **settings)


@pytest.fixture
def clock(monkeypatch):
    """Only the test moves it."""
    clock = SimpleNamespace(now=0.0, sleep=scoring_queue.time.sleep)
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(scoring_queue, "time", clock)
    return clock


@pytest.mark.parametrize("is_async", [False, True])
async def test_scoring_that_never_ends_leaves_the_draft_unscored(clock, is_async):
    def endless():
        while True:
            clock.now += 1
            pause_point()

    guard, asked = reading(endless, max_scoring_seconds=10), ("How long?", FACT, FACT)
    verdict = await guard.acheck(*asked) if is_async else guard.check(*asked)
    assert (verdict.status, verdict.action) == ("unscored", "abstain")
    assert codes(verdict) == ["scoring_timeout"]
    assert 10 <= clock.now <= 12


def test_loading_a_model_does_not_count_against_the_deadline(clock):
    def loading():
        with off_the_clock():
            clock.now += 1000
            pause_point()

    assert reading(loading).check("How long?", FACT, FACT).action == "accept"


def test_a_short_check_passes_long_ones_that_outnumber_the_slots(monkeypatch):
    queue, started, done = ScoringQueue(1), threading.Semaphore(0), threading.Event()
    queue._to_score.longest_turn = queue._to_go_on.longest_turn = 0.01
    monkeypatch.setattr(check, "queue_for", lambda *_: queue)

    def long():
        started.release()
        while not done.wait(0.005):
            pause_point()

    with ThreadPoolExecutor(3) as pool:
        try:
            others = []
            for _ in range(3):
                others.append(pool.submit(reading(long).check, "How long?", FACT, FACT))
                assert started.acquire(timeout=30)
            assert reading(lambda: None).check("How long?", FACT, FACT).action == "accept"
            assert not any(one.done() for one in others)
        finally:
            done.set()
    assert [one.result().action for one in others] == ["accept"] * 3


async def test_a_cancelled_check_stops_its_thread():
    threads = []

    def endless():
        threads.append(threading.current_thread())
        for _ in itertools.count():
            pause_point()

    checking = asyncio.create_task(reading(endless).acheck("How long?", FACT, FACT))
    while not threads:
        await asyncio.sleep(0.01)
    checking.cancel()
    await asyncio.wait([checking])
    for thread in threads:
        await asyncio.to_thread(thread.join, 30)
        assert not thread.is_alive()


async def test_a_context_function_and_attachments_are_read_off_the_loop(monkeypatch):
    threads, transcript = [], request.transcript

    def noting(function):
        return lambda messages: threads.append(threading.get_ident()) or function(messages)

    monkeypatch.setattr(request, "transcript", noting(transcript))
    guard = word_guard(ScriptedChatModel(FACT), context=noting(lambda _: FACT), samples=0)
    reply = await guard.ainvoke([HumanMessage([{"type": "text", "text": "How long?"}])])
    assert Verdict.of(reply).action == "accept"
    assert len(threads) == 2
    assert threading.get_ident() not in threads


FORKING = """
import os, signal, threading
from uncertainty_guard import UncertaintyGuard

guard = UncertaintyGuard(context=True, similarity="jaccard")
long = " ".join(f"Item {number} costs {number} euros." for number in range(300))
short = ("How long?", "It takes 5 days.", "It takes 5 days.")
guard.check(*short)

def busy():
    while True:
        guard.check("How much?", long, long)

for _ in range(3):
    threading.Thread(target=busy, daemon=True).start()
for _ in range(3):
    threading.Event().wait(0.1)
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(guard.check(*short).action != "accept")
    assert os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_process_can_fork_and_end_while_checks_are_being_scored():
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", FORKING]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=240, check=False)
    assert (ended.returncode, ended.stderr) == (0, "")
