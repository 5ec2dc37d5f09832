"""Parses a checked reply into the caller's object."""

from __future__ import annotations

from typing import Any

from langchain_core.exceptions import OutputParserException
from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.utils.pydantic import is_basemodel_subclass
from pydantic import BaseModel

from uncertainty_guard.check.replies import read_calls
from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.guard.no_second_try import no_second_try
from uncertainty_guard.models.output_spec import OutputSpec
from uncertainty_guard.routes.abstain import AbstentionError, abstention

NO_FALLBACK: Any = object()


def parsed(
    guard: Runnable[Any, AIMessage], spec: OutputSpec, include_raw: bool, fallback: Any
) -> Runnable[Any, Any]:
    schema: Any = spec.structured.schema if spec.structured else None
    if is_basemodel_subclass(schema) and not issubclass(schema, BaseModel):
        raise SettingsError("The schema is of pydantic 1. Derive it from pydantic.BaseModel.")

    def parse(reply: AIMessage) -> Any:
        if not include_raw:
            return as_object(reply, spec)
        try:
            return _with_raw(reply, as_object(reply, spec))
        except OutputParserException as error:
            return _with_raw(reply, None, error)

    def fall_back(failed: dict[str, Any]) -> Any:
        return _with_raw(abstention(failed["error"].verdict), fallback) if include_raw else fallback

    chain: Runnable[Any, Any] = guard | RunnableLambda(parse)
    if fallback is NO_FALLBACK:
        return no_second_try(chain)
    # LangChain hands the exception to a fallback only inside a dict.
    unwrap: Runnable[Any, Any] = RunnableLambda(lambda given: given["input"], name="unwrap")
    caught = (unwrap | chain).with_fallbacks(
        [RunnableLambda(fall_back)], exceptions_to_handle=(AbstentionError,), exception_key="error"
    )
    return RunnableLambda(lambda given: {"input": given}, name="wrap") | caught


def as_object(reply: AIMessage, spec: OutputSpec) -> Any:
    """Only a draft that a policy left unchecked can fail here."""
    schema = spec.structured.schema if spec.structured else None
    name, parameters = spec.output or ("", {})
    try:
        args = next(call.args for call in read_calls(reply, spec) if call.name == name)
        if isinstance(schema, type) and issubclass(schema, BaseModel):
            return schema.model_validate(args)
    except (ValueError, StopIteration) as error:
        raise OutputParserException(f"The reply is not a valid {name}.") from error
    return args if parameters.get("type", "object") == "object" else args["value"]


def _with_raw(reply: AIMessage, value: Any, error: Exception | None = None) -> dict[str, Any]:
    return {"raw": reply, "parsed": value, "parsing_error": error}
