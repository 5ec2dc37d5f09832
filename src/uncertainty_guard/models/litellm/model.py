"""A litellm model as a LangChain chat model, so that it is traced and counted like one."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from langchain_core import exceptions
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.output_parsers import JsonOutputParser
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import PrivateAttr

from uncertainty_guard.core.secrets import scrub, scrub_within, secrets_in, status_code
from uncertainty_guard.models.litellm.loop import HIDDEN_PARAMS, load_litellm, start_completion
from uncertainty_guard.models.litellm.messages import as_message, to_litellm
from uncertainty_guard.models.litellm.params import checked_params, provider_of
from uncertainty_guard.models.output_spec import OutputSpec, Structured
from uncertainty_guard.models.quirks import is_claude
from uncertainty_guard.models.resilience import response_headers
from uncertainty_guard.models.runtime import ASYNC, BLOCKING, Runtime, block_on
from uncertainty_guard.models.sampling_copy import sampling_kwargs
from uncertainty_guard.models.tools import as_functions

_ONE_FRESH_ATTEMPT = {"caching": False, "num_retries": 0, "max_retries": 0}
_NO_CACHE = {"no-cache": True, "no-store": True}
_BY_STATUS = {
    400: exceptions.ModelInvalidRequestError,
    401: exceptions.ModelAuthenticationError,
    403: exceptions.ModelPermissionDeniedError,
    404: exceptions.ModelNotFoundError,
    408: exceptions.ModelTimeoutError,
    422: exceptions.ModelInvalidRequestError,
    429: exceptions.ModelRateLimitError,
}


class LiteLLMModel(BaseChatModel):
    model_name: str
    temperature: float | None = None
    n: int | None = None
    """Never set: it shows that a request may ask for several choices."""
    max_retries: int | None = None
    """0 marks a sampling copy, which the guard retries itself."""

    # Private, so that no repr, trace or dump can show a key.
    _deployments: tuple[dict[str, Any], ...] = PrivateAttr()
    _provider: str | None = PrivateAttr(default=None)
    _turns: Iterator[int] = PrivateAttr(default_factory=itertools.count)

    @classmethod
    def from_params(cls, *given: str | Mapping[str, Any], name: str | None = None) -> LiteLLMModel:
        """Several deployments are one model, and take requests in turn."""
        deployments = tuple(map(checked_params, given))
        model = cls(model_name=name or deployments[0]["model"])
        model._deployments = deployments
        model._provider = provider_of(deployments[0])
        model.profile = _profile(deployments[0]["model"])
        return model

    @property
    def deployed_models(self) -> str:
        return " or ".join(sorted({one["model"] for one in self._deployments}))

    @property
    def served_by(self) -> str:
        return self.deployed_models

    @property
    def request_settings(self) -> dict[str, Any]:
        return dict(self._deployments[0])

    @property
    def takes_store(self) -> bool:
        return self._provider in ("openai", "azure", "litellm_proxy", None)

    @property
    def _llm_type(self) -> str:
        return "litellm"

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"model": self.model_name}

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: Any = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        if tool_choice in ("any", True):
            tool_choice = "required"
        elif isinstance(tool_choice, str) and tool_choice not in ("auto", "none", "required"):
            tool_choice = {"type": "function", "function": {"name": tool_choice}}
        strict = kwargs.pop("strict", None)
        formatted = [
            # litellm passes a provider's own tool on as it is.
            convert_to_openai_tool(tool, strict=strict) if as_functions(tool) else tool
            for tool in tools
        ]
        given = {"tools": formatted, "tool_choice": tool_choice}
        return self.bind(**{name: value for name, value in given.items() if value}, **kwargs)

    def with_structured_output(
        self, schema: Any, *, include_raw: bool = False, **kwargs: Any
    ) -> Runnable[LanguageModelInput, Any]:
        """Asks for JSON text or a forced call. The guard reads the reply itself."""
        name, parameters = OutputSpec(structured=Structured(schema)).output or ("", {})
        if kwargs.get("method") == "json_mode":
            return self.bind(response_format={"type": "json_object"}) | JsonOutputParser()
        if kwargs.get("method") == "json_schema":
            wanted = {"type": "json_schema", "json_schema": {"name": name, "schema": parameters}}
            return self.bind(response_format=wanted) | JsonOutputParser()
        tool = {"name": name, "parameters": parameters}
        return self.bind_tools([tool], tool_choice=name) | _first_arguments

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return block_on(self._complete(BLOCKING, messages, stop, kwargs))

    async def _agenerate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return await self._complete(ASYNC, messages, stop, kwargs)

    async def _complete(
        self, io: Runtime, messages: list[BaseMessage], stop: Any, kwargs: dict[str, Any]
    ) -> ChatResult:
        params = self._params() | kwargs | ({"stop": stop} if stop else {})
        params["messages"] = to_litellm(messages, self._provider, is_claude=is_claude(self))
        try:
            response = await self._send(io, params)
        except Exception as error:
            secrets = [secret for one in self._deployments for secret in secrets_in(one)]
            failure = _without_keys(error, secrets)
        else:
            data = response.model_dump(warnings=False)
            hidden = {**getattr(response, HIDDEN_PARAMS)}
            hidden["custom_llm_provider"] = self._provider or hidden.get("custom_llm_provider")
            replies = (as_message(data, one, hidden) for one in data["choices"])
            return ChatResult(generations=[ChatGeneration(message=reply) for reply in replies])
        # Outside the handler, so that the original is not kept as its context.
        raise failure

    async def _send(self, io: Runtime, params: dict[str, Any]) -> Any:
        return await io.result(start_completion(params))

    def _params(self) -> dict[str, Any]:
        params = self._deployments[next(self._turns) % len(self._deployments)]
        if self.max_retries != 0:
            return {**params, "stream": False}
        params = sampling_kwargs({**params, "temperature": None}, self.temperature)
        if params["model"].startswith("litellm_proxy/"):
            params["extra_body"] = {**params.get("extra_body", {}), "cache": _NO_CACHE}
        return {**params, **_ONE_FRESH_ATTEMPT, "cache": dict(_NO_CACHE)}


def _first_arguments(message: AIMessage) -> dict[str, Any]:
    return message.tool_calls[0]["args"]


def _profile(name: str) -> Any:
    """From the price list alone, since `get_model_info` may ask the provider's server."""
    known = load_litellm().model_cost
    info = known.get(name) or known.get(name.partition("/")[2]) or {}
    names = {
        "image_inputs": "supports_vision",
        "max_input_tokens": "max_input_tokens",
        "max_output_tokens": "max_output_tokens",
    }
    found = {ours: info[theirs] for ours, theirs in names.items() if theirs in info}
    return found if found and info.get("mode") in ("chat", "responses") else None


