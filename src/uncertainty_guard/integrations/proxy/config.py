"""Turns the guardrail's YAML into a guard for each model that clients ask for."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal

from langchain_core.callbacks import BaseCallbackHandler
from pydantic import BaseModel, ConfigDict, ValidationError

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.estimators.methods import auto_methods
from uncertainty_guard.guard.build import build_engine
from uncertainty_guard.guard.chat_model import UncertaintyGuard
from uncertainty_guard.guard.engine import Engine
from uncertainty_guard.guard.settings import Names, checked_settings, settings_error
from uncertainty_guard.integrations.remote_embeddings import RemoteEmbeddings
from uncertainty_guard.models.litellm.model import LiteLLMModel
from uncertainty_guard.models.runtime import Runtime
from uncertainty_guard.models.sampling_copy import WITHHELD_FROM_SAMPLES, sampling_kwargs
from uncertainty_guard.routes.abstain import ABSTENTION, Abstain
from uncertainty_guard.routes.clarify import Clarify
from uncertainty_guard.routes.escalate import Escalate
from uncertainty_guard.routes.flag import Flag
from uncertainty_guard.routes.revise import Revise
from uncertainty_guard.routes.trim import LEFT_OUT, Trim
from uncertainty_guard.scoring.policy import Policy
from uncertainty_guard.tracing.log import UncertaintyLog

_MOST_MODELS_KEPT = 64


def _router() -> Any:
    from litellm.proxy import proxy_server

    return proxy_server.llm_router


class RouterModel(LiteLLMModel):
    """A model of the proxy's `model_list`, called through the router, which runs no guardrail."""

    @classmethod
    def named(cls, name: str) -> RouterModel:
        model = cls(model_name=name)
        model._deployments = ({"model": name},)
        return model

    @property
    def served_by(self) -> str:
        """The models behind the alias, which a provider's quirks go by."""
        return " or ".join(one["model"] for one in self._routed()) or self.model_name

    def _routed(self) -> list[Any]:
        entries = _router().get_model_list(model_name=self.model_name) or ()
        return [entry["litellm_params"] for entry in entries]

    async def _send(self, io: Runtime, params: dict[str, Any]) -> Any:
        is_sample = self.max_retries == 0
        # The router adds a deployment's own params to those that are not given.
        deployments = self._routed()
        configured = {name for one in deployments for name in one}
        unset = dict.fromkeys(configured & WITHHELD_FROM_SAMPLES) if is_sample else {}
        if is_sample and "extra_body" in configured and "extra_body" not in params:
            bodies = [one.get("extra_body") or {} for one in deployments]
            if all(body == bodies[0] for body in bodies):
                unset["extra_body"] = sampling_kwargs(bodies[0], self.temperature)
        # A peer that fell back to the guarded model would vouch for itself.
        return await _router().acompletion(**unset | params, disable_fallbacks=is_sample)


class _Options(BaseModel):
    """The guardrail's own settings. Any other key is a setting of UncertaintyGuard."""

    model_config = ConfigDict(extra="allow")

    peers: Names = ()
    exempt: Names = ()
    escalate_to: str | None = None
    revise_with: str | None = None
    judge: str | None = None
    trim_note: str = LEFT_OUT
    check_escalation: bool = True
    on_uncertain: Literal["abstain", "clarify", "trim", "flag"] = "abstain"
    on_unscored: Literal["abstain", "flag"] | None = None
    message: str = ABSTENTION
    policy: str | None = None
    log: str | None = None
    drop_texts: bool = False
    metadata_keys: Names = ()
    group_key: str | None = None
    telemetry: bool = False
    english_only: bool = False


class Configuration:
    def __init__(self, given: Mapping[str, Any]) -> None:
        try:
            self._options = options = _Options.model_validate(given)
        except ValidationError as error:
            raise settings_error(error, _Options.model_fields) from None
        self._settings = dict(options.model_extra or {})
        if "model" in self._settings:
            raise SettingsError("The guardrail checks the model that is asked for. Remove model.")
        if isinstance(encoder := self._settings.get("similarity"), Mapping):
            self._settings["similarity"] = RemoteEmbeddings(encoder)
        policy = Policy.load(options.policy) if options.policy else None
        self._settings["policy"] = policy
        self.exempt = frozenset(options.exempt)
        self.delivers_unscored = (options.on_unscored or options.on_uncertain) == "flag"
        self.streams_sentences = self._settings.get("stream_draft") == "checked"
        self.handlers = self._handlers()
        self.engine_for = lru_cache(_MOST_MODELS_KEPT)(self._engine)
        # A wrong setting, or a similarity that will not load, stops the proxy from starting.
        self._engine((policy and policy.settings.model) or "any model").warm_up(
            options.english_only
        )

    def _engine(self, model: str) -> Engine:
        options, settings = self._options, dict(self._settings)
        peers = [RouterModel.named(name) for name in options.peers if name != model]
        if not peers and not settings["policy"] and settings.get("method", "auto") == "auto":
            # Otherwise a client could pick the method, by asking for logprobs or not.
            has_samples = settings.get("samples") != 0
            settings["method"] = auto_methods(False, has_samples)[-1]
        last = {"abstain": Abstain(options.message), "flag": Flag()}
        may_pass = {"clarify": Clarify(), "trim": Trim(options.trim_note)}
        ladder: list[Any] = [last.get(options.on_uncertain, last["abstain"])]
        if options.on_uncertain in may_pass:
            ladder.insert(0, may_pass[options.on_uncertain])
        if options.escalate_to:
            stronger = RouterModel.named(options.escalate_to)
            ladder.insert(0, Escalate(stronger, check=options.check_escalation))
        if options.revise_with:
            ladder.insert(0, Revise(RouterModel.named(options.revise_with)))
        if options.judge:
            settings["judge"] = RouterModel.named(options.judge)
        unscored = last[options.on_unscored] if options.on_unscored else None
        settings |= {"peers": peers, "on_uncertain": ladder, "on_unscored": unscored}
        settings["model"] = RouterModel.named(model)
        return build_engine(checked_settings(settings, also_known=UncertaintyGuard.model_fields))

    def _handlers(self) -> list[BaseCallbackHandler]:
        options = self._options
        handlers: list[BaseCallbackHandler] = []
        if options.log:
            handlers.append(
                UncertaintyLog(
                    options.log,
                    drop_texts=options.drop_texts,
                    metadata_keys=options.metadata_keys,
                    group_key=options.group_key,
                )
            )
        if options.telemetry:
            from uncertainty_guard.tracing.telemetry import UncertaintyTelemetry

            handlers.append(UncertaintyTelemetry())
        return handlers
