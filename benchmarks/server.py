"""An OpenAI-style server on loopback, in a process of its own, for the benchmarks."""

from __future__ import annotations

import argparse
import asyncio
import random
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web
from answers import answer

KEY = "sk-benchmark"


@contextmanager
def serving(delay: float, words: int = 0, failing: float = 0, wrong: float = 0.1) -> Iterator[str]:
    """Gives the base URL. A `failing` share of extra answers fail, stall or are rate-limited."""
    command = [sys.executable, __file__, *map(str, (delay, words, failing, wrong))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}/v1"
        finally:
            process.terminate()


def peers(url: str, count: int = 3) -> list[dict[str, str]]:
    return [{"model": f"openai/peer{n}", "api_base": url, "api_key": KEY} for n in range(count)]


async def serve(delay: float, words: int, failing: float, wrong: float) -> None:
    dice = random.Random()

    async def complete(request: web.Request) -> web.Response:
        body = await request.json()
        await asyncio.sleep(delay)
        if body.get("temperature") and dice.random() < failing:
            if not (status := dice.choice([0, 429, 500])):
                await asyncio.sleep(3600)
            error = {"error": {"message": "try again"}}
            return web.json_response(error, status=status, headers={"retry-after-ms": "50"})
        text = answer(body["messages"][-1]["content"], dice, words, wrong)
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": text},
            "finish_reason": "stop",
        }
        usage = {"prompt_tokens": 12, "completion_tokens": 16, "total_tokens": 28}
        head = {
            "id": uuid.uuid4().hex,
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
        }
        return web.json_response({**head, "choices": [choice], "usage": usage})

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    runner = web.AppRunner(app, handler_cancellation=True, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, kind in (("delay", float), ("words", int), ("failing", float), ("wrong", float)):
        parser.add_argument(name, type=kind)
    asyncio.run(serve(**vars(parser.parse_args())))
