"""A server on loopback that writes recorded RAG replies at a model's pace, in its own process."""

from __future__ import annotations

import asyncio
import json
import re
import sys
import time
import uuid
from pathlib import Path

from aiohttp import web
from rag_rows import one_a_prompt

START, WORDS_A_SECOND = 0.4, 50


async def serve(folder: Path) -> None:
    rows = {row.evidence.question: row.evidence for row in one_a_prompt(folder)}

    async def complete(request: web.Request) -> web.StreamResponse:
        body, began = await request.json(), time.perf_counter()
        row = rows[body["messages"][-1]["content"]]
        own = row.samples if body.get("temperature") else [row.draft]
        answers = (own if body["model"] == "main" else row.peers["peer"])[: body.get("n", 1)]
        head = {"id": uuid.uuid4().hex, "created": 1, "model": body["model"]}
        if not body.get("stream"):
            await asyncio.sleep(START + max(len(a.text.split()) for a in answers) / WORDS_A_SECOND)
            choices = [
                {
                    "index": n,
                    "message": {"role": "assistant", "content": a.text},
                    "finish_reason": "stop",
                }
                for n, a in enumerate(answers)
            ]
            return web.json_response({**head, "choices": choices})
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for number, word in enumerate([*re.findall(r"\s*\S+", answers[0].text), ""]):
            await asyncio.sleep(began + START + number / WORDS_A_SECOND - time.perf_counter())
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