class ProviderError(Exception):
    """An error of litellm's without its keys, which it can quote and traces would record.

    It is also of litellm's class and of LangChain's, so that handlers of either catch it.
    """

    def __init__(self, error: Exception, secrets: Sequence[str]) -> None:
        self.message = scrub(str(error), secrets)
        self.args = (self.message,)
        self.status_code = status_code(error)
        for name in ("model", "llm_provider", "code", "param", "type"):
            setattr(self, name, scrub_within(getattr(error, name, None), secrets))
        # These hold the request, with its headers.
        self.request = self.response = self.body = None
        headers = response_headers(error).items()
        self.litellm_response_headers = {k: v for k, v in headers if k.startswith("retry-after")}

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.message!r})"


def _without_keys(error: Exception, secrets: Sequence[str]) -> ProviderError:
    code = status_code(error) or 0
    general = _BY_STATUS.get(code, exceptions.ModelAPIError if code >= 500 else Exception)
    if isinstance(error, load_litellm().ContextWindowExceededError):
        general = exceptions.ContextOverflowError
    own: type = type(error)
    return _both(own, general)(error, secrets)


@cache
def _both(own: type, general: type) -> type[ProviderError]:
    bases = (base for base in (own, general) if base is not Exception)
    return type(own.__name__, (ProviderError, *bases), {})
