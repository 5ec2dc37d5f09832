"""Sends the requests of a check to one chat model."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, message_chunk_to_message
from langchain_core.runnables import Runnable, RunnableConfig

from uncertainty_guard.core.errors import UnsupportedInputError
from uncertainty_guard.core.secrets import secrets_in
from uncertainty_guard.models.callbacks import (
    Choices,
    KeyScrubber,
    as_ambient,
    heard_first,
    textless,
    textless_config,
)
from uncertainty_guard.models.cost import CostMeter
from uncertainty_guard.models.litellm.model import LiteLLMModel
from uncertainty_guard.models.messages import has_images
from uncertainty_guard.models.output_spec import OutputSpec
from uncertainty_guard.models.parameters import (
    Refusals,
    fitted_to,
    has_token_limit,
    refused_parameter,
    with_token_limit,
    without,
)
from uncertainty_guard.models.quirks import Outgoing, adjust
from uncertainty_guard.models.reply import (
    ANSWERED_BY,
    ThoughtFilter,
    answered_by,
    flaw_in_ending,
    signed,
    with_lost_ending_marked,
    with_thoughts_apart,
)
from uncertainty_guard.models.resilience import Limiter, is_passing, retrying
from uncertainty_guard.models.runtime import ASYNC, BLOCKING, Runtime, block_on
from uncertainty_guard.models.sampling_copy import (
    judging_copy,
    judging_kwargs,
    sampling_copy,
    sampling_kwargs,
    settings_of,
    without_streaming,
)
from uncertainty_guard.models.wrappers import chat_models, label_of, model_id, rebuild

SAMPLE_TAG, JUDGE_TAG = "uncertainty:sample", "uncertainty:judge"
_LARGEST_POOL = 100
_ROOM_TO_THINK = 8192
"""Added to the user's token limit for a peer that the limit cut off."""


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
    """Ours. Each is dropped if the model refuses it."""
    is_foreign: bool = False
    """Whether the conversation was another model's."""
    deadline: float | None = None
    """Set for a sample, which is drawn from a copy. A draft is the user's own call."""
    is_ruling: bool = False
    """A judge keeps its own settings, but for those that shape a reply to the user's prompt."""
    on_chunk: Callable[[AIMessageChunk], None] | None = None
    hides_tokens: bool = False
    """Whether the model's own callbacks must not hear what `on_chunk` does."""
    on_sent: Callable[[], None] = lambda: None
    """Called when the request leaves the guard's own queue."""


class ModelClient:
    def __init__(self, model: Any) -> None:
        if isinstance(model, str | Mapping):
            model = LiteLLMModel.from_params(model)
        self.model = model
        self.bindings = chat_models(model, {})
        """Each chat model inside, with its bound arguments. The primary one is first."""
        self.chat_models = [inner for inner, _ in self.bindings]
        self.name = label_of(self.chat_models[0])
        self.refusals = Refusals()
        self._copies: dict[tuple[int, object], BaseChatModel] = {}

    @property
    def id(self) -> str:
        """The models that it really asks for, with any fallbacks."""
        return " or ".join(model_id(model, bound) for model, bound in self.bindings)

    @property
    def always_streams(self) -> bool:
        return getattr(self.chat_models[0], "streaming", False) is True

    @property
    def takes_n(self) -> bool:
        """Until it sends back one choice for several."""
        return all(
            "n" in type(model).model_fields and "n" not in self.refusals.of(model)
            for model in self.chat_models
        )

    @property
    def secrets(self) -> list[str]:
        given = (settings_of(model, bound) for model, bound in self.bindings)
        return [secret for settings in given for secret in secrets_in(settings)]

    def load(self) -> None:
        """Do imports and model loading now, before any deadline starts."""
        for model in self.chat_models:
            if callable(load := getattr(model, "warmup", None)):
                load()

    async def ask(self, calls: CallContext, request: ModelRequest, role: str) -> AIMessage:
        """One request: traced under the check's run, within its limits, and counted."""
        tags = [*calls.config.get("tags", ()), f"uncertainty:{role}"]
        config = heard_first(KeyScrubber(lambda: self.secrets), {**calls.config, "tags": tags})
        runnable = rebuild(
            self.model,
            lambda model, bound: _Sender(self, model, bound, request),
            config,
            keep_retries=request.deadline is None,
        )
        async with AsyncExitStack() as slots:
            for limiter in calls.limiters:
                await slots.enter_async_context(limiter.slot(calls.io))
            request.on_sent()
            send = partial(calls.io.invoke, runnable, list(request.messages), config)
            with as_ambient(config):
                return await calls.meter.count(self.name, send)

    async def sample(
        self, calls: CallContext, request: ModelRequest, role: str, count: int
    ) -> list[AIMessage]:
        """Up to `count` independent answers from one request, retried until its deadline."""
        primary, optional = self.chat_models[0], dict(request.optional)
        may_need_room = "max_tokens" in optional and not has_token_limit(*self.bindings[0])
        if may_need_room and "short_limit" in self.refusals.of(primary):
            optional["max_tokens"] += _ROOM_TO_THINK
            may_need_room = False
        listening, choices = calls, Choices() if count > 1 else None
        if choices:
            optional["n"] = count
            listening = replace(calls, config=heard_first(choices, calls.config))
        attempts = retrying(calls.io, request.deadline or 0)
        first: AIMessage = await attempts(
            self.ask, listening, replace(request, optional=optional), role
        )
        if may_need_room and flaw_in_ending(first) == "cut_off":
            # The limit was chosen for another model, and this one may spend it all on thinking.
            self.refusals.note(primary, ["short_limit"])
            return await self.sample(calls, request, role, count)
        if choices and not choices.others:
            self.refusals.note(primary, ["n"])
        others = list(map(with_thoughts_apart, choices.others[: count - 1])) if choices else []
        for other in others:
            other.response_metadata[ANSWERED_BY] = answered_by(first)
        return [first, *others]

    def copy_of(self, model: BaseChatModel, temperature: float | None) -> BaseChatModel:
        return self._kept(model, temperature, partial(sampling_copy, model, temperature))

    def judging_copy_of(self, model: BaseChatModel) -> BaseChatModel:
        return self._kept(model, "judge", partial(judging_copy, model))

    def _kept(
        self, model: BaseChatModel, use: object, make: Callable[[], BaseChatModel]
    ) -> BaseChatModel:
        # A configurable model is made anew for each call, so its copy is not worth keeping.
        if not any(model is known for known in self.chat_models):
            return make()
        if (id(model), use) not in self._copies:
            self._copies.setdefault((id(model), use), make())
        return self._copies[id(model), use]


