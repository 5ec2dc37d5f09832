"""How a check reaches LangChain's callbacks: its inner runs, its record and its verdict."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
from langchain_core.runnables import RunnableConfig

from uncertainty_guard.core.record import Record, kept_metadata, own_tags
from uncertainty_guard.core.secrets import describe_error
from uncertainty_guard.core.verdict import METADATA_KEY, without_quotes
from uncertainty_guard.models.callbacks import textless
from uncertainty_guard.models.runtime import Runtime

STREAM_HANDLER_MARK = "tap_output_iter"
"""The attribute by which we know a handler that streams to the user.

LangChain marks such handlers only by a private class, which has this method.
"""


class CheckHandler(BaseCallbackHandler, ABC):
    """A callback handler that gets the `Record` of each finished check.

    It is called directly and not by an event, since a record holds withheld text.
    """

    run_inline = sees_withheld_text = True
    blocks = False
    """Whether `on_check` does I/O, and so must stay off the event loop."""
    metadata_keys: tuple[str, ...] = ()
    """The keys of a run's metadata that its records hold. The rest may be secrets."""
    group_key: str | None = None

    def around_check(self) -> AbstractContextManager[object]:
        """A context that is entered before the first request, and left when the check ends."""
        return nullcontext()

    @abstractmethod
    def on_check(self, record: Record) -> None: ...


class TraceContext:
    """The traced run that a check belongs to."""

    def __init__(self, config: RunnableConfig, run_id: UUID | None, local: Any = None) -> None:
        self.config = config
        self._manager = CallbackManager.configure(config.get("callbacks"), local)
        self.id = run_id or self._manager.parent_run_id
        self.tags = own_tags([*self._manager.inheritable_tags, *(config.get("tags") or ())])
        self.metadata = kept_metadata(
            {**self._manager.inheritable_metadata, **(config.get("metadata") or {})}
        )

    def inner_config(self, *extra: BaseCallbackHandler) -> RunnableConfig:
        """The config for a check's own calls: traced under this run, but never shown."""
        handlers = [h for h in self._manager.handlers if not hasattr(h, STREAM_HANDLER_MARK)]
        config = self._child([*textless(handlers), *extra])
        return {**config, "tags": [*config.get("tags", ()), "nostream"]}

    @contextmanager
    def observed(self) -> Iterator[None]:
        with ExitStack() as stack:
            for handler in self._manager.handlers:
                if isinstance(handler, CheckHandler):
                    stack.enter_context(handler.around_check())
            yield

    async def report(self, io: Runtime, record: Record) -> None:
        """Give the record to each `CheckHandler`, and send the verdict as a custom event.

        A `CheckHandler` that fails gives a warning, and the answer still arrives.
        """
        for handler in self._manager.handlers:
            if not isinstance(handler, CheckHandler):
                continue
            named = {
                key: self.metadata[key] for key in handler.metadata_keys if key in self.metadata
            }
            own = replace(record, metadata=named, group=self.metadata.get(handler.group_key or ""))
            try:
                if handler.blocks:
                    await io.offload(handler.on_check, own)
                else:
                    handler.on_check(own)
            except Exception as error:
                lost = f"{handler!r} lost the check {record.verdict.id}: {describe_error(error)}"
                warnings.warn(lost, RuntimeWarning, stacklevel=2)
        if self.id and self._manager.handlers:
            config = self._child(self._manager.handlers)
            await io.dispatch(METADATA_KEY, without_quotes(record.verdict).to_dict(), config)

    def _child(self, handlers: list[BaseCallbackHandler]) -> RunnableConfig:
        manager = self._manager.copy()
        manager.handlers, manager.inheritable_handlers = list(handlers), list(handlers)
        manager.tags, manager.parent_run_id = list(manager.inheritable_tags), self.id
        config: RunnableConfig = {**self.config, "callbacks": manager}
        config.pop("run_id", None)
        config.pop("run_name", None)
        return config
