"""An embeddings server on loopback, whose reply a test can replace."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from uncertainty_guard import UncertaintyGuard, Verdict
from uncertainty_guard.testing import ScriptedChatModel

KEY = "plain-words-that-open-it"
# Not of unit length, as some servers' are not.
VECTORS = {"Lima": [2, 0, 0], "lima": [2, 0, 0], "It is Lima": [4, 3, 0], "Cusco": [0, 5, 0]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        encoder = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        encoder.requests.append({**body, "authorization": self.headers["Authorization"]})
        data = [
            {"object": "embedding", "index": index, "embedding": encoder.vector(text)}
            for index, text in enumerate(body["input"])
        ]
        reply = encoder.change({"object": "list", "model": body["model"], "data": data})
        self.send_response(encoder.status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        while encoder.dribbles and not encoder.released.wait(0.02):
            self.wfile.write(b" ")
        self.wfile.write((reply if isinstance(reply, str) else json.dumps(reply)).encode())

    def log_message(self, *arguments):
        pass


class Encoder(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.key = f"http://127.0.0.1:{self.server_port}/v1", KEY
        self.params = {"model": "openai/mini", "api_base": self.url, "api_key": KEY}
        self.requests, self.status, self.dribbles = [], 200, False
        self.released = threading.Event()
        self.vector = lambda text: VECTORS.get(text, [0, 0, 1])
        self.change = lambda reply: reply
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.released.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that gave up is no fault of the server's."""


@pytest.fixture
def encoder():
    server = Encoder()
    yield server
    server.stop()


@pytest.fixture
def check():
    def run(similarity, draft="Lima", other="It is Lima", config=None):
        model, peer = ScriptedChatModel(draft), ScriptedChatModel(other)
        guard = UncertaintyGuard(model, peers=[peer], similarity=similarity)
        return Verdict.of(guard.invoke("What is the capital of Peru?", config))

    return run
