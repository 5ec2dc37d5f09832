"""Lets a check be written once, as coroutines, and run for sync and async callers alike.

Under `ASYNC` the coroutines run on the caller's event loop. Under `BLOCKING` every awaited
operation blocks instead of suspending, so `block_on` finishes them with no loop at all.
"""

from __future__ import annotations

import asyncio
import contextvars
import threading
from abc import ABC, abstractmethod
from collections.abc import (
    AsyncGenerator,
    Awaitable,
    Callable,
    Collection,
    Coroutine,
    Iterator,
)
from concurrent import futures
from contextlib import closing
from typing import Any, TypeAlias, TypeVar

from langchain_core.callbacks import adispatch_custom_event, dispatch_custom_event
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda

T = TypeVar("T")
Job: TypeAlias = "futures.Future[T] | asyncio.Future[T]"

_CANCEL_GRACE_SECONDS = 0.5
_LONG_TEXT = 10_000

_stop_signal: contextvars.ContextVar[futures.Future[None] | None] = contextvars.ContextVar(
    "uncertainty_guard_stop", default=None
)


class Runtime(ABC):
    @abstractmethod
    async def invoke(
        self, runnable: Runnable[Any, T], value: Any, config: RunnableConfig, **kwargs: Any
    ) -> T: ...

    @abstractmethod
    def stream(
        self, runnable: Runnable[Any, T], value: Any, config: RunnableConfig, **kwargs: Any
    ) -> AsyncGenerator[T, None]: ...

    @abstractmethod
    async def dispatch(self, name: str, data: Any, config: RunnableConfig) -> None:
        """Send a LangChain custom event."""

    @abstractmethod
    def native(self, function: Callable[..., Coroutine[Any, Any, T]]) -> Callable[..., Any]:
        """One of our coroutine functions, in the form that a framework expects of this caller."""

    @abstractmethod
    async def offload(self, function: Callable[..., T], *args: Any) -> T:
        """Run slow synchronous work without stalling an event loop."""

    @abstractmethod
    async def apart(self, function: Callable[..., T], *args: Any) -> T:
        """The same for work that may wait for long, and that stops once it is cancelled."""

    @abstractmethod
    async def adopt(self, awaitable: Awaitable[T]) -> T:
        """Finish a user's awaitable, which may need a real event loop."""

    @abstractmethod
    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> Job[T]: ...

    @abstractmethod
    async def result(self, job: Job[T]) -> T:
        """Wait for a job. If the waiter is cancelled, so is the job."""

    @abstractmethod
    async def wait_for_any(self, jobs: Collection[Any], seconds: float) -> None: ...

    @abstractmethod
    async def cancel(self, jobs: Collection[Any]) -> None: ...

    @abstractmethod
    async def sleep(self, seconds: float) -> None: ...

    async def offload_if_long(self, chars: int, function: Callable[..., T], *args: Any) -> T:
        """For work on a text, which if it is short costs less than a thread does."""
        return function(*args) if chars < _LONG_TEXT else await self.offload(function, *args)

    async def call(
        self, function: Callable[[Any], Any], value: Any, config: RunnableConfig, name: str
    ) -> Any:
        """Call a user's sync or async function as a child run, so that its own calls nest."""

        async def run(argument: Any) -> tuple[Any]:
            outcome = await self.offload(function, argument)
            return (await self.adopt(outcome) if isinstance(outcome, Awaitable) else outcome,)

        (outcome,) = await self.invoke(RunnableLambda(self.native(run), name=name), value, config)
        return outcome


class _Async(Runtime):
    async def invoke(
        self, runnable: Runnable[Any, T], value: Any, config: RunnableConfig, **kwargs: Any
    ) -> T:
        return await runnable.ainvoke(value, config, **kwargs)

    async def stream(
        self, runnable: Runnable[Any, T], value: Any, config: RunnableConfig, **kwargs: Any
    ) -> AsyncGenerator[T, None]:
        async for chunk in runnable.astream(value, config, **kwargs):
            yield chunk

    async def dispatch(self, name: str, data: Any, config: RunnableConfig) -> None:
        await adispatch_custom_event(name, data, config=config)

    def native(self, function: Callable[..., Coroutine[Any, Any, T]]) -> Callable[..., Any]:
        return function

    async def offload(self, function: Callable[..., T], *args: Any) -> T:
        return await asyncio.to_thread(function, *args)

    async def apart(self, function: Callable[..., T], *args: Any) -> T:
        # The loop's own pool has few threads, and the whole application needs them.
        return await self.result(_Thread(lambda: function(*args)))

    async def adopt(self, awaitable: Awaitable[T]) -> T:
        return await awaitable

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> Job[T]:
        return asyncio.create_task(coroutine)

    async def result(self, job: Job[T]) -> T:
        return await asyncio.wrap_future(job)

    async def wait_for_any(self, jobs: Collection[Any], seconds: float) -> None:
        await asyncio.wait(jobs, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)

    async def cancel(self, jobs: Collection[Any]) -> None:
        for job in jobs:
            # Reading the error keeps asyncio from reporting it as never retrieved.
            job.add_done_callback(lambda done: done.cancelled() or done.exception())
        if running := [job for job in jobs if job.cancel()]:
            await asyncio.wait(running, timeout=_CANCEL_GRACE_SECONDS)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


