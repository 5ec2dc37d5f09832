"""Sends requests to one chat model, and learns which of our parameters it refuses."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    message_chunk_to_message,
)
from langchain_core.runnables import Runnable, RunnableConfig
from pydantic import SecretStr

from uncertainty_guard.core.secrets import status_code
from uncertainty_guard.models.choices import Choices
from uncertainty_guard.models.cost import CostMeter
from uncertainty_guard.models.litellm.model import LiteLLMModel
from uncertainty_guard.models.messages import UnsupportedInputError, has_images
from uncertainty_guard.models.output_spec import OutputSpec
from uncertainty_guard.models.resilience import Limiter, is_an_outage, retrying
from uncertainty_guard.models.runtime import ASYNC, BLOCKING, Runtime, block_on
from uncertainty_guard.models.sampling_copy import (
    request_kwargs,
    sampling_copy,
    sampling_kwargs,
    without_streaming,
)
from uncertainty_guard.models.wrappers import chat_models, rebuild

SAMPLE_TAG = "uncertainty:sample"
_LARGEST_POOL = 100

# In the order in which they are given up: refusing the first still leaves the second.
_MENTIONS = {
    "top_logprobs": re.compile(r"top.?log.?prob", re.I),
    "logprobs": re.compile(r"log.?prob", re.I),
    "temperature": re.compile(r"temperature", re.I),
    "stop": re.compile(r"""['"`]stop['"`]|stop.sequence""", re.I),
}


@dataclass(frozen=True)
class CallContext:
    """What all the requests of one check share."""

    io: Runtime
    config: RunnableConfig
    meter: CostMeter
    limiters: Sequence[Limiter] = ()


@dataclass(frozen=True)
class ModelRequest:
    messages: Sequence[BaseMessage]
    spec: OutputSpec
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    """The user's own arguments, which are never dropped."""
    optional: Mapping[str, Any] = field(default_factory=dict)
    """Ours, each dropped when an error names it."""
    deadline: float | None = None
    """Set for a sample, which is drawn from a copy. A draft is the user's own call."""
    on_chunk: Callable[[AIMessageChunk], None] | None = None


class ModelClient:
    def __init__(self, model: Any) -> None:
        if isinstance(model, str | Mapping):
            model = LiteLLMModel.from_params(model)
        self.model = model
        self.chat_models = [inner for inner, _ in chat_models(model, {})]
        self.name = model_name(self.chat_models[0])
        self.takes_n = all("n" in type(inner).model_fields for inner in self.chat_models)
        """Until it refuses `n`, or sends back one choice."""
        self._refused: dict[str, frozenset[str]] = {}
        self._copies: dict[tuple[int, float | None], BaseChatModel] = {}

    @property
    def refused(self) -> list[str]:
        return sorted(frozenset().union(*self._refused.values()))

    @property
    def secrets(self) -> list[str]:
        values = (value for model in self.chat_models for value in vars(model).values())
        return [value.get_secret_value() for value in values if isinstance(value, SecretStr)]

    def load(self) -> None:
        """Do imports and model loading now, before any deadline starts."""
        for model in self.chat_models:
            if callable(load := getattr(model, "warmup", None)):
                load()

    async def ask(self, calls: CallContext, request: ModelRequest, role: str) -> AIMessage:
        """One request: traced under the check's run, within its limits, and counted."""
        tags = [*calls.config.get("tags", ()), f"uncertainty:{role}"]
        config: RunnableConfig = {**calls.config, "tags": tags}
        runnable = rebuild(
            self.model,
            lambda model, bound: _ParameterFallback(self, model, bound, request),
            config,
            keep_retries=request.deadline is None,
        )
        async with AsyncExitStack() as slots:
            for limiter in calls.limiters:
                await slots.enter_async_context(limiter.slot(calls.io))
            await calls.io.take_turn()
            send = partial(calls.io.invoke, runnable, list(request.messages), config)
            return await calls.meter.count(self.name, send)

    async def sample(
        self, calls: CallContext, request: ModelRequest, role: str, count: int, deadline: float
    ) -> list[AIMessage]:
        """Up to `count` independent answers from one request, which is retried until `deadline`."""
        request = replace(request, deadline=deadline)
        choices = Choices() if count > 1 else None
        if choices:
            request = replace(request, optional={**request.optional, "n": count})
            calls = replace(calls, config=choices.listening(calls.config))
        first: AIMessage = await retrying(calls.io, deadline)(self.ask, calls, request, role)
        if choices and not choices.others:
            self.takes_n = False
        return [first, *(choices.others[: count - 1] if choices else ())]

    def accepted(self, model: BaseChatModel, optional: Mapping[str, Any]) -> dict[str, Any]:
        refused = self._refused.get(model_name(model), frozenset())
        if "logprobs" in refused:
            refused |= {"top_logprobs"}
        return {name: value for name, value in optional.items() if name not in refused}

    def refuse(self, model: BaseChatModel, parameters: Sequence[str]) -> None:
        name = model_name(model)
        self._refused[name] = self._refused.get(name, frozenset()) | set(parameters)

    def copy_of(self, model: BaseChatModel, temperature: float | None) -> BaseChatModel:
        # A configurable model is made anew for each call, so its copy is not worth keeping.
        if not any(model is known for known in self.chat_models):
            return sampling_copy(model, temperature)
        key = (id(model), temperature)
        if key not in self._copies:
            self._copies.setdefault(key, sampling_copy(model, temperature))
        return self._copies[key]


