"""Checks `litellm_params`, and resolves their `os.environ/` references."""

from __future__ import annotations

import os
from collections.abc import Mapping
from datetime import date
from typing import Any

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.models.litellm.loop import load_litellm, quiet_litellm

_FROM_ENVIRONMENT = "os.environ/"


def checked_params(given: str | Mapping[str, Any]) -> dict[str, Any]:
    params = {"model": given} if isinstance(given, str) else given
    if not isinstance(params.get("model"), str) or not params["model"].strip():
        raise SettingsError(
            'litellm_params need a model name, as in {"model": "anthropic/claude-haiku-4-5"}.'
        )
    resolved: dict[str, Any] = _resolve(params, params["model"])
    _require_provider_and_key(resolved)
    return resolved


def _resolve(value: Any, model: str) -> Any:
    if isinstance(value, Mapping):
        return {key: _resolve(item, model) for key, item in value.items()}
    if isinstance(value, date):
        # YAML reads an unquoted api_version, such as 2024-10-21, as a date.
        return value.isoformat()
    if not (isinstance(value, str) and value.startswith(_FROM_ENVIRONMENT)):
        return value
    variable = value.removeprefix(_FROM_ENVIRONMENT)
    if not os.environ.get(variable):
        raise SettingsError(f"{model} needs the environment variable {variable}. Set it.")
    return os.environ[variable]


def _require_provider_and_key(params: Mapping[str, Any]) -> None:
    litellm, model = load_litellm(), params["model"]
    address = params.get("api_base") or params.get("base_url")
    try:
        provider = provider_of(params)
    except litellm.BadRequestError:
        raise SettingsError(
            f"litellm does not know the provider of {model!r}. Write it as provider/model, such "
            f"as 'openai/{model}' for an OpenAI-compatible server."
        ) from None
    if (
        address
        or params.get("api_key")
        or litellm.api_key
        or getattr(litellm, f"{provider}_key", 0)
    ):
        return
    # Other missing settings, such as cloud credentials, may come from a file or a role.
    missing = litellm.validate_environment(model)["missing_keys"]
    if missing and all(name.endswith("_API_KEY") for name in missing):
        raise SettingsError(
            f"{model} has no key. Set {' or '.join(missing)}, or give api_key in its params."
        )


def provider_of(params: Mapping[str, Any]) -> str:
    address = params.get("api_base") or params.get("base_url")
    with quiet_litellm() as litellm:
        found = litellm.get_llm_provider(
            params["model"], params.get("custom_llm_provider"), address
        )
    return str(found[1])
