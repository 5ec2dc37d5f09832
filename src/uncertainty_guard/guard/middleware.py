"""Abstention policies for LangChain agents."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal, NotRequired, Unpack

from langchain_core.messages import AIMessage

from uncertainty_guard.core.errors import SettingsError, missing_extra
from uncertainty_guard.core.verdict import METADATA_KEY, Reason
from uncertainty_guard.guard.build import load_policy, validate
from uncertainty_guard.guard.chat_model import UncertaintyGuard
from uncertainty_guard.guard.clearance import digests_of, gated, refusal
from uncertainty_guard.guard.settings import SettingsByName, checked_settings, showing_settings
from uncertainty_guard.routes.abstain import AbstentionError, abstention
from uncertainty_guard.routes.tool_gate import ToolGate

try:
    from langchain.agents.middleware import types as agents
    from langchain.agents.structured_output import ToolStrategy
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
    uncertainty_cleared: NotRequired[Annotated[list[str], agents.PrivateStateAttr]]
    """Digests of the calls that the last check delivered."""


class UncertaintyMiddleware(agents.AgentMiddleware[_State, Any, Any]):
    """Checks an agent's tool calls before they run, and its replies. List it last.

    Args:
        check: The steps to check: "all", "final", "tools", or a list of tool names that may
            include "final".
        tool_thresholds: By tool name, how far other answers may dispute a call: 0 demands that all
            make the same. Such a tool never runs without a score or a person's approval.
        max_extra_calls: The most extra calls in one run.
        over_budget: Whether to "route" or "deliver" a step that this budget cannot pay for.
        fallback: The structured response to give for a withheld one, in place of AbstentionError.
        **settings: Those of UncertaintyGuard, except `model`.

    Example:
        ```python
        guard = UncertaintyMiddleware(
            peers=["anthropic/claude-haiku-4-5"], context=True, tool_thresholds={"refund": 0.3}
        )
        agent = create_agent(model, [search, refund], middleware=[guard])
        ```
    """

    state_schema = _State

    @showing_settings
    def __init__(
        self,
        *,
        check: str | Sequence[str] = "all",
        tool_thresholds: Mapping[str, float] | None = None,
        max_extra_calls: int | None = None,
        over_budget: Literal["route", "deliver"] = "route",
        fallback: Any = None,
        **settings: Unpack[SettingsByName],
    ) -> None:
        self._checked = {check} if isinstance(check, str) else set(check)
        self._tool_thresholds = dict(tool_thresholds or {})
        self._budget, self._over_budget, self._fallback = max_extra_calls, over_budget, fallback
        self._validate(check, settings)
        self._gate = ToolGate.of(self._tool_thresholds, self._checked - _KINDS)
        self._settings = _validated(settings)
        self._guards: dict[int, tuple[Any, UncertaintyGuard]] = {}
        self._seen_tools: set[str] = set()

    def before_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        return {"uncertainty_calls": 0, "uncertainty_cleared": []}

    def wrap_model_call(self, request: _Request, handler: Callable[[_Request], _Response]) -> Any:
        cleared: list[str] = []
        try:
            response = handler(self._guarded(request, cleared))
        except AbstentionError as error:
            response = self._fall_back(error, request)
        return _recorded(request, response, cleared)

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> Any:
        cleared: list[str] = []
        try:
            response = await handler(self._guarded(request, cleared))
        except AbstentionError as error:
            response = self._fall_back(error, request)
        return _recorded(request, response, cleared)

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        """Other middleware can make or change a call, both before this one and after it."""
        if not self._is_guarded(request):
            return handler(request)
        return refusal(request, request.tool_call) or handler(request.override(tool=gated(request)))

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        if not self._is_guarded(request):
            return await handler(request)
        refused = refusal(request, request.tool_call)
        return refused or await handler(request.override(tool=gated(request)))

    def _is_guarded(self, request: Any) -> bool:
        return request.tool is not None and self._gate.guards(request.tool.name)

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

    def _guarded(self, request: _Request, cleared: list[str]) -> _Request:
        tools = {_tool_name(tool).casefold() for tool in request.tools}
        named = self._gate.always_checked
        if unknown := sorted(named - tools - self._seen_tools):
            # Not an error, since other middleware may add the tool at a later step.
            message = f"No tool is named {unknown} at this step. Tools: {sorted(tools)}"
            warnings.warn(message, stacklevel=2)
        self._seen_tools |= named & tools
        spent: Any = request.state.get("uncertainty_calls", 0)
        guard = self._guard_for(request.model)._with_call_policy(
            exempts=None if "all" in self._checked else partial(self._exemption, request),
            gate=self._gate,
            outputs=tuple(_answer_tools(request) - set(map(_tool_name, request.tools))),
            on_delivery=lambda reply: cleared.extend(digests_of(reply)),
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

    def _exemption(self, request: _Request, draft: AIMessage) -> Reason | None:
        """By the kind of step. The gate sees to calls that are named."""
        offered, finals = set(map(_tool_name, request.tools)), _answer_tools(request)
        kinds = set() if draft.tool_calls else {"final"}
        for name in (call["name"] for call in draft.tool_calls):
            # A tool that other middleware hid from the model is still there to be run.
            kinds |= {"tools"} if name in offered else {"final"} if name in finals else _KINDS
        return None if kinds & self._checked else _LEFT_OUT

    def _fall_back(self, error: AbstentionError, request: _Request) -> _Response:
        if request.response_format is None:
            return agents.ModelResponse([abstention(error.verdict, request.messages)])
        if self._fallback is None:
            raise error
        return agents.ModelResponse([abstention(error.verdict, request.messages)], self._fallback)


def _validated(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The agent's model is not known yet, and a wrong setting should not wait for it."""
    given = checked_settings(settings, also_known=UncertaintyGuard.model_fields)
    validate(given)
    # Read once, so that a file which changes later cannot move the threshold.
    policy = load_policy(given)
    return (
        {**settings, "policy": policy}
        if policy
        else {k: v for k, v in settings.items() if k != "policy"}
    )


def _answer_tools(request: _Request) -> set[str]:
    """The names under which the model gives its structured final answer as a call."""
    schema = getattr(request.response_format, "schema", None)
    return {spec.name for spec in ToolStrategy(schema).schema_specs} if schema else set()


def _recorded(request: _Request, response: _Response, cleared: list[str]) -> Any:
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
    update["uncertainty_cleared"] = cleared
    return agents.ExtendedModelResponse(response, Command(update=update))


def _tool_name(tool: Any) -> str:
    if isinstance(tool, Mapping):
        return str(tool.get("function", tool).get("name") or tool.get("type"))
    return str(tool.name)
