"""UncertaintyGuard: the engine, in the shape of a LangChain chat model."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self, Unpack

from langchain_core.callbacks import Callbacks
from langchain_core.language_models import (
    BaseChatModel,
    LangSmithParams,
    LanguageModelInput,
    ModelProfile,
)
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.rate_limiters import BaseRateLimiter
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.utils.uuid import uuid7
from pydantic import ConfigDict, PrivateAttr, ValidationError

from uncertainty_guard.check.request import Request
from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.verdict import METADATA_KEY, Verdict
from uncertainty_guard.guard import streaming, structured
from uncertainty_guard.guard.build import build_engine
from uncertainty_guard.guard.chain import GuardedChain
from uncertainty_guard.guard.check_answer import NoModel, Passages, check_answer
from uncertainty_guard.guard.engine import CallPolicy, Engine
from uncertainty_guard.guard.no_second_try import NoSecondTry, no_second_try
from uncertainty_guard.guard.settings import (
    GuardSettings,
    Model,
    SettingsByName,
    settings_error,
    showing_settings,
)
from uncertainty_guard.guard.streaming import CheckedRelay, Relay
from uncertainty_guard.models.litellm.loop import close_litellm
from uncertainty_guard.models.messages import last_user_text
from uncertainty_guard.models.output_spec import OutputSpec, Structured
from uncertainty_guard.models.parameters import chosen_settings
from uncertainty_guard.models.runtime import ASYNC, BLOCKING, Runtime, block_on, iterate_blocking
from uncertainty_guard.models.wrappers import chat_models
from uncertainty_guard.tracing.callbacks import TraceContext


@dataclass
class _Invocation:
    """One call's state. LangChain passes no config to `_generate`, so a copy of the guard does."""

    config: RunnableConfig
    reply: AIMessage | None = None
    came_in_sentences: bool = False

    def finish(self, message: Any) -> Any:
        """The guard's own run reports no usage, or callbacks would count the reply twice."""
        if self.reply is None or METADATA_KEY not in message.response_metadata:
            return message
        is_rearranged = self.came_in_sentences or streaming.RETRACT_KEY in message.response_metadata
        if is_rearranged and type(message) is AIMessage:
            return self.reply.model_copy(update={"id": message.id})
        return message.model_copy(update={"usage_metadata": self.reply.usage_metadata})


class _GuardFields(SettingsByName, total=False):
    """With the fields that any LangChain chat model takes."""

    stop: list[str] | None
    max_tokens: int | None
    streaming: bool
    disable_streaming: bool | Literal["tool_calling"]
    name: str | None
    callbacks: Callbacks
    tags: list[str] | None
    metadata: dict[str, Any] | None
    rate_limiter: BaseRateLimiter | None
    profile: ModelProfile | None
    verbose: bool


