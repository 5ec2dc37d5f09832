"""A RAG chat page that streams checked sentences, and quotes the source of each claim."""

from __future__ import annotations

import argparse
import json
import re
import socket
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Annotated, Any

from aiohttp import web
from conversation import Chat
from pydantic import BaseModel, StringConstraints, ValidationError

from uncertainty_guard import LocalChatModel, SettingsError
from uncertainty_guard.core.secrets import describe_error

HERE = Path(__file__).parent


class Asking(BaseModel):
    """The page keeps the conversation, so that no two tabs share one."""

    question: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)
    ]
    earlier: list[tuple[str, str]] = []


def application(chat: Chat) -> web.Application:
    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(HERE / "page.html")

    async def events(asking: Asking) -> AsyncGenerator[dict[str, Any], None]:
        try:
            async with aclosing(chat.answer(asking.question, asking.earlier)) as answer:
                async for event in answer:
                    yield event
        except Exception as error:
            # Not its own message, which may hold a key.
            yield {"error": describe_error(error)}

    async def ask(request: web.Request) -> web.StreamResponse:
        # Another site's form cannot send this type, and so cannot spend the user's key.
        is_local = request.url.host in ("127.0.0.1", "localhost")
        if request.content_type != "application/json" or not is_local:
            raise web.HTTPBadRequest(text="Ask from the page, at 127.0.0.1 or localhost.")
        try:
            asking = Asking.model_validate_json(await request.read())
        except ValidationError as error:
            first = error.errors()[0]
            part = first["loc"][0] if first["loc"] else "request"
            raise web.HTTPBadRequest(text=f"{part}: {first['msg']}.") from None
        response = web.StreamResponse(headers={"content-type": "application/x-ndjson"})
        # The page may be closed or reloaded in mid-reply.
        with suppress(ConnectionError):
            await response.prepare(request)
            async with aclosing(events(asking)) as stream:
                async for event in stream:
                    await response.write(f"{json.dumps(event)}\n".encode())
        return response

    app = web.Application()
    app.add_routes([web.get("/", page), web.post("/ask", ask)])
    return app


def passages_in(path: str | Path) -> list[str]:
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise argparse.ArgumentTypeError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise argparse.ArgumentTypeError(f"{path} is not UTF-8 text") from None
    if not re.search(r"\w\w", text):
        raise argparse.ArgumentTypeError(f"{path} holds no passage")
    return re.split(r"\n\s*\n", text.strip())


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a litellm name (default: a small local model)")
    parser.add_argument("--judge", help="a litellm name (default: --model, or the local reader)")
    parser.add_argument("--passages", type=passages_in, default=str(HERE / "handbook.md"))
    parser.add_argument("--port", type=int, default=8080)
    options = parser.parse_args(arguments)
    try:
        listener = socket.create_server(("127.0.0.1", options.port))
    except (OSError, OverflowError) as error:
        parser.error(f"cannot listen on port {options.port}: {error}")
    judge = options.judge or options.model
    print(f"Writer: {options.model or 'a small local model'}.", flush=True)
    print(f"Checked by: {judge or 'the local reader'}.", flush=True)
    print("Loading the models. The first start downloads them, which takes minutes.", flush=True)
    with listener:
        try:
            chat = Chat(options.model or LocalChatModel(), options.passages, judge)
            chat.guard.warmup(english_only=True)
        except SettingsError as error:
            parser.error(str(error))
        print(f"Open http://127.0.0.1:{listener.getsockname()[1]} (Ctrl+C stops it).", flush=True)
        # A reply that nobody waits for is cancelled, with its requests.
        web.run_app(application(chat), sock=listener, print=None, handler_cancellation=True)


if __name__ == "__main__":
    main()
