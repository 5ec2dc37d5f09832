"""Several answers from one request, where a provider honours `n`."""

from __future__ import annotations

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables import RunnableConfig


class Choices(BaseCallbackHandler):
    """`invoke` returns the first choice alone, but its callbacks see them all."""

    run_inline = True

    def __init__(self) -> None:
        self.others: list[AIMessage] = []

    def listening(self, config: RunnableConfig) -> RunnableConfig:
        given = config.get("callbacks")
        manager = given.copy() if isinstance(given, BaseCallbackManager) else None
        if manager is None:
            return {**config, "callbacks": [self]}
        manager.handlers = [self, *manager.handlers]
        manager.inheritable_handlers = [self, *manager.inheritable_handlers]
        return {**config, "callbacks": manager}

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        given = [one.message for one in response.generations[0] if isinstance(one, ChatGeneration)]
        # With several choices LangChain leaves this off them, and usage callbacks count nothing.
        given[0].response_metadata = {**(response.llm_output or {}), **given[0].response_metadata}
        self.others = [message for message in given[1:] if isinstance(message, AIMessage)]
        for message in self.others:
            # They share a response id, which would mark equal answers as cached.
            message.response_metadata.pop("id", None)
