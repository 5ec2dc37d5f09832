"""Copies of the user's model whose answers are independent draws. The original never changes."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from langchain_core.language_models import BaseChatModel

# Each of these makes draws repeat, or asks for more than the one answer that is read.
_NARROWING = ("seed", "random_seed", "top_k", "top_p", "min_p", "n", "best_of", "stream")
_NESTED_SETTINGS = (
    "model_kwargs",
    "extra_body",
    "options",
    "generation_config",
    "pipeline_kwargs",
    "additional_model_request_fields",
)


def without_streaming(model: BaseChatModel) -> BaseChatModel:
    if getattr(model, "streaming", False) is not True:
        return model
    return model.model_copy(update={"streaming": False, "disable_streaming": True})


def sampling_copy(model: BaseChatModel, temperature: float | None) -> BaseChatModel:
    """A temperature of None leaves the parameter out of the request."""
    fields = type(model).model_fields
    changes: dict[str, Any] = {"cache": False, "disable_streaming": True}
    changes |= {
        name: fields[name].get_default(call_default_factory=True)
        for name in _NARROWING
        if name in fields and not fields[name].is_required()
    }
    changes |= {
        name: sampling_kwargs(getattr(model, name), temperature)
        for name in _NESTED_SETTINGS
        if isinstance(getattr(model, name, None), Mapping)
    }
    # Google's client reads 0 as "use the default", and 1 as a single attempt.
    no_retries = 1 if "google" in model._llm_type else 0
    own = {"temperature": temperature, "streaming": False, "do_sample": True}
    changes |= {k: v for k, v in {**own, "max_retries": no_retries}.items() if k in fields}
    copy = model.model_copy(update=changes | _clients_without_retries(model))
    # Some models build their client on first use, from the settings that were just changed.
    for name in list(vars(copy)):
        if isinstance(getattr(type(copy), name, None), cached_property):
            del vars(copy)[name]
    return copy


def sampling_kwargs(kwargs: Mapping[str, Any], temperature: float | None) -> dict[str, Any]:
    changed = {
        key: sampling_kwargs(value, temperature)
        if key in _NESTED_SETTINGS and isinstance(value, Mapping)
        else value
        for key, value in kwargs.items()
        if key not in (*_NARROWING, "temperature", "mcp_servers")
    }
    if "temperature" in kwargs and temperature is not None:
        changed["temperature"] = temperature
    if "do_sample" in kwargs:
        changed["do_sample"] = True
    if isinstance(tools := changed.get("tools"), list):
        # The provider runs remote tools itself, and a sample's call must never run.
        changed["tools"] = [tool for tool in tools if not _is_remote(tool)]
    return changed


def request_kwargs(
    model: BaseChatModel, temperature: float | None, seconds_left: float
) -> dict[str, Any]:
    """What a copy cannot carry, and so goes with each request."""
    kwargs: dict[str, Any] = {}
    if temperature is not None and "temperature" not in type(model).model_fields:
        kwargs["temperature"] = temperature
    if hasattr(model, "root_client") or model._llm_type == "anthropic-chat":
        # A thread cannot be interrupted, so its request has to end by itself.
        kwargs["timeout"] = max(seconds_left, 0.001)
    if model._llm_type.startswith("litellm-"):
        kwargs |= {"caching": False, "max_retries": 0}
    if hasattr(pipeline := getattr(model, "llm", None), "pipeline"):
        # A local Hugging Face pipeline is greedy, whatever the chat model's temperature.
        settings = getattr(pipeline, "pipeline_kwargs", None) or {}
        wanted = {**settings, "do_sample": True, "temperature": temperature}
        kwargs["pipeline_kwargs"] = sampling_kwargs(wanted, temperature)
    return kwargs


def _clients_without_retries(model: BaseChatModel) -> dict[str, Any]:
    """The OpenAI SDK retries by itself, which would multiply our own retries."""
    clients = {}
    for root_name, name in (("root_client", "client"), ("root_async_client", "async_client")):
        root: Any = getattr(model, root_name, None)
        if hasattr(root, "with_options"):
            clients[root_name] = root.with_options(max_retries=0)
            clients[name] = clients[root_name].chat.completions
    return clients


def _is_remote(tool: Any) -> bool:
    return isinstance(tool, Mapping) and str(tool.get("type", "")).startswith("mcp")
