"""One client request's checks, which start while the proxy is still fetching the draft."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig

from uncertainty_guard.check.release import Releaser
from uncertainty_guard.check.request import Request
from uncertainty_guard.core.verdict import METADATA_KEY, Reason
from uncertainty_guard.guard.engine import CallPolicy
from uncertainty_guard.integrations.proxy.config import Configuration
from uncertainty_guard.models.messages import last_user_text
from uncertainty_guard.models.runtime import ASYNC
from uncertainty_guard.routes.abstain import ABSTENTION, AbstentionError
from uncertainty_guard.tracing.callbacks import TraceContext

MOST_CHOICES = 8
# What shapes the task, or says how it may be served.
# A client's seed, cache, address or fallbacks never reach a sample.
_FORWARDED = (
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "response_format",
    "stop",
    "max_tokens",
    "max_completion_tokens",
    "reasoning_effort",
    "thinking",
    "verbosity",
    "logit_bias",
    "frequency_penalty",
    "presence_penalty",
    "web_search_options",
    "chat_template_kwargs",
    "structured_outputs",
    "guided_choice",
    "guided_grammar",
    "guided_json",
    "guided_regex",
    "user",
    "safety_identifier",
    "service_tier",
    "store",
    "prompt_cache_key",
    # These never reach a sample. They tell the check that a sample would answer another request.
    "cached_content",
    "container",
    "conversation",
    "mcp_servers",
)


def cannot_check(cause: str) -> Reason:
    return Reason("unsupported_request", f"The guardrail cannot check {cause}.")


class Checks:
    """The running checks of one request: one for each choice that it asks for."""

    def __init__(self, configuration: Configuration, data: Mapping[str, Any]) -> None:
        metadata = data.get("metadata") or {}
        self._config: RunnableConfig = {
            "callbacks": list(configuration.handlers),
            "tags": metadata.get("tags") or [],
            "metadata": metadata,
        }
        self._engine = configuration.engine_for(str(data.get("model")))
        self._request, self._call_policy = _read(data)
        self._drafts: list[asyncio.Future[AIMessage]] = []
        self._tasks: list[asyncio.Task[AIMessage]] = []
        wants_text = not (self._call_policy.obstacle or self._request.portable.forbids_prose)
        is_one_stream = data.get("stream") and (data.get("n") or 1) == 1
        self.released: asyncio.Queue[str | None] = asyncio.Queue()
        self.releaser = None
        if configuration.streams_sentences and wants_text and is_one_stream:
            self.releaser = Releaser(self.released.put_nowait)
        self._start(1 if self._call_policy.obstacle else data.get("n") or 1)

    async def replies_to(self, drafts: list[AIMessage]) -> list[AIMessage]:
        self._start(len(drafts))
        try:
            for waiting, draft in zip(self._drafts, drafts, strict=False):
                waiting.set_result(draft)
            return await asyncio.gather(*self._tasks[: len(drafts)])
        finally:
            self.cancel()

    def cancel(self) -> None:
        for task in self._tasks:
            if not task.done():
                task.get_loop().call_soon_threadsafe(task.cancel)

    def _start(self, count: int) -> None:
        while len(self._tasks) < count:
            self._drafts.append(asyncio.get_running_loop().create_future())
            self._tasks.append(asyncio.create_task(self._check(self._drafts[-1])))

    async def _check(self, draft: asyncio.Future[AIMessage]) -> AIMessage:
        async def from_the_proxy() -> AIMessage:
            return await draft

        run = TraceContext(self._config, uuid.uuid4())
        try:
            return await self._engine.check(
                ASYNC,
                run,
                self._request,
                self._call_policy,
                from_the_proxy,
                releaser=self.releaser if draft is self._drafts[0] else None,
            )
        except AbstentionError as error:
            # Where prose would break the client's parser, OpenAI's API has `refusal`.
            metadata = {METADATA_KEY: error.verdict.to_dict()}
            return AIMessage(
                "", additional_kwargs={"refusal": ABSTENTION}, response_metadata=metadata
            )


def _read(data: Mapping[str, Any]) -> tuple[Request, CallPolicy]:
    try:
        messages = convert_to_messages(
            {**message, "content": message.get("content") or ""} for message in data["messages"]
        )
        kwargs = {name: data[name] for name in _FORWARDED if data.get(name) is not None}
        request = Request(messages, last_user_text(messages), kwargs=kwargs)
        request.portable.schemas  # noqa: B018 - a malformed tool or schema fails here
    except Exception:
        return Request([], ""), CallPolicy(obstacle=cannot_check("these messages, tools or schema"))
    count = data.get("n") or 1
    if not isinstance(count, int) or not 1 <= count <= MOST_CHOICES:
        return request, CallPolicy(obstacle=cannot_check(f"more than {MOST_CHOICES} choices"))
    if data.get("functions") or (data.get("modalities") or ["text"]) != ["text"]:
        return request, CallPolicy(
            obstacle=cannot_check("legacy functions, or output other than text")
        )
    return request, CallPolicy()
