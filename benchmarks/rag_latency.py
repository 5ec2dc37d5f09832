"""What a checked RAG reply costs in time and money, against a bare call to the same paced server.

    python benchmarks/rag_latency.py --data FOLDER [--rows 24]

The server starts after 0.4 s and writes 65 tokens a second, both of a reply from `rag_recent` and
of the judge's rulings. No token is cached, and one that is written costs four that are read.
"""

from __future__ import annotations

import argparse
import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Mapping
from itertools import accumulate
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import paced_server
from detection import table
from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.messages import AIMessageChunk
from langchain_openai import ChatOpenAI
from rag_rows import empty_the_caches, one_a_prompt, prompt_of
from server import KEY, in_a_process

from uncertainty_guard import UncertaintyGuard

OUTPUT_PRICE = 4


async def seconds(call: Awaitable[object]) -> float:
    empty_the_caches()
    began = time.perf_counter()
    await call
    return time.perf_counter() - began


async def arrivals(chunks: AsyncIterator[AIMessageChunk]) -> list[tuple[float, AIMessageChunk]]:
    empty_the_caches()
    began = time.perf_counter()
    return [(time.perf_counter() - began, chunk) async for chunk in chunks]


def price(usage: Mapping[str, Any]) -> float:
    return usage["input_tokens"] + OUTPUT_PRICE * usage["output_tokens"]


async def run(url: str, options: argparse.Namespace) -> None:
    first, *prompts = map(prompt_of, one_a_prompt(options.data)[: options.rows + 1])
    model, judge = (ChatOpenAI(model=name, base_url=url, api_key=KEY) for name in ("main", "judge"))
    guard = UncertaintyGuard(
        model,
        judge=judge,
        context=lambda messages: messages[0].text,
        adaptive="waves" if options.waves else None,
        stream_draft="checked",
    )
    # It opens the connections.
    await guard.ainvoke(first)
    ratios, usage = defaultdict(list), UsageMetadataCallbackHandler()
    for asked in prompts:
        bare = await seconds(model.ainvoke(asked))
        ratios["invoke"].append(await seconds(guard.ainvoke(asked, {"callbacks": [usage]})) / bare)
        if not options.streams:
            continue
        plain, released = [await arrivals(one.astream(asked)) for one in (model, guard)]
        ratios["stream, to its end"].append(released[-1][0] / plain[-1][0])
        if len(released) > 1:
            at, opening = released[0]
            sizes = accumulate(len(chunk.text) for _, chunk in plain)
            ends = (
                then
                for (then, _), size in zip(plain, sizes, strict=True)
                if size >= len(opening.text)
            )
            ratios["stream, to its first sentence"].append(at / next(ends))
    lines = (
        [name, len(some), f"{median(some):.2f}x", f"{quantiles(some)[2]:.2f}x"]
        for name, some in ratios.items()
        if len(some) > 1
    )
    table("Checked / bare", ("call", "replies", "median", "upper quartile"), lines)
    spent = usage.usage_metadata
    extra = price(spent["judge"]) / price(spent["main"]) if "judge" in spent else 0.0
    print(
        f"\nMoney / bare: {1 + extra:.2f}x with a judge of equal price, "
        f"and {1 + extra / 10:.2f}x with one of a tenth the price."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=24)
    parser.add_argument("--streams", action="store_true", help="time checked streams too")
    parser.add_argument("--waves", action="store_true", help="the local reader goes first")
    given = parser.parse_args()
    with in_a_process(paced_server.__file__, given.data) as address:
        asyncio.run(run(address, given))
