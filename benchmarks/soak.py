"""Many checks from threads and tasks, with a fifth of the extra requests going wrong.

    python benchmarks/soak.py [--checks 10000]

Every other check has a context, and so asks the peers to judge in place of other answers.
It exits with 1 if a reply is mixed up, a record is lost, or anything is left behind.
"""

from __future__ import annotations

import argparse
import asyncio
import gc
import os
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

import psutil
from answers import context_for, place_for, question
from langchain_core.messages import AIMessage, BaseMessage
from langchain_openai import ChatOpenAI
from log_audit import audit
from server import KEY, peers, serving

from uncertainty_guard import UncertaintyGuard, UncertaintyLog, Verdict
from uncertainty_guard.testing import ScriptedChatModel

CALLERS_OF_EACH_KIND = 10


class Soak:
    def __init__(self, guard: UncertaintyGuard, log: Path) -> None:
        self.guard, self.config = guard, {"callbacks": [UncertaintyLog(log)]}
        self.verdict_ids: dict[int, str] = {}
        self.mixed_replies = 0

    async def run(self, numbers: range) -> None:
        waiting, loop = iter(numbers), asyncio.get_running_loop()
        with ThreadPoolExecutor(CALLERS_OF_EACH_KIND) as pool:
            callers = range(CALLERS_OF_EACH_KIND)
            threads = [loop.run_in_executor(pool, self._in_thread, waiting) for _ in callers]
            await asyncio.gather(*threads, *(self._in_task(waiting) for _ in callers))

    def _in_thread(self, waiting: Iterator[int]) -> None:
        for number in waiting:
            self._note(number, self.guard.invoke(question(number), self.config))

    async def _in_task(self, waiting: Iterator[int]) -> None:
        for number in waiting:
            self._note(number, await self.guard.ainvoke(question(number), self.config))

    def _note(self, number: int, reply: AIMessage) -> None:
        verdict = Verdict.of(reply)
        self.verdict_ids[number] = verdict.id
        if verdict.action == "accept" and place_for(question(number)) not in reply.text:
            self.mixed_replies += 1


def open_sockets() -> set[object]:
    return {socket.laddr for socket in psutil.Process().net_connections()}


def megabytes() -> float:
    gc.collect()
    return psutil.Process().memory_info().rss / 1e6


def context_of_every_other(messages: Sequence[BaseMessage]) -> str | None:
    asked = messages[-1].text
    return context_for(asked) if int(asked.split()[-2]) % 2 else None


async def soak(
    url: str, log: Path, options: argparse.Namespace
) -> tuple[Soak, dict[str, int], list[float]]:
    model = ChatOpenAI(model="main", base_url=url, api_key=KEY)
    with UncertaintyGuard(
        model,
        peers=peers(url, 2),
        context=context_of_every_other,
        similarity=options.similarity,
        timeout=options.timeout,
    ) as guard:
        run, memory, checks = Soak(guard, log), [], options.checks
        for numbers in (range(checks // 10), range(checks // 10, checks)):
            await run.run(numbers)
            memory.append(megabytes())
    # A sync client's stalled request ends by its own timeout.
    await asyncio.sleep(2 * options.timeout)
    # These connections are the model's, which an application closes itself.
    model.root_client.close()
    await model.root_async_client.close()
    return run, {"tasks left": len(asyncio.all_tasks()) - 1}, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", "--rows", type=int, default=10_000)
    parser.add_argument("--similarity", default="default")
    parser.add_argument("--timeout", type=float, default=5, help="raise it on a busy machine")
    options = parser.parse_args()
    checks, similarity = options.checks, options.similarity
    # Libraries start threads and open sockets of their own as they load.
    UncertaintyGuard(ScriptedChatModel("unused"), similarity=similarity).warmup()
    threads, sockets = set(threading.enumerate()), open_sockets()
    started = time.perf_counter()
    with serving(0.05, failing=0.2, wrong=0) as url, tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "checks.jsonl")
        run, faults, (early, late) = asyncio.run(soak(url, log, options))
        faults["threads left"] = len(set(threading.enumerate()) - threads)
        faults["sockets left"] = len(open_sockets() - sockets)
        statuses, in_the_log = audit(log, run.verdict_ids)
    # A run that scored nothing would pass every other test.
    faults["too few were scored"] = int(statuses["unscored"] > checks / 2)
    faults["too few were ruled on"] = int(statuses["with a ruling"] < checks / 4)
    faults |= {"replies with another caller's answer": run.mixed_replies, **in_the_log}
    print(f"{checks:,} checks in {time.perf_counter() - started:.0f} s: {dict(statuses)}")
    print(f"memory: {early:,.0f} MB after a tenth of them, then {late / early - 1:+.1%}")
    print(*(f"{name}: {count}" for name, count in faults.items()), sep="\n")
    raise SystemExit(any(faults.values()) or late > 1.1 * early)


if __name__ == "__main__":
    main()
