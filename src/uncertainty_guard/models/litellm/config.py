"""Peers from the `model_list` of a LiteLLM `config.yaml`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from langchain_core.language_models import BaseChatModel

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.models.litellm.model import LiteLLMModel

_LARGEST_CONFIG_BYTES = 4 * 1024 * 1024


def peers_from_config(
    path: str | os.PathLike[str], names: Sequence[str] | None = None
) -> list[BaseChatModel]:
    """The named entries, or every chat model. Entries that share a `model_name` are one peer."""
    path = Path(path)
    entries, credentials = _read(path, ())
    if names is None:
        names = [entry["model_name"] for entry in entries if _is_one_chat_model(entry)]
    if not names:
        raise SettingsError(f"No peer was chosen from {path}. Its model_list needs a chat model.")
    peers: list[BaseChatModel] = []
    for name in dict.fromkeys([names] if isinstance(names, str) else names):
        deployments = [entry["litellm_params"] for entry in entries if entry["model_name"] == name]
        if not deployments:
            known = ", ".join(dict.fromkeys(entry["model_name"] for entry in entries))
            raise SettingsError(f"{path} has no model_name {name!r}. It has: {known}.")
        params = [_with_credential(one, credentials, path) for one in deployments]
        peers.append(LiteLLMModel.from_params(*params, name=name))
    return peers


def _read(path: Path, including: tuple[Path, ...]) -> tuple[list[Any], dict[str, Any]]:
    config = _load(path)
    entries = _list(config, "model_list", path)
    for number, entry in enumerate(entries, start=1):
        if isinstance(entry, dict) and isinstance(entry.get("model_name"), int | float):
            entry["model_name"] = str(entry["model_name"])
        named = isinstance(entry, dict) and isinstance(entry.get("model_name"), str)
        if not named or not isinstance(entry.get("litellm_params"), dict):
            raise SettingsError(
                f"{path}: entry {number} of model_list needs a model_name and litellm_params."
            )
    credentials: dict[Any, Any] = {
        item.get("credential_name"): item.get("credential_values")
        for item in _list(config, "credential_list", path)
        if isinstance(item, dict)
    }
    for name in _list(config, "include", path):
        other = (path.parent / str(name)).resolve()
        if other in including:
            raise SettingsError(f"{path} includes {name} in a circle. Remove one include.")
        more_entries, more_credentials = _read(other, (*including, other))
        entries, credentials = entries + more_entries, credentials | more_credentials
    if not entries and not including:
        raise SettingsError(f"{path} has no model_list. Add one, with an entry for each peer.")
    return entries, credentials


def _load(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _LARGEST_CONFIG_BYTES:
            raise SettingsError(f"{path} is over 4 MiB, which is too large for a config.")
        config = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from None
    except (yaml.YAMLError, RecursionError) as error:
        # The parser's own message quotes the line, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise SettingsError(f"{path} is not valid UTF-8 YAML{place}. Mend it.") from None
    if not isinstance(config, dict):
        raise SettingsError(f"{path} has no model_list. Add one, with an entry for each peer.")
    return config


def _list(config: dict[str, Any], key: str, path: Path) -> list[Any]:
    value = config.get(key) or []
    if not isinstance(value, list):
        raise SettingsError(f"{path}: {key} must be a list. Start each entry with '- '.")
    return value


def _is_one_chat_model(entry: dict[str, Any]) -> bool:
    info = entry.get("model_info")
    mode = info.get("mode", "chat") if isinstance(info, dict) else "chat"
    return mode in ("chat", "responses") and "*" not in entry["model_name"]


def _with_credential(params: dict[str, Any], known: dict[str, Any], path: Path) -> dict[str, Any]:
    params = dict(params)
    if (name := params.pop("litellm_credential_name", None)) is None:
        return params
    if not isinstance(known.get(name), dict):
        raise SettingsError(f"{path} has no credential {name!r}. Add it to credential_list.")
    return {**known[name], **params}
