"""What a checked RAG reply costs in time, against a bare call to the same paced server.

    python benchmarks/rag_latency.py --data FOLDER [--rows 24]

The server starts after 0.4 s and writes 50 words a second of a reply from `rag_recent`. The guard
has the README's set-up, and its caches are emptied before each check.
"""

from __future__ import annotations

import argparse
import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable
from itertools import accumulate
from pathlib import Path
from statistics import median, quantiles

import paced_server
from detection import table
from langchain_core.messages import AIMessageChunk
from langchain_openai import ChatOpenAI
from rag_rows import empty_the_caches, one_a_prompt
from server import KEY, in_a_process

from uncertainty_guard import UncertaintyGuard


async def seconds(call: Awaitable[object]) -> float:
    empty_the_caches()
    began = time.perf_counter()
    await call
    return time.perf_counter() - began


async def arrivals(chunks: AsyncIterator[AIMessageChunk]) -> list[tuple[float, AIMessageChunk]]:
    empty_the_caches()
    began = time.perf_counter()
    return [(time.perf_counter() - began, chunk) async for chunk in chunks]


async def run(url: str, options: argparse.Namespace) -> None:
    rows = [row.evidence for row in one_a_prompt(options.data)[: options.rows + 1]]
    contexts = {row.question: row.context for row in rows}
    model, peer = (ChatOpenAI(model=name, base_url=url, api_key=KEY) for name in ("main", "peer"))
    streaming = ChatOpenAI(model="main", base_url=url, api_key=KEY, streaming=True)
    guard, overlapping = (
        UncertaintyGuard(
            one,
            peers=[peer],
            context=lambda messages: contexts[messages[-1].text],
            adaptive="waves",
            stream_draft="checked",
            device=options.device,
        )
        for one in (model, streaming)
    )
    guard.warmup(english_only=True)
    # It opens the connections.
    await guard.ainvoke(rows[0].question)
    ratios = defaultdict(list)
    for asked in (row.question for row in rows[1:]):
        bare, checked, overlapped = [
            await seconds(one.ainvoke(asked)) for one in (model, guard, overlapping)
        ]
        ratios["invoke"].append(checked / bare)
        ratios["invoke, streaming=True"].append(overlapped / bare)
        plain, released = [await arrivals(one.astream(asked)) for one in (model, guard)]
        ratios["stream, to its end"].append(released[-1][0] / plain[-1][0])
        if len(released) > 1:
            at, first = released[0]
            sizes = accumulate(len(chunk.text) for _, chunk in plain)
            ends = (
                then
                for (then, _), size in zip(plain, sizes, strict=True)
                if size >= len(first.text)
            )
            ratios["stream, to its first sentence"].append(at / next(ends))
    lines = (
        [name, len(some), f"{median(some):.2f}x", f"{quantiles(some)[2]:.2f}x"]
        for name, some in ratios.items()
    )
    table("Checked / bare", ("call", "replies", "median", "upper quartile"), lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=24)
    parser.add_argument("--device")
    given = parser.parse_args()
    with in_a_process(paced_server.__file__, given.data) as address:
        asyncio.run(run(address, given))