class UncertaintyGuard(GuardSettings, NoSecondTry, BaseChatModel):
    """A chat model that checks each claim of `model`'s reply before it delivers that reply.

    Args:
        model: A chat model, a litellm name or a dict of litellm params.
        peers: Models of other families, in the same forms. They see the whole prompt. Beside a
            declared context they judge the reply. Otherwise they answer too, and are compared.
        context: True holds the reply to what the prompt states, and a function of the messages
            holds it to the passages that it returns. Leave it out where there are no sources.
        on_uncertain: A route or a list of routes for a doubtful reply. The default abstains.
        threshold: The highest score to accept. Claim scores run from 0 to 1; the default is 0.5.
        **settings: The other fields of `GuardSettings`, such as `judge` and `policy`.

    Raises:
        SettingsError: If a setting is wrong, or two cannot work together.

    Example:
        ```python
        guard = UncertaintyGuard(model, peers=["anthropic/claude-haiku-4-5"], context=True)
        reply = guard.invoke([("system", "Refunds take 5 days."), ("user", "How long?")])
        print(reply.text, Verdict.of(reply).action)
        ```
    """

    model_config = ConfigDict(extra="forbid")

    cache: Literal[False] = False
    """A cached reply would bring another check's verdict. Cache the model instead."""

    stop: list[str] | None = None
    max_tokens: int | None = None
    """These two go with each call to the model, as if bound to the guard."""
    streaming: bool = False
    """As on other chat models: `invoke` also sends the reply to token callbacks."""

    _engine: Engine = PrivateAttr()
    _spec: OutputSpec = PrivateAttr(default_factory=OutputSpec)
    _call_policy: CallPolicy = PrivateAttr(default_factory=CallPolicy)
    _call: _Invocation | None = PrivateAttr(default=None)

    @showing_settings
    def __init__(self, model: Model | None = None, **settings: Unpack[_GuardFields]) -> None:
        given: dict[str, Any] = {"model": NoModel() if model is None else model, **settings}
        try:
            super().__init__(**given)
        except ValidationError as error:
            raise settings_error(error, GuardSettings.model_fields) from None
        self._engine = build_engine(self)
        self.profile = self.profile or self._primary.profile

    def __setattr__(self, name: str, value: Any) -> None:
        if name in GuardSettings.model_fields:
            raise SettingsError(f"{name} is fixed. Use guard.model_copy(update={{{name!r}: ...}}).")
        super().__setattr__(name, value)

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return list(self._identifying_params.items())

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        if not update or not set(update) & set(GuardSettings.model_fields):
            return super().model_copy(update=update, deep=deep)
        kept = {name: getattr(self, name) for name in self.model_fields_set - {"profile"}}
        return type(self)(**kept | dict(update))._with(_spec=self._spec)

    @property
    def model_name(self) -> str:
        return self._engine.sampler.model.name

    def warmup(self, *, english_only: bool = False) -> None:
        """Do imports and load the local models now, so that the first caller does not wait.

        With `english_only`, the models for other languages load only if a check needs them.
        """
        self._engine.warm_up(english_only)

    def close(self) -> None:
        """Let requests through litellm finish, then free its thread and connections.

        All guards share them. They stay while another is using them, and open again when needed.
        """
        close_litellm()

    def __enter__(self) -> Self:
        self.warmup()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def wrap(
        self,
        chain: Runnable[Any, Any],
        *,
        answer: str | None = None,
        question: str | Callable[[Any], str] | None = None,
    ) -> Runnable[Any, Any]:
        """Run `chain` once, and check its answer with the prompt that produced it.

        `answer` is the output's key (dotted if nested), and `question` the input's.
        """
        ignored = tuple(self.ignore_fields)
        return no_second_try(
            GuardedChain(self._engine, chain, answer, question, ignored).runnable()
        )

    def check(
        self,
        question: LanguageModelInput,
        answer: str | AIMessage,
        context: Passages | None = None,
        *,
        config: RunnableConfig | None = None,
    ) -> Verdict:
        """Judge an answer that was made elsewhere. No route is taken.

        `question` is a text or a list of messages. `context` holds the passages that the answer
        must stay within.
        """
        return block_on(self._check_answer(BLOCKING, question, answer, context, config))

    async def acheck(
        self,
        question: LanguageModelInput,
        answer: str | AIMessage,
        context: Passages | None = None,
        *,
        config: RunnableConfig | None = None,
    ) -> Verdict:
        """The same as `check`, for async callers."""
        return await self._check_answer(ASYNC, question, answer, context, config)

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: Any = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        options = kwargs if tool_choice is None else {**kwargs, "tool_choice": tool_choice}
        guard = self._under(OutputSpec(tuple(tools), options))
        bound: Runnable[LanguageModelInput, AIMessage] = guard.bind()
        return bound

    def with_structured_output(
        self,
        schema: Any = None,
        *,
        include_raw: bool = False,
        fallback: Any = structured.NO_FALLBACK,
        **kwargs: Any,
    ) -> Runnable[LanguageModelInput, Any]:
        """A withheld object raises AbstentionError, or gives `fallback` if there is one."""
        spec = OutputSpec(structured=Structured(schema, kwargs))
        traced = {"kwargs": {"method": kwargs.get("method")}, "schema": schema}
        guard = self._under(spec).bind(ls_structured_output_format=traced if schema else None)
        return structured.parsed(guard, spec, include_raw, fallback)

    def invoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        guard, call = self._for_call(config)
        reply: AIMessage = call.finish(BaseChatModel.invoke(guard, input, call.config, **kwargs))
        return reply

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AIMessage:
        guard, call = self._for_call(config)
        result = await BaseChatModel.ainvoke(guard, input, call.config, **kwargs)
        reply: AIMessage = call.finish(result)
        return reply

    def stream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[AIMessageChunk]:
        guard, call = self._for_call(config)
        yield from map(call.finish, BaseChatModel.stream(guard, input, call.config, **kwargs))

    async def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[AIMessageChunk]:
        guard, call = self._for_call(config)
        chunks: Any = BaseChatModel.astream(guard, input, call.config, **kwargs)
        async with aclosing(chunks):
            async for chunk in chunks:
                yield call.finish(chunk)

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return _result(block_on(self._check(BLOCKING, messages, stop, run_manager, kwargs)))

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return _result(await self._check(ASYNC, messages, stop, run_manager, kwargs))

    def _stream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        return iterate_blocking(self._chunks(BLOCKING, messages, stop, run_manager, kwargs))

    def _astream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        return self._chunks(ASYNC, messages, stop, run_manager, kwargs)

    async def _chunks(
        self, io: Runtime, *arguments: Any
    ) -> AsyncGenerator[ChatGenerationChunk, None]:
        messages, stop, run_manager, kwargs = arguments

        check = partial(self._check, io, messages, stop, run_manager, kwargs, is_streamed=True)
        if not self.stream_draft:
            yield ChatGenerationChunk(message=streaming.last_chunk(await check()))
            return
        relay = CheckedRelay() if self.stream_draft == "checked" else Relay()
        async with aclosing(streaming.relayed(io, relay, partial(check, relay))) as chunks:
            async for chunk in chunks:
                yield ChatGenerationChunk(message=chunk)

    async def _check(
        self,
        io: Runtime,
        messages: list[BaseMessage],
        stop: Any,
        run_manager: Any,
        kwargs: dict[str, Any],
        relay: Relay | None = None,
        is_streamed: bool = False,
    ) -> AIMessage:
        call = self._call or _Invocation(ensure_config())
        if run_manager is None:
            run = TraceContext(call.config, call.config.get("run_id"), self.callbacks)
        else:
            run = TraceContext(call.config, run_manager.run_id, run_manager.handlers)
        request = self._request(messages, self._arguments(stop, kwargs), call.config)
        request = replace(request, is_streamed=is_streamed, shows_draft=self.stream_draft is True)
        # Half an object is of no use to a reader, and a parser would act on it.
        relay = None if request.portable.forbids_prose else relay
        releaser = relay.releaser if isinstance(relay, CheckedRelay) else None
        call.reply = await self._engine.check(
            io,
            run,
            request,
            self._call_policy,
            on_chunk=relay.push if relay else None,
            releaser=releaser,
        )
        call.came_in_sentences = bool(releaser and releaser.shown)
        return call.reply

    async def _check_answer(
        self, io: Runtime, question: Any, answer: Any, context: Any, config: RunnableConfig | None
    ) -> Verdict:
        config = ensure_config(config)
        trace = TraceContext(config, config.get("run_id") or uuid7(), self.callbacks)
        request = self._request(self._convert_input(question).to_messages(), {}, config)
        return await check_answer(self._engine, io, trace, request, answer, context)

    def _request(
        self, messages: list[BaseMessage], arguments: dict[str, Any], config: RunnableConfig
    ) -> Request:
        return Request(
            messages,
            (self.question or last_user_text)(messages),
            self._spec,
            arguments,
            chosen_settings(*chat_models(self._engine.sampler.model.model, config)[0]),
            tuple(self.ignore_fields),
        )

    def _arguments(self, stop: Any, kwargs: Mapping[str, Any]) -> dict[str, Any]:
        own = {"stop": stop or self.stop, "max_tokens": self.max_tokens}
        return {name: value for name, value in own.items() if value} | dict(kwargs)

    def _for_call(self, config: RunnableConfig | None) -> tuple[Self, _Invocation]:
        config = ensure_config(config)
        call = _Invocation({**config, "run_id": config.get("run_id") or uuid7()})
        return self._with(_call=call), call

    def _under(self, spec: OutputSpec) -> Self:
        # A model that cannot take the spec says so now, as it would unguarded.
        spec.bind(self._primary)
        return self._with(_spec=spec)

    def _with_call_policy(self, **changes: Any) -> Self:
        return self._with(_call_policy=replace(self._call_policy, **changes))

    def _with(self, **private: Any) -> Self:
        copy = self.model_copy()
        for name, value in private.items():
            setattr(copy, name, value)
        return copy

    @property
    def _primary(self) -> BaseChatModel:
        return self._engine.sampler.model.chat_models[0]

    @property
    def _llm_type(self) -> str:
        return "uncertainty-guard"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        settings = self._engine.settings
        names = ("model", "peers", "samples", "method", "similarity")
        return {name: getattr(settings, name) for name in names}

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        return self._primary._get_ls_params(**self._arguments(stop, kwargs))


def _result(reply: AIMessage) -> ChatResult:
    traced = reply.model_copy(update={"usage_metadata": None})
    return ChatResult(generations=[ChatGeneration(message=traced)])
