"""The one table of what particular providers need, each rule with its source.

Each has a test in tests/models/test_quirks.py. Some rules do no harm anywhere, and so are kept for
every provider by the code that the table names.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from uncertainty_guard.models.interruptible import interruptible
from uncertainty_guard.models.portable import calls_as_text, without_cache_marks
from uncertainty_guard.models.wrappers import model_id

SDK_HTTP_CLIENT = "_client"
"""Where the OpenAI and Anthropic SDKs keep their HTTP client. It has no public name."""


@dataclass
class Outgoing:
    """A request that is about to be sent. A quirk may change its messages and arguments."""

    model: BaseChatModel
    messages: Sequence[BaseMessage]
    kwargs: dict[str, Any]
    is_foreign: bool
    """Whether the conversation was another model's."""
    seconds_left: float | None
    """None for a draft, which is the user's own call."""


@dataclass(frozen=True)
class Quirk:
    rule: str
    source: str
    kept_by: str = ""
    """For a rule that is kept for every provider: where."""
    applies_to: Callable[[BaseChatModel], bool] = lambda _: False
    on_copy: Callable[[Any], dict[str, Any]] = lambda _: {}
    """The fields to change in the copy that samples are drawn from."""
    on_request: Callable[[Outgoing], None] = lambda _: None


def copy_changes(model: BaseChatModel) -> dict[str, Any]:
    changes = (quirk.on_copy(model) for quirk in QUIRKS.values() if quirk.applies_to(model))
    return {name: value for some in changes for name, value in some.items()}


def adjust(request: Outgoing) -> None:
    for quirk in QUIRKS.values():
        if quirk.applies_to(request.model):
            quirk.on_request(request)


def _of_type(pattern: str) -> Callable[[BaseChatModel], bool]:
    return lambda model: re.search(pattern, model._llm_type) is not None


def _is_on_openai_sdk(model: BaseChatModel) -> bool:
    return hasattr(getattr(model, "root_client", None), "with_options")


def _single_attempt_clients(model: Any) -> dict[str, Any]:
    changes = {}
    for root_name, name in (("root_client", "client"), ("root_async_client", "async_client")):
        if root := getattr(model, root_name, None):
            options: dict[str, Any] = {"max_retries": 0}
            if root_name == "root_client" and hasattr(root, SDK_HTTP_CLIENT):
                options["http_client"] = interruptible(getattr(root, SDK_HTTP_CLIENT))
            changes[root_name] = root.with_options(**options)
            changes[name] = changes[root_name].chat.completions
    return changes


def _interruptible_anthropic(model: Any) -> dict[str, Any]:
    # ChatAnthropic keeps its SDK client under the same name.
    inner = getattr(getattr(model, SDK_HTTP_CLIENT, None), SDK_HTTP_CLIENT, None)
    takes_one = inner and "http_client" in type(model).model_fields
    return {"http_client": interruptible(inner)} if takes_one else {}


def _end_by_the_deadline(request: Outgoing) -> None:
    if request.seconds_left is not None:
        request.kwargs["timeout"] = max(request.seconds_left, 0.001)


def _one_fresh_attempt(request: Outgoing) -> None:
    if request.seconds_left is not None:
        request.kwargs |= {"caching": False, "max_retries": 0}


def _sample_from_pipeline(request: Outgoing) -> None:
    if request.seconds_left is not None:
        settings = getattr(getattr(request.model, "llm", None), "pipeline_kwargs", None) or {}
        temperature = request.kwargs.get("temperature") or getattr(
            request.model, "temperature", None
        )
        kept = {k: v for k, v in settings.items() if k not in ("top_k", "top_p", "temperature")}
        heat = {"temperature": temperature} if temperature else {}
        request.kwargs["pipeline_kwargs"] = {**kept, "do_sample": True, **heat}


def _retell_calls(request: Outgoing) -> None:
    if request.is_foreign and request.model._llm_type != "litellm":
        # ChatOpenAI sends no `reasoning_content`, whatever a message holds.
        request.messages = calls_as_text(request.messages)
    elif request.is_foreign:
        blank = {"additional_kwargs": {"reasoning_content": " "}}
        request.messages = [
            m.model_copy(update=blank) if m.type == "ai" else m for m in request.messages
        ]


def _served_by(model: BaseChatModel) -> str:
    """A proxy's alias says nothing of the model behind it."""
    return (getattr(model, "served_by", None) or model_id(model)).casefold()


def is_claude(model: BaseChatModel) -> bool:
    """Whether it is asked in Claude's own format."""
    by_litellm = model._llm_type == "litellm" and "claude" in _served_by(model)
    return by_litellm or model._llm_type.startswith("anthropic-chat")


def _drop_cache_marks(request: Outgoing) -> None:
    if request.is_foreign:
        request.messages = list(map(without_cache_marks, request.messages))


