"""A RAG chat page that streams checked sentences, and shows the source of each claim."""

from __future__ import annotations

import argparse
import json
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from aiohttp import web
from sklearn.feature_extraction.text import TfidfVectorizer

from uncertainty_guard import LocalChatModel, Trim, UncertaintyGuard, Verdict

HERE = Path(__file__).parent
PASSAGES_READ = 2


class Chat:
    def __init__(self, model: Any, passages: list[str]) -> None:
        self._passages = passages
        self._words = TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 5))
        self._index = self._words.fit_transform(passages)
        self._guard = UncertaintyGuard(
            model,
            context=True,
            samples=0,
            stream_draft="checked",
            on_uncertain=Trim(),
            explain=True,
        )
        self._guard.warmup()

    async def answer(self, question: str) -> AsyncIterator[dict[str, Any]]:
        likeness = (self._index @ self._words.transform([question]).T).toarray().ravel()
        found = "\n\n".join(self._passages[n] for n in (-likeness).argsort()[:PASSAGES_READ])
        prompt = [
            ("system", f"Answer briefly, and only from these passages.\n\n{found}"),
            ("user", question),
        ]
        async for chunk in self._guard.astream(prompt):
            if chunk.text:
                yield {"text": chunk.text}
            if chunk.response_metadata:
                verdict = Verdict.of(chunk)
                claims = [one for one in verdict.claims if one["status"] != "no_claim"]
                yield {"claims": [{**one, "doubtful": verdict.doubts(one)} for one in claims]}


def application(chat: Chat) -> web.Application:
    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(HERE / "page.html")

    async def ask(request: web.Request) -> web.StreamResponse:
        # Another site's form cannot send this type, and so cannot spend the user's key.
        if request.content_type != "application/json" or request.url.host not in (
            "127.0.0.1",
            "localhost",
        ):
            raise web.HTTPBadRequest(text="Send the question from the page, as a JSON string.")
        question = str(await request.json())
        response = web.StreamResponse(headers={"content-type": "application/x-ndjson"})
        await response.prepare(request)
        try:
            async for event in chat.answer(question):
                await response.write(f"{json.dumps(event)}\n".encode())
        except Exception as error:
            # Only its kind, since a provider's message may hold a key.
            await response.write(f"{json.dumps({'error': type(error).__name__})}\n".encode())
        return response

    app = web.Application()
    app.add_routes([web.get("/", page), web.post("/ask", ask)])
    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a litellm name (default: a small local model)")
    parser.add_argument("--passages", type=Path, default=HERE / "handbook.md")
    parser.add_argument("--port", type=int, default=8080)
    options = parser.parse_args()
    texts = options.passages.read_text(encoding="utf-8-sig").split("\n\n")
    chat = Chat(options.model or LocalChatModel(), [text for text in texts if text.strip()])
    web.run_app(application(chat), host="127.0.0.1", port=options.port)
