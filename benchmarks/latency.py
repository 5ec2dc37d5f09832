"""What a check costs in time, as ratios within one run against a server that takes 300 ms.

python benchmarks/latency.py [--rounds 5]

A check is 2 samples and 3 litellm peers with 2 answers each.
"""

from __future__ import annotations

import argparse
import asyncio
import itertools
import os
import time
from collections.abc import Awaitable, Callable
from statistics import median

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

import litellm
from answers import question
from langchain_openai import ChatOpenAI
from sentence_transformers import SentenceTransformer
from server import KEY, peers, serving

from uncertainty_guard import UncertaintyGuard, Verdict

DELAY = 0.3
CALLERS = 32
_numbers = itertools.count(1)

Work = Callable[[], Awaitable[object]]


def fresh_question() -> str:
    return question(next(_numbers))


async def measure(work: Work) -> tuple[float, float]:
    """Seconds taken, and the longest that the event loop was kept from a 1 ms timer."""
    longest, finished = 0.0, False

    async def watch() -> None:
        nonlocal longest
        while not finished:
            before = time.perf_counter()
            await asyncio.sleep(0.001)
            longest = max(longest, time.perf_counter() - before - 0.001)

    watcher, started = asyncio.create_task(watch()), time.perf_counter()
    await work()
    seconds, finished = time.perf_counter() - started, True
    await watcher
    return seconds, longest


async def in_turns(rounds: int, *works: Work) -> list[tuple[float, float]]:
    """Medians. Taking turns spreads other load evenly, and the first round only warms up."""
    taken = [[await measure(work) for work in works] for _ in range(rounds + 1)][1:]
    return [tuple(map(median, zip(*one, strict=True))) for one in zip(*taken, strict=True)]


async def run(url: str, similarity: str, rounds: int) -> dict[str, str]:
    model = ChatOpenAI(model="main", base_url=url, api_key=KEY)
    # Every check must be scored, however long the last of a burst waits.
    guard = UncertaintyGuard(model, peers=peers(url), similarity=similarity, max_queue_seconds=None)
    plain = SentenceTransformer("all-MiniLM-L6-v2", device="cpu")

    async def check() -> None:
        assert Verdict.of(await guard.ainvoke(fresh_question())).score is not None

    async def requests() -> list[str]:
        asked = [{"role": "user", "content": fresh_question()}]
        own = [model.ainvoke(asked) for _ in range(3)]
        others = [litellm.acompletion(messages=asked, **peer) for peer in peers(url) * 2]
        replies = await asyncio.gather(*own, *others)
        return [r.text for r in replies[:3]] + [r.choices[0].message.content for r in replies[3:]]

    async def many(work: Work) -> list:
        return await asyncio.gather(*(work() for _ in range(CALLERS)))

    async def requests_then_a_batch() -> None:
        plain.encode([text for texts in await many(requests) for text in texts])

    def blocking(runnable: ChatOpenAI | UncertaintyGuard) -> Work:
        async def call() -> None:
            runnable.invoke(fresh_question())

        return call

    with guard:
        bare_sync, one_sync = await in_turns(rounds * 3, blocking(model), blocking(guard))
        bare, one, floor = await in_turns(
            rounds * 3, lambda: model.ainvoke(fresh_question()), check, requests
        )
        alone, batched, checked = await in_turns(
            rounds, lambda: many(requests), requests_then_a_batch, lambda: many(check)
        )
    return {
        "one check / one bare call, sync": f"{one_sync[0] / bare_sync[0]:.2f}x",
        "one check / one bare call, async": f"{one[0] / bare[0]:.2f}x",
        "its nine requests alone / one bare call": f"{floor[0] / bare[0]:.2f}x",
        f"{CALLERS} checks / requests and one MiniLM batch": f"{checked[0] / batched[0]:.2f}x",
        f"{CALLERS} checks / their requests alone": f"{checked[0] / alone[0]:.2f}x",
        "added stall, one check": f"{(one[1] - floor[1]) * 1000:+.0f} ms",
        f"added stall, {CALLERS} checks": f"{(checked[1] - alone[1]) * 1000:+.0f} ms",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--similarity", default="default")
    parser.add_argument("--rounds", "--rows", type=int, default=5)
    parser.add_argument("--words", type=int, nargs="+", default=[0], help="before the answer")
    options = parser.parse_args()

    async def every_length() -> list[dict[str, str]]:
        columns = []
        for words in options.words:
            with serving(DELAY, words) as url:
                columns.append(await run(url, options.similarity, options.rounds))
        return columns

    columns = asyncio.run(every_length())
    names = [f"{words} words" if words else "one sentence" for words in options.words]
    print(f"| | {' | '.join(names)} |\n|---|{'---|' * len(names)}")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(column[row] for column in columns)} |")


if __name__ == "__main__":
    main()
