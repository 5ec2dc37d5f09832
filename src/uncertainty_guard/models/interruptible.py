"""Lets a sync HTTP request end when its check gives up on it.

A timeout starts again with each byte, so a server that drips would keep a thread for ever.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from uncertainty_guard.models.runtime import raise_if_cancelled


def interruptible(client: Any) -> Any:
    """A client that sends through `client`, and hangs up at the first byte after a cancel."""
    # The SDKs take a client of httpx or of its fork httpx2, and this one must be of the same kind.
    packages = (kind.__module__.partition(".")[0] for kind in type(client).__mro__)
    httpx: Any = sys.modules[next(name for name in packages if name in ("httpx", "httpx2"))]

    class Body(httpx.SyncByteStream):  # type: ignore[misc]
        def __init__(self, response: Any) -> None:
            self._response = response

        def __iter__(self) -> Iterator[bytes]:
            for part in self._response.iter_bytes():
                raise_if_cancelled()
                yield part

        def close(self) -> None:
            self._response.close()

    class Transport(httpx.BaseTransport):  # type: ignore[misc]
        def handle_request(self, request: Any) -> Any:
            response = client.send(request, stream=True)
            # The body has been decoded already.
            headers = [(k, v) for k, v in response.headers.multi_items() if k != "content-encoding"]
            return httpx.Response(response.status_code, headers=headers, stream=Body(response))

    shared = {name: getattr(client, name) for name in ("headers", "params", "cookies", "timeout")}
    return httpx.Client(transport=Transport(), trust_env=False, **shared)
