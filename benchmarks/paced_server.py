"""A server on loopback that writes recorded replies, and rulings on them, at a model's pace."""

from __future__ import annotations

import asyncio
import json
import os
import re
import sys
import time
import uuid
from pathlib import Path

from aiohttp import web
from answers import claims_in
from rag_rows import context_of, one_a_prompt

START, TOKENS_A_SECOND = 0.4, 65


def ruling(request: str) -> str:
    """It is as long as a real one that cites a source for every claim."""
    return "\n".join(f"{number} supported 3 S1" for number in claims_in(request)[1])


async def serve(folder: Path) -> None:
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    from litellm import token_counter

    replies = {(context_of(row), row["question"]): row["answer"] for row in one_a_prompt(folder)}

    async def complete(request: web.Request) -> web.StreamResponse:
        body, began = await request.json(), time.perf_counter()
        said = tuple(message["content"] for message in body["messages"])
        text = replies[said] if body["model"] == "main" else ruling(said[-1])
        read, written = token_counter(messages=body["messages"]), token_counter(text=text)
        head = {"id": uuid.uuid4().hex, "created": 1, "model": body["model"]}
        if not body.get("stream"):
            await asyncio.sleep(began + START + written / TOKENS_A_SECOND - time.perf_counter())
            message = {"role": "assistant", "content": text}
            choice = {"index": 0, "message": message, "finish_reason": "stop"}
            usage = {"prompt_tokens": read, "completion_tokens": written}
            return web.json_response({**head, "choices": [choice], "usage": usage})
        words = re.findall(r"\s*\S+", text)
        a_word = written / TOKENS_A_SECOND / len(words)
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for number, word in enumerate([*words, ""]):
            await asyncio.sleep(began + START + number * a_word - time.perf_counter())
            delta = {"role": "assistant", "content": word}
            choice = {"index": 0, "delta": delta, "finish_reason": None if word else "stop"}
            await response.write(f"data: {json.dumps({**head, 'choices': [choice]})}\n\n".encode())
        return response

    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    await (runner := web.AppRunner(app, access_log=None, handler_cancellation=True)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve(Path(sys.argv[1])))
