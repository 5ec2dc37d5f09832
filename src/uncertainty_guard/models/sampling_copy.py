"""Copies of the user's model whose answers are independent draws. The original never changes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Set
from functools import cached_property
from typing import Any

from langchain_core.language_models import BaseChatModel

from uncertainty_guard.models.quirks import copy_changes
from uncertainty_guard.models.tools import may_have_effects

# Each of these makes draws repeat, or asks for more than the one answer that is read.
_NARROWING = ("seed", "random_seed", "top_k", "top_p", "min_p", "n", "best_of", "stream")
# With these the provider runs tools on something that lasts, or adds to a stored conversation.
_LASTING = ("mcp_servers", "container", "reuse_last_container", "conversation")
WITHHELD_FROM_SAMPLES = frozenset((*_NARROWING, *_LASTING))
_SHAPING = ("stop", "stop_sequences", "response_format", "format", "response_schema", "functions")
_SHAPING_MORE = ("response_mime_type", "output_format", "function_call", "logprobs", "top_logprobs")
_WITHHELD_FROM_JUDGES = frozenset(
    ("n", "best_of", "stream", "previous_response_id", *_LASTING, *_SHAPING, *_SHAPING_MORE)
)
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
    own = {"temperature": temperature, "do_sample": True}
    return _copy(model, WITHHELD_FROM_SAMPLES, own, lambda some: sampling_kwargs(some, temperature))


def judging_copy(model: BaseChatModel) -> BaseChatModel:
    return _copy(model, _WITHHELD_FROM_JUDGES, {}, judging_kwargs)


def judging_kwargs(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: judging_kwargs(value)
        if key in _NESTED_SETTINGS and isinstance(value, Mapping)
        else value
        for key, value in kwargs.items()
        if key not in _WITHHELD_FROM_JUDGES and "tool" not in key
    }


def _copy(
    model: BaseChatModel,
    withheld: Set[str],
    own: Mapping[str, Any],
    of_nested: Callable[[Mapping[str, Any]], dict[str, Any]],
) -> BaseChatModel:
    fields = type(model).model_fields
    changes: dict[str, Any] = {"cache": False, "disable_streaming": True}
    changes |= {
        name: fields[name].get_default(call_default_factory=True)
        for name in withheld
        if name in fields and not fields[name].is_required()
    }
    changes |= {
        name: of_nested(getattr(model, name))
        for name in _NESTED_SETTINGS
        if isinstance(getattr(model, name, None), Mapping)
    }
    own = {**own, "streaming": False, "max_retries": 0}
    changes |= {name: value for name, value in own.items() if name in fields}
    copy = model.model_copy(update=changes | copy_changes(model))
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
        if key not in WITHHELD_FROM_SAMPLES and key != "temperature"
    }
    if "temperature" in kwargs and temperature is not None:
        changed["temperature"] = temperature
    if "do_sample" in kwargs:
        changed["do_sample"] = True
    if isinstance(tools := changed.get("tools"), list):
        changed["tools"] = [tool for tool in tools if not may_have_effects(tool)]
        if tools and not changed["tools"]:
            changed = {k: v for k, v in changed.items() if "tool" not in k}
    return changed


def loses_tools(settings: Mapping[str, Any]) -> bool:
    """Whether samples go without some tool of the draft's, since running it could do harm."""
    tools = settings.get("tools") or ()
    return any(map(settings.get, _LASTING)) or any(map(may_have_effects, tools))


def settings_of(model: BaseChatModel, *arguments: Mapping[str, Any]) -> dict[str, Any]:
    """All that a request is sent with, in one flat dict, wherever each part was given."""
    return flattened(vars(model), getattr(model, "request_settings", {}), *arguments)


def flattened(*settings: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for given in settings:
        nested = (given[name] for name in _NESTED_SETTINGS if isinstance(given.get(name), Mapping))
        for some in (given, *nested):
            flat |= {name: value for name, value in some.items() if value is not None}
    return flat
