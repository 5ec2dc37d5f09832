"""Stops LLM applications from giving confident wrong answers.

Only the names below, `uncertainty_guard.evaluation` and `uncertainty_guard.testing` are public.
They load on first use, so that scoring alone needs neither LangChain nor litellm.
"""

from __future__ import annotations

import logging
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uncertainty_guard.adapters.middleware import UncertaintyMiddleware as UncertaintyMiddleware
    from uncertainty_guard.adapters.proxy.guardrail import (
        UncertaintyGuardrail as UncertaintyGuardrail,
    )
    from uncertainty_guard.adapters.remote_embeddings import RemoteEmbeddings as RemoteEmbeddings
    from uncertainty_guard.adapters.telemetry import UncertaintyTelemetry as UncertaintyTelemetry
    from uncertainty_guard.callbacks import collect_verdicts as collect_verdicts
    from uncertainty_guard.errors import AbstentionError as AbstentionError
    from uncertainty_guard.errors import InputError as InputError
    from uncertainty_guard.errors import SettingsError as SettingsError
    from uncertainty_guard.guard import UncertaintyGuard as UncertaintyGuard
    from uncertainty_guard.local import LocalChatModel as LocalChatModel
    from uncertainty_guard.log import UncertaintyLog as UncertaintyLog
    from uncertainty_guard.policy import Policy as Policy
    from uncertainty_guard.routes.custom import Case as Case
    from uncertainty_guard.routes.escalate import Escalate as Escalate
    from uncertainty_guard.routes.final import Abstain as Abstain
    from uncertainty_guard.routes.final import Flag as Flag
    from uncertainty_guard.routes.retrieve import Retrieve as Retrieve
    from uncertainty_guard.routes.review import HumanReview as HumanReview
    from uncertainty_guard.sampling.litellm_config import peers_from_config as peers_from_config
    from uncertainty_guard.verdict import Verdict as Verdict

_HOMES = {
    "Abstain": "routes.final",
    "AbstentionError": "errors",
    "Case": "routes.custom",
    "Escalate": "routes.escalate",
    "Flag": "routes.final",
    "HumanReview": "routes.review",
    "InputError": "errors",
    "LocalChatModel": "local",
    "Policy": "policy",
    "RemoteEmbeddings": "adapters.remote_embeddings",
    "Retrieve": "routes.retrieve",
    "SettingsError": "errors",
    "UncertaintyGuard": "guard",
    "UncertaintyGuardrail": "adapters.proxy.guardrail",
    "UncertaintyLog": "log",
    "UncertaintyMiddleware": "adapters.middleware",
    "UncertaintyTelemetry": "adapters.telemetry",
    "Verdict": "verdict",
    "collect_verdicts": "callbacks",
    "peers_from_config": "sampling.litellm_config",
}

# A star import must work without the extras.
_NEEDING_EXTRAS = {"UncertaintyGuardrail", "UncertaintyMiddleware", "UncertaintyTelemetry"}
__all__ = [name for name in _HOMES if name not in _NEEDING_EXTRAS]

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
