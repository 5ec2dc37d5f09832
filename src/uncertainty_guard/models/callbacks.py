"""Keeps a check's unchecked texts from the user's callback handlers, which might show them.

A handler still hears of each inner run, with its model, its tokens' count and any error. Prompts
go too, since a judge's or a reviser's quotes the draft. Tracers are the operator's own record, as
the log is: LangSmith's and `set_debug`'s get everything, and so does any handler whose
`sees_withheld_text` is True.
"""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, Generation, LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config

from uncertainty_guard.core.secrets import scrub_within

_ACCOUNTING = (
    "finish_reason",
    "model",
    "model_id",
    "model_name",
    "model_provider",
    "response_cost",
    "service_tier",
    "stop_reason",
    "token_usage",
    "usage",
)


@contextmanager
def as_ambient(config: RunnableConfig) -> Iterator[None]:
    """A graph or a binding adds the ambient callbacks to those that it is given."""
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def textless_config(config: RunnableConfig) -> RunnableConfig:
    if not config.get("callbacks"):
        return config
    return {**config, "callbacks": textless(config["callbacks"])}


def textless(callbacks: Any) -> Any:
    """The same list or manager of handlers, of which only tracers still get a run's texts."""
    if not isinstance(callbacks, BaseCallbackManager):
        return [one if _may_be_left(one) else _Textless(one) for one in callbacks or ()]
    manager = callbacks.copy()
    manager.handlers = textless(manager.handlers)
    manager.inheritable_handlers = textless(manager.inheritable_handlers)
    return manager


def _may_be_left(handler: Any) -> bool:
    from langchain_core.tracers import ConsoleCallbackHandler, LangChainTracer

    is_known = isinstance(handler, _Textless | LangChainTracer | ConsoleCallbackHandler)
    return is_known or getattr(handler, "sees_withheld_text", False) is True


class _Textless:
    """Passes for its handler, or LangChain would add a context's handler again beside it."""

    def __init__(self, handler: Any) -> None:
        self._handler = handler

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._handler)

    def __eq__(self, other: object) -> bool:
        return self._handler is (other._handler if type(other) is _Textless else other)

    def __hash__(self) -> int:
        return id(self._handler)

    def __getattr__(self, name: str) -> Any:
        found = getattr(object.__getattribute__(self, "_handler"), name)
        if not name.startswith("on_") or name.startswith(_NOT_A_MODELS_WORDS):
            return found
        if name not in _EMPTIED:
            return lambda *_, **__: None

        def hook(*args: Any, **kwargs: Any) -> Any:
            kwargs.pop("inputs", None)
            if "response" in kwargs:
                kwargs["response"] = _usage_alone(kwargs["response"])
            return found(*_EMPTIED[name](*args), **kwargs)

        async def async_hook(*args: Any, **kwargs: Any) -> Any:
            return await hook(*args, **kwargs)

        return async_hook if inspect.iscoroutinefunction(found) else hook


def _usage_alone(result: LLMResult) -> LLMResult:
    return LLMResult(
        generations=[list(map(_emptied, choices)) for choices in result.generations],
        llm_output=_accounting(result.llm_output),
    )


def _emptied(generation: Generation) -> Generation:
    info = _accounting(generation.generation_info)
    if not isinstance(message := getattr(generation, "message", None), AIMessage):
        return Generation(text="", generation_info=info)
    empty = AIMessage(
        "",
        id=message.id,
        usage_metadata=message.usage_metadata,
        response_metadata=_accounting(message.response_metadata),
    )
    return ChatGeneration(message=empty, generation_info=info)


def _accounting(metadata: Mapping[str, Any] | None) -> dict[str, Any]:
    """Other keys, such as logprobs, can spell out the text."""
    return {key: value for key, value in (metadata or {}).items() if key in _ACCOUNTING}


_NOT_A_MODELS_WORDS = ("on_retriever_", "on_tool_", "on_retry", "on_custom_event")
_EMPTIED: dict[str, Callable[..., tuple[Any, ...]]] = {
    "on_chat_model_start": lambda model, prompts: (model, [[HumanMessage("")] for _ in prompts]),
    "on_llm_start": lambda model, prompts: (model, [""] * len(prompts)),
    "on_llm_end": lambda result: (_usage_alone(result),),
    "on_llm_error": lambda error: (error,),
    "on_chain_start": lambda chain, inputs: (chain, {}),
    "on_chain_end": lambda outputs: ({},),
    "on_chain_error": lambda error: (error,),
}
"""What each hook gets in place of its arguments. Any other hook, such as for tokens, is silent."""


def heard_first(handler: BaseCallbackHandler, config: RunnableConfig) -> RunnableConfig:
    given = config.get("callbacks")
    if not isinstance(given, BaseCallbackManager):
        return {**config, "callbacks": [handler, *(given or ())]}
    manager = given.copy()
    manager.handlers = [handler, *manager.handlers]
    manager.inheritable_handlers = [handler, *manager.inheritable_handlers]
    return {**config, "callbacks": manager}


class KeyScrubber(BaseCallbackHandler):
    """Takes keys out of an error, since a server may quote one and tracers record its words."""

    run_inline = sees_withheld_text = True
    ignore_chat_model = ignore_chain = True

    def __init__(self, secrets: Callable[[], Sequence[str]]) -> None:
        self._secrets = secrets

    def on_llm_error(self, error: BaseException, **kwargs: Any) -> None:
        secrets, seen = self._secrets(), set()
        cause: BaseException | None = error
        while cause and id(cause) not in seen:
            seen.add(id(cause))
            cause.args = tuple(scrub_within(cause.args, secrets))
            for name in {"message", "body", "details"} & set(vars(cause)):
                setattr(cause, name, scrub_within(getattr(cause, name), secrets))
            cause = cause.__cause__ or cause.__context__
        for generation in itertools.chain(*getattr(kwargs.get("response"), "generations", ())):
            if message := getattr(generation, "message", None):
                message.response_metadata = scrub_within(message.response_metadata, secrets)


class Choices(BaseCallbackHandler):
    """`invoke` returns the first choice alone, but its callbacks see all `n`."""

    run_inline = sees_withheld_text = True

    def __init__(self) -> None:
        self.others: list[AIMessage] = []

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        given = [one.message for one in response.generations[0] if isinstance(one, ChatGeneration)]
        # With several choices LangChain leaves this off them, and usage callbacks count nothing.
        given[0].response_metadata = {**(response.llm_output or {}), **given[0].response_metadata}
        self.others = [message for message in given[1:] if isinstance(message, AIMessage)]
        for message in self.others:
            # They share a response id, which would mark equal answers as cached.
            message.response_metadata.pop("id", None)