class _Sender(Runnable[Any, AIMessage]):
    """Sends a request, and sends it again without any parameter of ours that is refused.

    It sits inside the user's retries and fallbacks, so that our parameters never set those off.
    """

    def __init__(
        self,
        client: ModelClient,
        model: BaseChatModel,
        bound: dict[str, Any],
        request: ModelRequest,
    ) -> None:
        self.name = model.get_name()
        self._client, self._model, self._bound, self._request = client, model, bound, request

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> AIMessage:
        return block_on(self._send_until_taken(BLOCKING, input, config or {}))

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **_: Any
    ) -> AIMessage:
        return await self._send_until_taken(ASYNC, input, config or {})

    async def _send_until_taken(
        self, io: Runtime, messages: Any, config: RunnableConfig
    ) -> AIMessage:
        optional = fitted_to(self._model, self._bound, self._request.optional)
        if self._may_unforce():
            optional["tool_choice"] = True
        optional = without(optional, self._client.refusals.of(self._model))
        refused: list[str] = []
        dead_connections = 0
        while True:
            try:
                reply = await self._send(io, messages, config, optional)
            except Exception as error:
                if _is_dead_connection(error) and dead_connections < _LARGEST_POOL:
                    dead_connections += 1
                    continue
                if not (named := refused_parameter(error, optional)):
                    raise
                refused += [] if is_passing(error) else [named]
                optional = without(optional, {named})
            else:
                # Only now is it likely: an error can name a parameter by quoting the prompt.
                self._client.refusals.note(self._model, refused)
                return signed(with_thoughts_apart(reply), self._model)

    def _may_unforce(self) -> bool:
        """Only where it was we who chose to force a call, and not the user on their own model."""
        spec = self._request.spec
        chosen_by_us = isinstance(self._model, LiteLLMModel) and spec.structured is not None
        return (self._request.is_foreign or chosen_by_us) and spec.forbids_prose

    async def _send(
        self, io: Runtime, messages: Any, config: RunnableConfig, optional: Mapping[str, Any]
    ) -> AIMessage:
        request, added = self._request, dict(optional)
        temperature, is_forced = added.pop("temperature", None), added.pop("tool_choice", False)
        spec = request.spec.unforced() if self._may_unforce() and not is_forced else request.spec
        model = self._prepared_model(temperature, messages)
        if model.callbacks and (request.hides_tokens or not request.on_chunk):
            model = model.model_copy(update={"callbacks": textless(model.callbacks)})
        config = textless_config(config)
        if limit := added.pop("max_tokens", None):
            model, added = with_token_limit(model, limit, added)
        runnable, from_spec = spec.bind(model)
        kwargs = {**self._bound, **from_spec, **request.kwargs}
        kwargs.pop("stream", None)
        seconds_left = None if request.deadline is None else request.deadline - time.monotonic()
        if request.is_ruling:
            kwargs = judging_kwargs(kwargs)
        elif seconds_left is not None:
            kwargs = sampling_kwargs(kwargs, temperature)
            if temperature is not None and "temperature" not in type(model).model_fields:
                kwargs["temperature"] = temperature
        adjust(sent := Outgoing(model, messages, kwargs | added, request.is_foreign, seconds_left))
        if request.on_chunk is None:
            reply: AIMessage = await io.invoke(runnable, sent.messages, config, **sent.kwargs)
            return reply
        whole, listener = None, ThoughtFilter(request.on_chunk)
        async with aclosing(io.stream(runnable, sent.messages, config, **sent.kwargs)) as chunks:
            async for chunk in chunks:
                listener.push(chunk)
                whole = chunk if whole is None else whole + chunk
        listener.flush()
        streamed = cast(AIMessage, message_chunk_to_message(whole or AIMessage("")))
        return with_lost_ending_marked(streamed, model)

    def _prepared_model(self, temperature: float | None, messages: Any) -> BaseChatModel:
        if self._request.deadline is None:
            return self._model if self._request.on_chunk else without_streaming(self._model)
        if self._request.is_ruling:
            return self._client.judging_copy_of(self._model)
        model = self._client.copy_of(self._model, temperature)
        if (model.profile or {}).get("image_inputs") is False and has_images(messages):
            raise UnsupportedInputError("the model does not take images")
        return model


def _is_dead_connection(error: BaseException) -> bool:
    """ChatOpenAI pools connections across event loops, and a check leaves it several to trip on."""
    return any(str(one) == "Event loop is closed" for one in (error, error.__cause__))
