"""Calls litellm, quietly, on one event loop of its own.

litellm ties its connections to the loop that opened them. With a loop of its own they survive
`asyncio.run`, serve sync callers too, and a request can be cancelled from any thread.
"""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from typing import Any

from uncertainty_guard.core.forking import after_fork

_THREAD_NAME = "uncertainty-guard-litellm"
_LONGEST_CLOSE_SECONDS = 30

# litellm has no public way to do these three things. pyproject.toml caps its version for them, and
# tests/test_private_names.py fails if one of them moves.
HIDDEN_PARAMS = "_hidden_params"
INTERNAL_CONTEXT = "litellm._internal_context"
CLIENT_CACHE = "in_memory_llm_clients_cache"

_prepared: contextvars.ContextVar[list[Future[Any]]] = contextvars.ContextVar("prepared")


class _State:
    def __init__(self) -> None:
        self.was_quiet = False
        self._clear()
        # The loop's thread does not survive a fork.
        after_fork(self, _State._clear)

    def _clear(self) -> None:
        self.lock = threading.Lock()
        self.service: _Service | None = None
        self.quiet_callers = 0


_state = _State()


@cache
def load_litellm() -> Any:
    import litellm
    import openai.resources  # noqa: F401 - else the first request pays for it, on its deadline

    return litellm


@contextmanager
def quiet_litellm() -> Iterator[Any]:
    """litellm prints a banner with each error. Its switch is put back after our last request."""
    litellm = load_litellm()
    with _state.lock:
        if not _state.quiet_callers:
            _state.was_quiet, litellm.suppress_debug_info = litellm.suppress_debug_info, True
        _state.quiet_callers += 1
    try:
        yield litellm
    finally:
        with _state.lock:
            _state.quiet_callers = max(0, _state.quiet_callers - 1)
            if not _state.quiet_callers:
                litellm.suppress_debug_info = _state.was_quiet


def start_completion(params: Mapping[str, Any]) -> Future[Any]:
    with _state.lock:
        service = _state.service = _state.service or _Service()
        # An empty context, so that the caller's run is not kept alive by pooled connections.
        send = partial(asyncio.run_coroutine_threadsafe, _complete(params), service.loop)
        service.requests.add(request := contextvars.Context().run(send))
    return request


def close_litellm() -> None:
    """Waits for the open requests, then stops the loop unless another guard is using it."""
    with _state.lock:
        service = _state.service
        open_now = list(service.requests) if service else []
    wait(open_now, _LONGEST_CLOSE_SECONDS)
    with _state.lock:
        is_idle = service and all(request.done() for request in list(service.requests))
        if not service or not is_idle or service is not _state.service:
            return
        _state.service = None
    service.close()


async def _complete(params: Mapping[str, Any]) -> Any:
    litellm = load_litellm()
    if not (litellm.callbacks or litellm.success_callback or litellm.failure_callback):
        # Its one logging worker would jump between our loop and the application's, and warn.
        import_module(INTERNAL_CONTEXT).is_internal_call.set(True)
    prepared: list[Future[Any]] = []
    _prepared.set(prepared)
    try:
        with quiet_litellm():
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
        clients = getattr(load_litellm(), CLIENT_CACHE)
        ours = clients.update_cache_key_with_event_loop("")
        for key in [key for key in list(clients.cache_dict) if key.endswith(ours)]:
            if close := getattr(clients.cache_dict.pop(key), "close", None):
                closing = close()
                await (closing if inspect.isawaitable(closing) else asyncio.sleep(0))
        await self.loop.shutdown_default_executor()