def model_name(model: BaseChatModel) -> str:
    names = (getattr(model, key, None) for key in ("name", "model_name", "model", "model_id"))
    return next((name for name in names if name and isinstance(name, str)), type(model).__name__)


class _ParameterFallback(Runnable[Any, AIMessage]):
    """Sits inside the user's retries and fallbacks, so our parameters never set those off."""

    def __init__(
        self, source: ModelClient, model: BaseChatModel, bound: dict[str, Any], call: ModelRequest
    ) -> None:
        self.name = model.get_name()
        self._client, self._model, self._bound, self._call = source, model, bound, call

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> AIMessage:
        return block_on(self._send_until_taken(BLOCKING, input, config or {}))

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **_: Any
    ) -> AIMessage:
        return await self._send_until_taken(ASYNC, input, config or {})

    async def _send_until_taken(
        self, io: Runtime, messages: Any, config: RunnableConfig
    ) -> AIMessage:
        optional = self._client.accepted(self._model, self._call.optional)
        dropped: list[str] = []
        dead_connections = 0
        while True:
            try:
                reply = await self._send(io, messages, config, optional)
            except Exception as error:
                if _is_dead_connection(error) and dead_connections < _LARGEST_POOL:
                    dead_connections += 1
                    continue
                if not (named := _named_parameter(error, optional)):
                    if "n" not in optional or is_an_outage(error):
                        raise
                    # Servers word this refusal in too many ways to match.
                    del optional["n"]
                    continue
                dropped.append(named)
                gone = (named, "top_logprobs") if named == "logprobs" else (named,)
                optional = {name: value for name, value in optional.items() if name not in gone}
            else:
                # Only now is it certain: an error can name a parameter by quoting the prompt.
                self._client.refuse(self._model, dropped)
                return reply

    async def _send(
        self, io: Runtime, messages: Any, config: RunnableConfig, optional: Mapping[str, Any]
    ) -> AIMessage:
        call, added = self._call, dict(optional)
        temperature = added.pop("temperature", None)
        if call.deadline is not None:
            model = self._client.copy_of(self._model, temperature)
            if (model.profile or {}).get("image_inputs") is False and has_images(messages):
                raise UnsupportedInputError("the model does not take images")
        else:
            model = self._model if call.on_chunk else without_streaming(self._model)
        if self._bound.get("top_logprobs") or getattr(model, "top_logprobs", None):
            added.pop("top_logprobs", None)
        runnable, contracted = call.spec.bind(model)
        kwargs = {**self._bound, **contracted, **call.kwargs}
        kwargs.pop("stream", None)
        if call.deadline is not None:
            kwargs = sampling_kwargs(kwargs, temperature)
            kwargs |= request_kwargs(model, temperature, call.deadline - time.monotonic())
        if call.on_chunk is None:
            reply: AIMessage = await io.invoke(runnable, messages, config, **kwargs | added)
            return reply
        whole = None
        async with aclosing(io.stream(runnable, messages, config, **kwargs | added)) as chunks:
            async for chunk in chunks:
                call.on_chunk(chunk)
                whole = chunk if whole is None else whole + chunk
        return cast(AIMessage, message_chunk_to_message(whole or AIMessage("")))


def _is_dead_connection(error: BaseException) -> bool:
    """ChatOpenAI pools connections across event loops, and a check leaves it several to trip on."""
    return any(str(one) == "Event loop is closed" for one in (error, error.__cause__))


def _named_parameter(error: Exception, sent: Mapping[str, Any]) -> str | None:
    if status_code(error) in (401, 429):
        return None
    said = str(error)
    return next((name for name in _MENTIONS if name in sent and _MENTIONS[name].search(said)), None)