class _Thread(futures.Future[T]):
    """A job that stops at its next wait once cancelled. A stalled one never delays exit."""

    def __init__(self, work: Callable[[], T]) -> None:
        super().__init__()
        self._stop: futures.Future[None] = futures.Future()
        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=(self._run, work), daemon=True).start()

    def _run(self, work: Callable[[], T]) -> None:
        _stop_signal.set(self._stop)
        try:
            self.set_result(work())
        except BaseException as error:
            self.set_exception(error)

    def cancel(self) -> bool:
        if not self._stop.done():
            self._stop.set_result(None)
        return False


class _Blocking(Runtime):
    async def invoke(
        self, runnable: Runnable[Any, T], value: Any, config: RunnableConfig, **kwargs: Any
    ) -> T:
        raise_if_cancelled()
        return runnable.invoke(value, config, **kwargs)

    async def stream(
        self, runnable: Runnable[Any, T], value: Any, config: RunnableConfig, **kwargs: Any
    ) -> AsyncGenerator[T, None]:
        chunks: Any = runnable.stream(value, config, **kwargs)
        with closing(chunks):
            for chunk in chunks:
                raise_if_cancelled()
                yield chunk

    async def dispatch(self, name: str, data: Any, config: RunnableConfig) -> None:
        dispatch_custom_event(name, data, config=config)

    def native(self, function: Callable[..., Coroutine[Any, Any, T]]) -> Callable[..., Any]:
        return lambda *args: block_on(function(*args))

    async def offload(self, function: Callable[..., T], *args: Any) -> T:
        return function(*args)

    async def apart(self, function: Callable[..., T], *args: Any) -> T:
        return function(*args)

    async def adopt(self, awaitable: Awaitable[T]) -> T:
        # In a thread, because the caller's own thread may be running a loop.
        return await self.result(_Thread(lambda: asyncio.run(ASYNC.adopt(awaitable))))

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> Job[T]:
        return _Thread(lambda: block_on(coroutine))

    async def result(self, job: Job[T]) -> T:
        try:
            await self.wait_for_any([job], None)
        except BaseException:
            job.cancel()
            raise
        return job.result()

    async def wait_for_any(self, jobs: Collection[Any], seconds: float | None) -> None:
        stop = _stop_signal.get() or futures.Future()
        futures.wait([*jobs, stop], seconds, futures.FIRST_COMPLETED)
        raise_if_cancelled()

    async def cancel(self, jobs: Collection[Any]) -> None:
        for job in jobs:
            job.cancel()

    async def sleep(self, seconds: float) -> None:
        await self.wait_for_any([], seconds)


ASYNC: Runtime = _Async()
BLOCKING: Runtime = _Blocking()


def block_on(coroutine: Coroutine[Any, Any, T]) -> T:
    """Finish a coroutine that was given `BLOCKING`."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        value: T = finished.value
        return value
    coroutine.close()
    raise RuntimeError("A blocking check awaited something that needs an event loop.")


def iterate_blocking(items: AsyncGenerator[T, None]) -> Iterator[T]:
    try:
        while True:
            try:
                yield block_on(items.asend(None))
            except StopAsyncIteration:
                return
    finally:
        block_on(items.aclose())


def waitable() -> futures.Future[Any]:
    """A result that a thread and an event loop can both wait for, through `Runtime.result`."""
    future: futures.Future[Any] = futures.Future()
    # A running future cannot be cancelled, so a waiter that leaves does not break the writer.
    future.set_running_or_notify_cancel()
    return future


def raise_if_cancelled() -> None:
    if (stop := _stop_signal.get()) and stop.done():
        raise asyncio.CancelledError


def on_cancel(callback: Callable[[], None]) -> None:
    """A cancelled thread may be stuck in a request, so its canceller runs `callback` for it."""
    if stop := _stop_signal.get():
        stop.add_done_callback(lambda _: callback())


class Wakeup:
    """Tells waiters of a change. Take `next` before looking, so that no change is missed."""

    def __init__(self) -> None:
        self.next, self._lock = waitable(), threading.Lock()

    def __call__(self) -> None:
        with self._lock:
            changed, self.next = self.next, waitable()
        changed.set_result(None)
