"""The guardrail's overhead in a real two-worker proxy, and a load of clients with failing peers.

    .venv-integrations/bin/python benchmarks/proxy.py

It exits with 1 if the load mixes or loses anything.
"""

from __future__ import annotations

import asyncio
import itertools
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

from answers import place_for, question
from log_audit import audit
from openai import AsyncOpenAI
from proxy_process import MASTER_KEY, proxy
from server import KEY, serving

DELAY = 0.3
ROUNDS = 40
CLIENTS, REQUESTS_EACH = 32, 20
_numbers = itertools.count()


def models(names: list[str], url: str) -> dict[str, dict[str, str]]:
    return {name: {"model": f"openai/{name}", "api_base": url, "api_key": KEY} for name in names}


async def ask(client: AsyncOpenAI, model: str) -> tuple[int, Any, float]:
    number, started = next(_numbers), time.perf_counter()
    messages = [{"role": "user", "content": question(number)}]
    response = await client.chat.completions.create(model=model, messages=messages)
    return number, response, time.perf_counter() - started


async def overhead(client: AsyncOpenAI) -> None:
    taken = [[await ask(client, name) for name in ("bare", "main")] for _ in range(ROUNDS + 5)][5:]
    assert all(guarded.uncertainty["status"] == "scored" for _, (_, guarded, _) in taken)
    bare, guarded = (median(seconds for *_, seconds in one) for one in zip(*taken, strict=True))
    print(f"one check / one unguarded request through the proxy: {guarded / bare:.2f}x")
    print(f"one check / the server's {DELAY * 1000:.0f} ms: {guarded / DELAY:.2f}x")


async def load(client: AsyncOpenAI, log: Path) -> bool:
    async def one_client() -> list[tuple[int, Any, float]]:
        return [await ask(client, "main") for _ in range(REQUESTS_EACH)]

    started = time.perf_counter()
    done = list(itertools.chain(*await asyncio.gather(*(one_client() for _ in range(CLIENTS)))))
    rate = len(done) / (time.perf_counter() - started)
    statuses, faults = audit(log, {n: response.uncertainty["id"] for n, response, _ in done})
    faults["replies with another caller's answer"] = sum(
        place_for(question(number)) not in response.choices[0].message.content
        for number, response, _ in done
        if response.uncertainty["action"] == "accept"
    )
    print(f"{len(done)} requests from {CLIENTS} clients, {rate:.0f} a second: {dict(statuses)}")
    verdicts = (response.uncertainty for _, response, _ in done)
    causes = Counter(one["reasons"][0]["code"] for one in verdicts if one["status"] == "unscored")
    print(f"why checks were unscored: {dict(causes)}")
    print(*(f"{name}: {count}" for name, count in faults.items()), sep="\n")
    return any(faults.values())


def main() -> None:
    peers = ["peer0", "peer1", "peer2"]
    with tempfile.TemporaryDirectory() as name, serving(DELAY, wrong=0) as steady:
        folder, own = Path(name), models(["main", "bare"], steady)
        with proxy(folder, own | models(peers, steady), {"peers": peers, "exempt": "bare"}) as url:
            asyncio.run(overhead(AsyncOpenAI(base_url=url, api_key=MASTER_KEY, max_retries=0)))
        log = folder / "checks.jsonl"
        settings = {"peers": peers, "timeout": 3, "log": str(log)}
        with (
            serving(DELAY, failing=0.3, wrong=0) as shaky,
            proxy(folder, own | models(peers, shaky), settings) as url,
        ):
            client = AsyncOpenAI(base_url=url, api_key=MASTER_KEY, max_retries=0)
            raise SystemExit(asyncio.run(load(client, log)))


if __name__ == "__main__":
    main()
