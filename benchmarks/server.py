"""An OpenAI-style server on loopback, in a process of its own, for the benchmarks."""

from __future__ import annotations

import argparse
import asyncio
import random
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from aiohttp import web
from answers import answer, ruling

KEY = "sk-benchmark"
_FAULTS = ("stall", "drip", "break off", 429, 500)
_GARBLED = "I have read the claims, and {1: they} seem fine to me."


def serving(
    delay: float, words: int = 0, failing: float = 0, wrong: float = 0.1
) -> AbstractContextManager[str]:
    """A `failing` share of extra answers and rulings meet one of the faults."""
    return in_a_process(__file__, delay, words, failing, wrong)


@contextmanager
def in_a_process(script: str, *arguments: object) -> Iterator[str]:
    """Runs a server that prints its port, and gives the base URL."""
    command = [sys.executable, script, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}/v1"
        finally:
            process.terminate()


def peers(url: str, count: int = 3) -> list[dict[str, str]]:
    return [{"model": f"openai/peer{n}", "api_base": url, "api_key": KEY} for n in range(count)]


async def _drip(request: web.Request) -> None:
    response = web.StreamResponse(headers={"content-type": "application/json"})
    await response.prepare(request)
    try:
        while True:
            await response.write(b" ")
            await asyncio.sleep(0.2)
    except ConnectionResetError:
        raise asyncio.CancelledError from None


async def serve(delay: float, words: int, failing: float, wrong: float) -> None:
    dice = random.Random()

    async def complete(request: web.Request) -> web.Response:
        body = await request.json()
        await asyncio.sleep(delay)
        asked = body["messages"][-1]["content"]
        is_ruling = '"rule_on"' in asked
        may_fail = is_ruling or body.get("temperature")
        faults = (*_FAULTS, "garble") if is_ruling else _FAULTS
        fault = may_fail and dice.random() < failing and dice.choice(faults)
        if fault == "stall":
            await asyncio.sleep(3600)
        if fault == "drip":
            await _drip(request)
        if fault in (429, 500):
            error = {"error": {"message": "try again"}}
            return web.json_response(error, status=fault, headers={"retry-after-ms": "50"})
        text = ruling(asked) if is_ruling else answer(asked, dice, words, wrong)
        if fault == "garble":
            text, fault = _GARBLED, None
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": text[: len(text) // 2] if fault else text},
            "finish_reason": "error" if fault else "stop",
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
