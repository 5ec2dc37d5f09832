"""Callback handlers that see a request's outcome before any of the user's handlers does."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import RunnableConfig

from uncertainty_guard.core.secrets import scrub_within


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
