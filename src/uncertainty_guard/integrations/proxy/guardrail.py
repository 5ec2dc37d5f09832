"""The hooks that the LiteLLM proxy calls."""

from __future__ import annotations

import weakref
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

from uncertainty_guard.core.errors import InputError, SettingsError, missing_extra
from uncertainty_guard.core.verdict import METADATA_KEY
from uncertainty_guard.integrations.proxy import responses
from uncertainty_guard.integrations.proxy.call_types import CHAT, PASSED
from uncertainty_guard.integrations.proxy.checks import Checks, cannot_check
from uncertainty_guard.integrations.proxy.config import Configuration

try:
    from fastapi import HTTPException
    from litellm.integrations.custom_guardrail import CustomGuardrail
    from litellm.types.utils import ModelResponse
except ImportError as error:
    raise missing_extra("UncertaintyGuardrail", "proxy") from error

_REQUEST = "litellm_logging_obj"


@dataclass
class _State:
    checks: Checks | None = None
    verdict: dict[str, Any] | None = None
    is_exempt: bool = False


class UncertaintyGuardrail(CustomGuardrail):  # type: ignore[misc, unused-ignore]
    """A LiteLLM proxy guardrail that checks every chat completion before the client gets it.

    Its settings go under `uncertainty:` in the guardrail's `litellm_params`. `peers`, `judge`,
    `escalate_to`, `revise_with` and `exempt` name entries of the proxy's `model_list`.
    `on_uncertain` and `on_unscored` are "abstain" or "flag", and the first may be "clarify" or
    "trim". Its other keys are `check_escalation`, `message`, `trim_note`, `policy`, `log`,
    `drop_texts` and `telemetry`, and the rest are settings of `UncertaintyGuard`.
    A wrong setting stops the proxy from starting.

    Each response carries its verdict. A stream is held back until it has been checked, unless
    `stream_draft` is "checked".
    """

    def __init__(self, uncertainty: Mapping[str, Any] | None = None, **kwargs: Any) -> None:
        hooks: Any = ["pre_call", "during_call", "post_call"]
        name = kwargs.get("guardrail_name")
        super().__init__(guardrail_name=name, event_hook=hooks, default_on=True)
        try:
            if not isinstance(uncertainty, Mapping):
                raise SettingsError("Put the guardrail's settings under `uncertainty:`.")
            self._configuration = Configuration(uncertainty)
        except Exception as error:
            # The proxy would log an Exception, skip this guardrail, and serve unchecked answers.
            cause = error if isinstance(error, SettingsError | InputError) else type(error).__name__
            raise SystemExit(f"uncertainty-guard: {cause}") from None
        # Keyed by the proxy's own object for a request, since a client can set the call id.
        self._states: weakref.WeakKeyDictionary[Any, _State] = weakref.WeakKeyDictionary()
        self._running: weakref.WeakValueDictionary[int, Checks] = weakref.WeakValueDictionary()

    def should_run_guardrail(self, data: Any, event_type: Any) -> bool:
        """True for each of the three hooks, so that nothing in a request turns the check off."""
        return getattr(event_type, "value", event_type) in ("pre_call", "during_call", "post_call")

    async def async_pre_call_hook(
        self, user_api_key_dict: Any, cache: Any, data: dict[str, Any], call_type: Any
    ) -> dict[str, Any]:
        state = self._state(data)
        # With its own fallbacks, a request for an exempt model could reach any other.
        chooses_more = any("fallbacks" in key or key == "router_settings_override" for key in data)
        state.is_exempt = data.get("model") in self._configuration.exempt and not chooses_more
        if state.is_exempt or call_type in PASSED:
            return data
        try:
            engine = self._configuration.engine_for(str(data.get("model")))
        except SettingsError as error:
            raise HTTPException(400, {"error": f"This model cannot be checked: {error}"}) from None
        # An MCP server's request for a completion comes without this, and skips the later hooks.
        if call_type in CHAT and _REQUEST in data:
            data.update(engine.sampler.draft_options)
            return data
        reason = cannot_check("this endpoint; use /chat/completions")
        sampler = engine.sampler
        verdict = engine.scorer.skipped(bool(sampler.peers), bool(sampler.samples), reason)
        delivers = self._configuration.delivers_unscored
        verdict = replace(verdict, status="unscored", action="flag" if delivers else "abstain")
        state.verdict = verdict.to_dict()
        if not delivers:
            raise HTTPException(400, {"error": reason.message, METADATA_KEY: state.verdict})
        return data

    async def async_pre_call_deployment_hook(self, kwargs: dict[str, Any], call_type: Any) -> None:
        """The proxy runs no other hook for /rag/query."""
        if call_type == "aquery":
            await self.async_pre_call_hook(None, None, kwargs, call_type)

    async def async_moderation_hook(
        self, data: dict[str, Any], user_api_key_dict: Any, call_type: Any
    ) -> None:
        """Start the checks while the proxy fetches the draft.

        This hook runs after other guardrails have masked or refused the prompt.
        """
        if call_type in CHAT:
            self._checks(data)

    async def async_post_call_success_hook(
        self, data: dict[str, Any], user_api_key_dict: Any, response: Any
    ) -> Any:
        state = self._state(data)
        if isinstance(response, list) and state.checks:
            state.checks.cancel()
            raise HTTPException(400, {"error": cannot_check("several models at once").message})
        if isinstance(response, ModelResponse) and (checks := self._checks(data)):
            replies = await checks.replies_to(responses.drafts_in(response))
            state.verdict = replies[0].response_metadata[METADATA_KEY]
            return responses.checked_response(response, replies)
        return response

    async def async_post_call_streaming_iterator_hook(
        self, user_api_key_dict: Any, response: Any, request_data: dict[str, Any]
    ) -> AsyncGenerator[Any, None]:
        if (checks := self._state(request_data).checks) is None:
            async for chunk in response:
                yield chunk
            return
        async with aclosing(responses.checked_chunks(response, checks)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def async_post_call_response_headers_hook(
        self, data: dict[str, Any], *args: Any, **kwargs: Any
    ) -> dict[str, str] | None:
        verdict = self._state(data).verdict
        return responses.headers(verdict) if verdict else None

    async def async_post_call_failure_hook(
        self, request_data: dict[str, Any], *args: Any, **kwargs: Any
    ) -> None:
        # By now the proxy has taken its own object out of the request.
        if checks := self._running.get(id(request_data)):
            checks.cancel()

    def _state(self, data: Mapping[str, Any]) -> _State:
        request = data.get(_REQUEST)
        return _State() if request is None else self._states.setdefault(request, _State())

    def _checks(self, data: Mapping[str, Any]) -> Checks | None:
        state = self._state(data)
        if state.checks is None and state.verdict is None and not state.is_exempt:
            state.checks = self._running[id(data)] = Checks(self._configuration, data)
            # However the request ends, its checks end with it.
            weakref.finalize(state, state.checks.cancel)
        return state.checks
