"""Calls litellm, quietly, on one event loop that lasts as long as the process.

litellm ties its connections to the loop that opened them. With a loop of its own they survive
`asyncio.run`, serve sync callers too, and a request can be cancelled from any thread.
"""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

_starting = threading.Lock()
_prepared: contextvars.ContextVar[list[Future[Any]]] = contextvars.ContextVar("prepared")


@cache
def load_litellm() -> Any:
    import litellm
    import openai.resources  # noqa: F401 - else the first request pays for it, on its deadline

    litellm.suppress_debug_info = True
    return litellm


def start_completion(params: Mapping[str, Any]) -> Future[Any]:
    with _starting:
        loop = _loop()
    # An empty context, so that the caller's run is not kept alive by pooled connections.
    return contextvars.Context().run(asyncio.run_coroutine_threadsafe, _complete(params), loop)


async def _complete(params: Mapping[str, Any]) -> Any:
    litellm = load_litellm()
    if not (litellm.callbacks or litellm.success_callback or litellm.failure_callback):
        # Its one logging worker would jump between our loop and the application's, and warn.
        from litellm._internal_context import is_internal_call

        is_internal_call.set(True)
    _prepared.set(prepared := [])
    try:
        return await litellm.acompletion(**params)
    finally:
        for future in prepared:
            future.add_done_callback(_close_if_coroutine)


class _Preparer(ThreadPoolExecutor):
    """litellm builds each request's coroutine in a thread. Cancelled then, it would warn."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future = super().submit(function, *args, **kwargs)
        _prepared.get([]).append(future)
        return future


def _close_if_coroutine(future: Future[Any]) -> None:
    if not (future.cancelled() or future.exception()) and inspect.iscoroutine(future.result()):
        future.result().close()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_Preparer(thread_name_prefix="uncertainty-guard-litellm"))
    threading.Thread(target=loop.run_forever, name="uncertainty-guard-litellm", daemon=True).start()
    return loop


if hasattr(os, "register_at_fork"):
    # The loop's thread does not survive a fork.
    os.register_at_fork(after_in_child=_loop.cache_clear)
