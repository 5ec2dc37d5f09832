"""The parameters that the guard adds to a request, and which of them a model refuses."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Mapping, Set
from typing import Any

from langchain_core.language_models import BaseChatModel

from uncertainty_guard.core.secrets import status_code
from uncertainty_guard.models.resilience import is_an_outage
from uncertainty_guard.models.sampling_copy import settings_of
from uncertainty_guard.models.wrappers import model_id

_REMEMBERED_SECONDS = 600
"""A refusal may have been a gateway's bad moment, or the prompt quoted back, so it is forgotten."""
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")

# In the order in which they are given up: refusing the first still leaves the second.
_MENTIONS = {
    "top_logprobs": re.compile(r"top.?log.?prob", re.I),
    "logprobs": re.compile(r"log.?prob", re.I),
    "temperature": re.compile(r"temperature", re.I),
    "stop": re.compile(r"""['"`]stop['"`]|stop.sequence""", re.I),
    "tool_choice": re.compile(r"tool.?choice|forced? tool", re.I),
    "max_tokens": re.compile(r"max.?(completion.|output.)?tokens", re.I),
    "store": re.compile(r"\bstore\b", re.I),
}


class Refusals:
    """What each model behind one client has lately refused."""

    def __init__(self) -> None:
        self._until: dict[tuple[str, str], float] = {}

    def note(self, model: BaseChatModel, parameters: Iterable[str]) -> None:
        for name in parameters:
            self._until[model_id(model), name] = time.monotonic() + _REMEMBERED_SECONDS

    def of(self, model: BaseChatModel) -> set[str]:
        return {name for owner, name in self._current() if owner == model_id(model)}

    def worth_telling(self) -> list[str]:
        """Those that may make its answers worse evidence."""
        told = {"top_logprobs", "logprobs", "temperature", "stop"}
        return sorted({name for _, name in self._current()} & told)

    def _current(self) -> list[tuple[str, str]]:
        return [key for key, until in list(self._until.items()) if until > time.monotonic()]


def refused_parameter(error: Exception, sent: Mapping[str, Any]) -> str | None:
    """The parameter of ours that an error is about, if any."""
    if not is_an_outage(error):
        # Servers word their refusal of `n` in too many ways to match.
        suspects, otherwise = list(_MENTIONS), "n" if "n" in sent else None
    else:
        # llama.cpp and litellm's gateways answer 500 to logprobs that they cannot give.
        suspects, otherwise = ["top_logprobs", "logprobs"] * (status_code(error) == 500), None
    said = str(error)
    return next(
        (name for name in suspects if name in sent and _MENTIONS[name].search(said)), otherwise
    )


def without(optional: Mapping[str, Any], refused: Set[str]) -> dict[str, Any]:
    gone = {*refused, "top_logprobs"} if "logprobs" in refused else refused
    return {name: value for name, value in optional.items() if name not in gone}


def fitted_to(
    model: BaseChatModel, bound: Mapping[str, Any], optional: Mapping[str, Any]
) -> dict[str, Any]:
    """Less those that the model has its own value for, or no place for."""
    unwanted = {
        "top_logprobs": settings_of(model, bound).get("top_logprobs"),
        "max_tokens": has_token_limit(model, bound),
        "store": not getattr(model, "takes_store", "store" in type(model).model_fields),
    }
    return {name: value for name, value in optional.items() if not unwanted.get(name)}


def token_limit(settings: Mapping[str, Any]) -> int | None:
    given = map(settings.get, _TOKEN_LIMITS)
    return next((limit for limit in given if isinstance(limit, int) and limit > 0), None)


def has_token_limit(model: BaseChatModel, bound: Mapping[str, Any]) -> bool:
    return token_limit(chosen_settings(model, bound)) is not None


def chosen_settings(model: BaseChatModel, *arguments: Mapping[str, Any]) -> dict[str, Any]:
    """As `settings_of`, less a token limit that is only the client's default."""
    most = (model.profile or {}).get("max_output_tokens")
    settings = settings_of(model, *arguments)
    return {k: v for k, v in settings.items() if k not in _TOKEN_LIMITS or v != most}


def with_token_limit(
    model: BaseChatModel, limit: int, kwargs: Mapping[str, Any]
) -> tuple[BaseChatModel, dict[str, Any]]:
    """Each client has its own name for the limit, and not all take it as an argument."""
    if name := next((name for name in _TOKEN_LIMITS if name in type(model).model_fields), None):
        return model.model_copy(update={name: limit}), dict(kwargs)
    return model, {**kwargs, "max_tokens": limit}
