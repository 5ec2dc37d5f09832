"""Calls litellm, quietly, on one event loop of its own.

litellm ties its connections to the loop that opened them. With a loop of its own they survive
`asyncio.run`, serve sync callers too, and a request can be cancelled from any thread.
"""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import os
import threading
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache, partial
from typing import Any

_THREAD_NAME = "uncertainty-guard-litellm"
_LONGEST_CLOSE_SECONDS = 30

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
        service = _service()
        # An empty context, so that the caller's run is not kept alive by pooled connections.
        send = partial(asyncio.run_coroutine_threadsafe, _complete(params), service.loop)
        service.requests.add(request := contextvars.Context().run(send))
    return request


def close_litellm() -> None:
    with _starting:
        service = _service() if _service.cache_info().currsize else None
        _service.cache_clear()
    if service:
        service.close()


async def _complete(params: Mapping[str, Any]) -> Any:
    litellm = load_litellm()
    if not (litellm.callbacks or litellm.success_callback or litellm.failure_callback):
        # Its one logging worker would jump between our loop and the application's, and warn.
        from litellm._internal_context import is_internal_call

        is_internal_call.set(True)
    prepared: list[Future[Any]] = []
    _prepared.set(prepared)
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


class _Service:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.loop.set_default_executor(_Preparer(thread_name_prefix=_THREAD_NAME))
        self.requests: weakref.WeakSet[Future[Any]] = weakref.WeakSet()
        self._thread = threading.Thread(
            target=self.loop.run_forever, name=_THREAD_NAME, daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        wait(list(self.requests), _LONGEST_CLOSE_SECONDS)
        asyncio.run_coroutine_threadsafe(self._wind_down(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    async def _wind_down(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        # litellm's own clean-up would close the application's clients too.
        clients = load_litellm().in_memory_llm_clients_cache
        ours = clients.update_cache_key_with_event_loop("")
        for key in [key for key in list(clients.cache_dict) if key.endswith(ours)]:
            if close := getattr(clients.cache_dict.pop(key), "close", None):
                closing = close()
                await (closing if inspect.isawaitable(closing) else asyncio.sleep(0))
        await self.loop.shutdown_default_executor()


@cache
def _service() -> _Service:
    return _Service()


if hasattr(os, "register_at_fork"):
    # The loop's thread does not survive a fork.
    os.register_at_fork(after_in_child=_service.cache_clear)
