"""An OpenAI- and Anthropic-style server on loopback, scripted by model name."""

import asyncio
import itertools
import json
import re
import threading
import time
from dataclasses import dataclass, field, replace

from aiohttp import web
from langchain_openai import ChatOpenAI
from openai import DefaultAsyncHttpxClient

KEY = "sk-test-0123456789abcdef"
USAGE = {"prompt_tokens": 5, "completion_tokens": 3, "total_tokens": 8}


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    """Each is (name, arguments). Arguments given as a string are sent as they are."""
    logprobs: object = None
    """A number for every token, or the whole `logprobs` object. Sent only when asked for."""
    finish: str | None = None
    refusal: str | None = None
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    id: str | None = None
    drips: bool = False
    """The headers come, and then a space now and then, for ever."""
    blocks: list = field(default_factory=list)
    """Anthropic's blocks, before the text."""
    extra: dict = field(default_factory=dict)
    """More keys for the response or its error, or other values for them."""
    events: list = field(default_factory=list)
    """A provider's own stream of events, sent as it is. At a `threading.Event`, it waits."""


def call(name, /, **args):
    return Reply(calls=[(name, args)])


def error(status, message="failed", **headers):
    return Reply(
        message, status=status, headers={k.replace("_", "-"): v for k, v in headers.items()}
    )


def as_reply(entry, body=None):
    entry = entry(body) if callable(entry) else entry
    return Reply(entry) if isinstance(entry, str) else entry


def in_turn(*entries):
    turns = itertools.cycle(entries)
    return lambda body: as_reply(next(turns), body)


