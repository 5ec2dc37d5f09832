import asyncio
import gc
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import QUESTION, word_guard
from loopback import Reply, error

from uncertainty_guard import Verdict
from uncertainty_guard.testing import ScriptedChatModel


def test_a_litellm_peer_outlives_event_loops(server):
    guard = word_guard(server.model("Lima"), peers=[server.peer("Lima")])

    async def blocking_call():
        return guard.invoke(QUESTION)

    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        replies = [asyncio.run(guard.ainvoke(QUESTION)) for _ in range(3)]
        replies.append(asyncio.run(blocking_call()))
    assert [Verdict.of(reply).status for reply in replies] == ["scored"] * 4


@pytest.mark.slow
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


def with_peer(peer):
    peers = [ScriptedChatModel("Lima"), peer]
    return word_guard(ScriptedChatModel("Lima"), peers=peers, peer_samples=1, peer_rest=60)


def test_closing_frees_the_thread_and_the_guard_still_works(server):
    def ours():
        return [one for one in threading.enumerate() if one.name.startswith("uncertainty-guard")]

    with with_peer(server.peer("Lima")) as guard:
        guard.invoke(QUESTION)
        assert ours()
    assert not ours()
    assert Verdict.of(guard.invoke(QUESTION)).status == "scored"


def test_closing_one_guard_leaves_anothers_requests_running(server, monkeypatch):
    monkeypatch.setattr("uncertainty_guard.models.litellm.loop._LONGEST_CLOSE_SECONDS", 0)
    busy = word_guard(ScriptedChatModel("Lima"), peers=[server.peer(Reply("Lima", delay=0.5))])
    with ThreadPoolExecutor(1) as pool:
        checking = pool.submit(busy.invoke, QUESTION)
        server.wait_until(lambda: len(server.requests) == 2)
        word_guard(ScriptedChatModel("Lima")).close()
    assert Verdict.of(checking.result()).status == "scored"


def test_a_guard_leaves_its_host_as_it_was(server):
    import litellm

    frozen = gc.get_freeze_count()
    with word_guard(ScriptedChatModel("Lima"), peers=[server.peer(error(400))]) as guard:
        guard.invoke(QUESTION)
    assert (litellm.suppress_debug_info, gc.get_freeze_count()) == (False, frozen)