def _without_logprobs(request: Outgoing) -> None:
    if request.kwargs.get("logprobs") is True:
        request.kwargs = {k: v for k, v in request.kwargs.items() if "logprobs" not in k}


QUIRKS = {
    "call_ids": Quirk(
        "Mistral takes only call ids of 9 letters or digits, and OpenAI none over 40 characters.",
        "https://github.com/langchain-ai/langchain/pull/24668; litellm issue 11392",
        kept_by="portable.portable_messages",
    ),
    "tool_results": Quirk(
        "OpenAI takes a tool's message only after its call, and only with text in it.",
        "ChatCompletionToolMessageParam, in the openai package",
        kept_by="portable.portable_messages",
    ),
    "documents": Quirk(
        "Chat Completions has no block for a plain-text document.",
        "ChatCompletionContentPartParam, in the openai package",
        kept_by="portable.portable_block",
    ),
    "signed_thinking": Quirk(
        "Claude refuses thinking that was signed for another prompt.",
        'Anthropic, "Preserved thinking"',
        kept_by="portable.without_signed_thinking",
    ),
    "own_thinking": Quirk(
        "Claude needs its own thinking back with the result of a tool.",
        'Anthropic, "Thinking in tool and multi-turn workflows"',
        kept_by="litellm.messages",
    ),
    "forced_tool": Quirk(
        "New Claude models, and any Claude that thinks, refuse to be made to call a tool.",
        'Anthropic, "What\'s new in Claude Opus 5.5"',
        kept_by="output_spec.OutputSpec.unforced",
    ),
    "strict_tools": Quirk(
        "Beside a response format, the OpenAI SDK takes only strict tools.",
        "validate_input_tools, in the openai package",
        kept_by="output_spec.OutputSpec.portable",
    ),
    "provider_tools": Quirk(
        "A provider's built-in tools mean nothing to another.",
        "convert_to_openai_tool, in langchain-core",
        kept_by="tools.as_functions",
    ),
    "retry_delay": Quirk(
        "Gemini says how long to wait in the body of its error, and not in a header.",
        "google.rpc.RetryInfo",
        kept_by="resilience.retrying",
    ),
    "cache_marks": Quirk(
        "Claude caches a prompt only up to a `cache_control` mark, which other APIs do not have.",
        'Anthropic, "Prompt caching"',
        applies_to=lambda model: not is_claude(model),
        on_request=_drop_cache_marks,
    ),
    "reasoning_content": Quirk(
        "DeepSeek refuses earlier calls that come without its own reasoning.",
        "https://api-docs.deepseek.com/guides/thinking_mode",
        applies_to=lambda model: "deepseek" in _served_by(model),
        on_request=_retell_calls,
    ),
    "sdk_retries": Quirk(
        "The OpenAI SDK retries by itself, which would multiply our own retries.",
        "max_retries, in the openai package",
        applies_to=_is_on_openai_sdk,
        on_copy=_single_attempt_clients,
    ),
    "sdk_timeout": Quirk(
        "A sync request cannot be interrupted, and by default may stay silent for ten minutes.",
        "DEFAULT_TIMEOUT, in the openai and anthropic packages",
        applies_to=lambda model: _is_on_openai_sdk(model) or model._llm_type == "anthropic-chat",
        on_request=_end_by_the_deadline,
    ),
    "anthropic_drip": Quirk(
        "The SDK's timeout starts again with each byte, so a slow reply may never end.",
        "Timeouts, in the HTTPX manual",
        applies_to=_of_type("^anthropic-chat$"),
        on_copy=_interruptible_anthropic,
    ),
    "google_retries": Quirk(
        'Google\'s client reads 0 retries as "use the default", and 1 as a single attempt.',
        "max_retries, in langchain-google-genai",
        applies_to=_of_type("google"),
        on_copy=lambda _: {"max_retries": 1},
    ),
    "google_logprobs": Quirk(
        "Gemini refuses `logprobs` without `responseLogprobs`, and LangChain keeps neither result.",
        "GenerationConfig, in the Gemini API",
        applies_to=_of_type("chat-google"),
        on_request=_without_logprobs,
    ),
    "chat_litellm": Quirk(
        "ChatLiteLLM leaves litellm's cache and the SDK's retries on.",
        "langchain-litellm",
        applies_to=_of_type("^litellm-"),
        on_request=_one_fresh_attempt,
    ),
    "greedy_pipeline": Quirk(
        "A local Hugging Face pipeline is greedy, whatever the chat model's temperature.",
        "HuggingFacePipeline, in langchain-huggingface",
        applies_to=lambda model: hasattr(getattr(model, "llm", None), "pipeline"),
        on_request=_sample_from_pipeline,
    ),
}