class Server:
    def __init__(self, port=0):
        self._loop = asyncio.new_event_loop()
        self._ids = itertools.count()
        self.reset()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.url = asyncio.run_coroutine_threadsafe(self._start(port), self._loop).result()

    def reset(self):
        self.scripts, self.requests, self.abandoned = {}, [], []
        self._open, self.honouring_n = set(), set()
        self.most_open = 0

    def close(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    def model(self, draft, *samples, name="main", **settings):
        """A ChatOpenAI at temperature 0. Any other temperature marks a request as a sample."""
        drawn = in_turn(*samples or [draft])
        self.scripts[name] = lambda b: as_reply(draft, b) if b.get("temperature") == 0 else drawn(b)
        # ChatOpenAI's shared pool would hand over connections of an earlier test's event loop.
        client = DefaultAsyncHttpxClient(verify=False)
        settings = {"temperature": 0, "max_retries": 0, "http_async_client": client, **settings}
        return ChatOpenAI(model=name, base_url=f"{self.url}/v1", api_key=KEY, **settings)

    def claude(self, *answers, name="claude-haiku-4-5", **settings):
        from langchain_anthropic import ChatAnthropic

        self.scripts[name] = in_turn(*answers)
        return ChatAnthropic(model=name, base_url=self.url, api_key=KEY, max_retries=0, **settings)

    def gemini(self, *answers, name="gemini-2.5-pro", **settings):
        from langchain_google_genai import ChatGoogleGenerativeAI

        self.scripts[name] = in_turn(*answers)
        return ChatGoogleGenerativeAI(model=name, base_url=self.url, api_key=KEY, **settings)

    def peer(self, *answers, name=None, provider="openai"):
        name = name or f"peer{len(self.scripts)}"
        self.scripts[name] = in_turn(*answers)
        base = self.url if provider == "anthropic" else f"{self.url}/v1"
        return {"model": f"{provider}/{name}", "api_base": base, "api_key": KEY}

    def asked(self, name="main"):
        return [body for body in self.requests if body["model"] == name]

    def wait_until(self, condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline, "the server never saw it happen"
            time.sleep(0.01)

    async def _start(self, port):
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/chat/completions", self._handle)
        app.router.add_post("/v1/messages", self._handle)
        app.router.add_post("/v1beta/models/{model}:generateContent", self._handle)
        app.router.add_post("/v1beta/models/{model}:streamGenerateContent", self._handle)
        app.router.add_post("/v1/responses", self._handle)
        app.router.add_post("/v1beta/interactions", self._handle)
        app.router.add_post("/openai/deployments/{model}/chat/completions", self._handle)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port, backlog=2048).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _handle(self, request):
        body = {**await request.json(), "headers": dict(request.headers), "at": time.monotonic()}
        body = {**request.match_info, "query": dict(request.query), **body}
        self.requests.append(body)
        reply = self.scripts[body["model"]](body)
        # Held locally, so that a straggler from one test does not count in the next.
        open_now, abandoned = self._open, self.abandoned
        open_now.add(id(body))
        self.most_open = max(self.most_open, len(open_now))
        try:
            await asyncio.sleep(reply.delay)
            if reply.drips:
                await _drip(request)
        except (asyncio.CancelledError, ConnectionResetError):
            abandoned.append(body)
            raise
        finally:
            open_now.discard(id(body))
        if reply.status != 200:
            failure = {"error": {"message": reply.text, "type": "error", **reply.extra}}
            return web.json_response(failure, status=reply.status, headers=reply.headers)
        if reply.events:
            return await _send_events(request, reply.events)
        reply = replace(reply, id=reply.id or f"chatcmpl-{next(self._ids)}")
        if request.path == "/v1/messages":
            return web.json_response(_anthropic(reply, body))
        if request.path.endswith("/interactions"):
            return web.json_response(_interaction(reply, body))
        if request.path.startswith("/v1beta"):
            return web.json_response(_gemini(reply, body))
        more = body.get("n", 1) - 1 if body["model"] in self.honouring_n else 0
        replies = [reply, *(self.scripts[body["model"]](body) for _ in range(more))]
        if body.get("stream"):
            lines = [*map(json.dumps, _chunks(replies, body)), "[DONE]"]
            text = "".join(f"data: {line}\n\n" for line in lines)
            return web.Response(text=text, content_type="text/event-stream")
        choices = [{"message": _message(one), **_ending(one, body)} for one in replies]
        return web.json_response(_envelope(reply, body, "chat.completion", choices, USAGE))


async def _send_events(request, events):
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for event in events:
        if isinstance(event, threading.Event):
            await asyncio.to_thread(event.wait, 20)
        else:
            name = f"event: {event['type']}\n" if "type" in event else ""
            await response.write(f"{name}data: {json.dumps(event)}\n\n".encode())
    return response


async def _drip(request):
    response = web.StreamResponse(headers={"content-type": "application/json"})
    await response.prepare(request)
    while True:
        await response.write(b" ")
        await asyncio.sleep(0.05)


def _gemini(reply, body):
    content = {"role": "model", "parts": [{"text": reply.text}]}
    candidate = {"content": content, "finishReason": reply.finish or "STOP"}
    return {"candidates": [candidate], "modelVersion": body["model"]}


def _interaction(reply, body):
    steps = [
        {"type": "function_call", "id": "c1", "name": n, "arguments": a} for n, a in reply.calls
    ]
    steps = steps or [{"type": "model_output", "content": [{"type": "text", "text": reply.text}]}]
    status = reply.finish or ("requires_action" if reply.calls else "completed")
    return {"id": reply.id, "model": body["model"], "status": status, "steps": steps}


def _envelope(reply, body, kind, choices, usage=None):
    choices = [{"index": index, **choice} for index, choice in enumerate(choices)]
    head = {"id": reply.id, "object": kind, "created": 1, "model": body["model"]}
    return {**head, "choices": choices, "usage": usage, **reply.extra}


def _message(reply):
    calls = [
        {
            "index": index,
            "id": f"call_{reply.id}_{index}",
            "type": "function",
            "function": {
                "name": name,
                "arguments": args if isinstance(args, str) else json.dumps(args),
            },
        }
        for index, (name, args) in enumerate(reply.calls)
    ]
    content = None if (calls or reply.refusal) and not reply.text else reply.text
    message = {"role": "assistant", "content": content, "refusal": reply.refusal}
    return {**message, "tool_calls": calls} if calls else message


def _ending(reply, body):
    logprobs = reply.logprobs if body.get("logprobs") else None
    if isinstance(logprobs, int | float):
        tops = [{"token": "x", "logprob": logprobs}] * body.get("top_logprobs", 0)
        entries = [{"token": t, "logprob": logprobs, "top_logprobs": tops} for t in _words(reply)]
        logprobs = {"content": entries}
    finish = reply.finish or ("tool_calls" if reply.calls else "stop")
    return {"finish_reason": None if finish == "none" else finish, "logprobs": logprobs}


def _words(reply):
    return re.findall(r"\s*\S+", reply.text)


def _chunks(replies, body):
    for index, reply in enumerate(replies):
        deltas = [{"role": "assistant", "content": ""}, *({"content": w} for w in _words(reply))]
        deltas += [{"tool_calls": [one]} for one in _message(reply).get("tool_calls", ())]
        for choice in [*({"delta": d} for d in deltas), {"delta": {}, **_ending(reply, body)}]:
            yield _envelope(replies[0], body, "chat.completion.chunk", [{**choice, "index": index}])
    yield _envelope(replies[0], body, "chat.completion.chunk", [], USAGE)


def _anthropic(reply, body):
    blocks = [*reply.blocks, *([{"type": "text", "text": reply.text}] if reply.text else [])]
    blocks += [{"type": "tool_use", "id": "toolu_1", "name": n, "input": a} for n, a in reply.calls]
    return {
        "id": reply.id,
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": blocks,
        "stop_reason": reply.finish or ("tool_use" if reply.calls else "end_turn"),
        "usage": {"input_tokens": 5, "output_tokens": 3},
    }
