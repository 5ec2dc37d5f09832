"""Looks through `bind`, `with_retry`, `with_fallbacks` and configurable fields, to the models."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableConfig, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.configurable import DynamicRunnable
from langchain_core.runnables.retry import RunnableRetry

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.models.callbacks import textless_config

# `init_chat_model(configurable_fields=...)` makes one of these, which has no public way in.
CONFIGURABLE_MODEL = "_ConfigurableModel"
CHOOSE_MODEL = "_model"
_ID_FIELDS = ("model_name", "model", "model_id", "deployment_name")

Replace = Callable[[BaseChatModel, dict[str, Any]], Runnable[Any, Any]]


def rebuild(
    model: Any, replace: Replace, config: RunnableConfig, *, keep_retries: bool = True
) -> Runnable[Any, Any]:
    """The same wrappers, around `replace(chat model, the arguments bound to it)`."""

    def visit(part: Any, kwargs: Mapping[str, Any], config: RunnableConfig) -> Runnable[Any, Any]:
        if isinstance(part, BaseChatModel):
            return replace(part, dict(kwargs))
        if isinstance(part, RunnableBindingBase):
            inner = visit(part.bound, {**part.kwargs, **kwargs}, merge_configs(part.config, config))
            if isinstance(part, RunnableRetry) and not keep_retries:
                return inner
            changes = {"bound": inner, "kwargs": {}, "config": textless_config(part.config)}
            return part.model_copy(update=changes)
        if isinstance(part, RunnableWithFallbacks):
            first, *rest = (visit(branch, kwargs, config) for branch in part.runnables)
            return part.model_copy(update={"runnable": first, "fallbacks": rest})
        if isinstance(part, DynamicRunnable):
            return visit(part.prepare(config)[0], kwargs, config)
        if type(part).__name__ == CONFIGURABLE_MODEL:
            return visit(getattr(part, CHOOSE_MODEL)(config), kwargs, config)
        raise SettingsError(
            f"A {type(part).__name__} is not a chat model. Give a LangChain chat model, a litellm "
            "model name or a dict of litellm_params. To guard a whole chain, use guard.wrap(chain)."
        )

    return visit(model, {}, config)


def chat_models(model: Any, config: RunnableConfig) -> list[tuple[BaseChatModel, dict[str, Any]]]:
    """Each chat model inside with its bound arguments, the primary one first."""
    found = []

    def note(inner: BaseChatModel, kwargs: dict[str, Any]) -> BaseChatModel:
        found.append((inner, kwargs))
        return inner

    rebuild(model, note, config)
    return found


def model_id(model: BaseChatModel, bound: Mapping[str, Any] | None = None) -> str:
    """The model that requests ask for. Its run label, `name`, may say anything."""
    names = [(bound or {}).get("model"), getattr(model, "deployed_models", None)]
    names += [getattr(model, field, None) for field in _ID_FIELDS]
    return next((name for name in names if name and isinstance(name, str)), type(model).__name__)


def label_of(model: BaseChatModel) -> str:
    """What verdicts and logs call it."""
    names = (getattr(model, field, None) for field in ("name", *_ID_FIELDS[:3]))
    return next((name for name in names if name and isinstance(name, str)), type(model).__name__)
