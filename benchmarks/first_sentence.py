"""When the first checked sentence arrives, against the time at which a bare stream finishes it.

    python benchmarks/first_sentence.py --data FOLDER [--rows 30] [--device onnx]

A loopback server starts after 0.4 s and writes 50 words a second. It streams a recorded reply from
`rag_recent`, and sends a peer's recorded answer when that would be finished. Each row is new to
the guard. The guard has a context, one peer and the default two samples.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import re
import time
import uuid
from collections.abc import AsyncIterator
from pathlib import Path
from statistics import median, quantiles

from aiohttp import web
from claim_rows import read_labelled
from langchain_core.messages import AIMessageChunk
from langchain_openai import ChatOpenAI

from uncertainty_guard import UncertaintyGuard
from uncertainty_guard.core.evidence import Evidence

START, WORDS_A_SECOND = 0.4, 50


class PacedServer:
    row: Evidence

    async def complete(self, request: web.Request) -> web.StreamResponse:
        body, began = await request.json(), time.perf_counter()
        answer = (
            self.row.draft if body["model"] == "main" else next(iter(self.row.peers.values()))[0]
        )
        words = re.findall(r"\s*\S+", answer.text)
        head = {"id": uuid.uuid4().hex, "created": 1, "model": body["model"]}
        if not body.get("stream"):
            await asyncio.sleep(START + len(words) / WORDS_A_SECOND)
            message = {"role": "assistant", "content": answer.text}
            return web.json_response(
                {**head, "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
            )
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for number, word in enumerate([*words, ""]):
            await asyncio.sleep(began + START + number / WORDS_A_SECOND - time.perf_counter())
            delta = {"role": "assistant", "content": word}
            choice = {"index": 0, "delta": delta, "finish_reason": None if word else "stop"}
            await response.write(f"data: {json.dumps({**head, 'choices': [choice]})}\n\n".encode())
        return response


async def arrivals(chunks: AsyncIterator[AIMessageChunk]) -> list[tuple[float, AIMessageChunk]]:
    began = time.perf_counter()
    return [(time.perf_counter() - began, chunk) async for chunk in chunks]


async def run(options: argparse.Namespace) -> None:
    server, app = PacedServer(), web.Application()
    app.router.add_post("/v1/chat/completions", server.complete)
    await (runner := web.AppRunner(app, access_log=None)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    model, peer = (ChatOpenAI(model=name, base_url=url, api_key="-") for name in ("main", "peer"))
    guard = UncertaintyGuard(
        model,
        peers=[peer],
        context=lambda _: server.row.context,
        stream_draft="checked",
        device=options.device,
    )
    guard.warmup()
    rows = read_labelled(options.data, "rag_recent")
    ratios, waited = [], 0
    for number, row in enumerate(rows[:: len(rows) // (options.rows + 1)][: options.rows + 1]):
        server.row, written = row.evidence, 0
        bare = await arrivals(model.astream(row.evidence.question))
        seconds, first = (await arrivals(guard.astream(row.evidence.question)))[0]
        if number == 0:
            # It opens the connections.
            continue
        if first.response_metadata:
            waited += 1
            continue
        finished = next(
            at for at, chunk in bare if (written := written + len(chunk.text)) >= len(first.text)
        )
        ratios.append(seconds / finished)
    await runner.cleanup()
    print(
        f"{waited} of {options.rows} replies came whole, as they had one sentence or a doubtful "
        f"first."
    )
    print(
        f"For the rest, the median ratio is {median(ratios):.2f}, and the upper quartile "
        f"{quantiles(ratios)[2]:.2f}."
    )
    print(f"{sum(ratio <= 1.3 for ratio in ratios)} of {len(ratios)} are within 1.3x.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=30)
    parser.add_argument("--device")
    asyncio.run(run(parser.parse_args()))
