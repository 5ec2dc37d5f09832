"""Abstention policies for LangChain agents."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal, NotRequired

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatResult

from uncertainty_guard.core.errors import AbstentionError, SettingsError, missing_extra
from uncertainty_guard.core.verdict import METADATA_KEY, Reason
from uncertainty_guard.guard.build import load_policy
from uncertainty_guard.guard.chat_model import UncertaintyGuard
from uncertainty_guard.routes.abstain import abstention

try:
    from langchain.agents.middleware import types as agents
    from langgraph.types import Command
except ImportError as error:
    raise missing_extra("UncertaintyMiddleware", "agents") from error

_MOST_MODELS_KEPT = 16
_KINDS = {"all", "final", "tools"}
_LEFT_OUT = Reason("out_of_scope", "The middleware's policy does not check this step.")

_Request = agents.ModelRequest[Any]
_Response = agents.ModelResponse[Any]


class _State(agents.AgentState[Any]):
    uncertainty_verdicts: NotRequired[
        Annotated[list[dict[str, Any]], agents.OmitFromInput, operator.add]
    ]
    uncertainty_calls: NotRequired[Annotated[int, agents.OmitFromInput]]


class UncertaintyMiddleware(agents.AgentMiddleware[_State, Any, Any]):
    """Guards an agent's model. Other keywords are the settings of UncertaintyGuard.

    `check` is "all", "final", "tools" or a list of tool names; "final" may be in that list too.
    """

    state_schema = _State

    def __init__(
        self,
        *,
        check: str | Sequence[str] = "all",
        tool_thresholds: Mapping[str, float] | None = None,
        max_extra_calls: int | None = None,
        over_budget: Literal["route", "deliver"] = "route",
        fallback: Any = None,
        **settings: Any,
    ) -> None:
        self._checked = {check} if isinstance(check, str) else set(check)
        self._tool_thresholds = dict(tool_thresholds or {})
        self._budget, self._over_budget, self._fallback = max_extra_calls, over_budget, fallback
        self._validate(check, settings)
        policy = settings.pop("policy", None)
        # The agent's model is not known yet, and a wrong setting should not wait for it.
        trial = UncertaintyGuard(_NoModel(), **settings)
        loaded = load_policy(trial.model_construct(policy=policy, threshold=trial.threshold))
        self._settings = {**settings, **({"policy": loaded} if loaded else {})}
        self._guards: dict[int, tuple[Any, UncertaintyGuard]] = {}
        self._seen_tools: set[str] = set()

    def before_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        return {"uncertainty_calls": 0}

    def wrap_model_call(self, request: _Request, handler: Callable[[_Request], _Response]) -> Any:
        try:
            response = handler(self._guarded(request))
        except AbstentionError as error:
            response = self._fall_back(error, request)
        return _recorded(request, response)

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> Any:
        try:
            response = await handler(self._guarded(request))
        except AbstentionError as error:
            response = self._fall_back(error, request)
        return _recorded(request, response)

    def _validate(self, check: object, settings: Mapping[str, Any]) -> None:
        if "model" in settings:
            raise SettingsError("The middleware guards the agent's own model. Leave model= out.")
        if not self._checked or not all(isinstance(name, str) for name in self._checked):
            raise SettingsError('check is "all", "final", "tools" or a list of tool names.')
        if isinstance(check, str) and check not in _KINDS:
            raise SettingsError(f'check is "all", "final", "tools" or a list, as in [{check!r}].')
        values = self._tool_thresholds.values()
        if not all(isinstance(value, int | float) and math.isfinite(value) for value in values):
            raise SettingsError("tool_thresholds maps a tool's name to a finite number.")
        if self._budget is not None and (type(self._budget) is not int or self._budget < 0):
            raise SettingsError("max_extra_calls is a whole number of 0 or more, or None.")
        if self._over_budget not in ("route", "deliver"):
            raise SettingsError('over_budget is "route" or "deliver".')

    def _guarded(self, request: _Request) -> _Request:
        tools = {_tool_name(tool) for tool in request.tools}
        named = {*self._checked, *self._tool_thresholds} - _KINDS
        if unknown := sorted(named - tools - self._seen_tools):
            # Not an error, since other middleware may add the tool at a later step.
            message = (
                f"No tool is named {unknown}, so that policy does nothing. Tools: {sorted(tools)}"
            )
            warnings.warn(message, stacklevel=2)
        self._seen_tools |= named & tools
        spent: Any = request.state.get("uncertainty_calls", 0)
        guard = self._guard_for(request.model)._with_call_policy(
            exempts=None if "all" in self._checked else partial(self._exemption, tools),
            tool_thresholds=self._tool_thresholds,
            budget=None if self._budget is None else self._budget - spent,
            deliver_over_budget=self._over_budget == "deliver",
        )
        return request.override(model=guard)

    def _guard_for(self, model: Any) -> UncertaintyGuard:
        if isinstance(model, UncertaintyGuard) and not self._settings:
            return model
        if (known := self._guards.get(id(model))) is None:
            if len(self._guards) >= _MOST_MODELS_KEPT:
                self._guards = {}
            is_guard = isinstance(model, UncertaintyGuard)
            settings = self._settings
            guard = (
                model.model_copy(update=settings)
                if is_guard
                else UncertaintyGuard(model, **settings)
            )
            known = self._guards.setdefault(id(model), (model, guard))
        return known[1]

    def _exemption(self, tools: set[str], draft: AIMessage) -> Reason | None:
        # A call to anything but the agent's tools is its structured final answer.
        names = [call["name"] for call in draft.tool_calls] or [""]
        kinds = {kind for n in names for kind in (("tools", n) if n in tools else ("final",))}
        return None if kinds & {*self._checked, *self._tool_thresholds} else _LEFT_OUT

    def _fall_back(self, error: AbstentionError, request: _Request) -> _Response:
        if request.response_format is None:
            return agents.ModelResponse([abstention(error.verdict)])
        if self._fallback is None:
            raise error
        return agents.ModelResponse([abstention(error.verdict)], self._fallback)


class _NoModel(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "none"

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        raise NotImplementedError


def _recorded(request: _Request, response: _Response) -> Any:
    found = (message.response_metadata.get(METADATA_KEY) for message in response.result)
    verdicts = [verdict for verdict in found if verdict]
    if not verdicts:
        raise SettingsError(
            "A later middleware replaced the guarded model or its reply, so nothing was checked. "
            "List UncertaintyMiddleware last."
        )
    before: Any = request.state.get("uncertainty_calls", 0)
    spent = before + sum(verdict["cost"]["calls"] - 1 for verdict in verdicts)
    update = {"uncertainty_verdicts": verdicts, "uncertainty_calls": spent}
    return agents.ExtendedModelResponse(response, Command(update=update))


def _tool_name(tool: Any) -> str:
    if isinstance(tool, Mapping):
        return str(tool.get("function", tool).get("name") or tool.get("type"))
    return str(tool.name)
