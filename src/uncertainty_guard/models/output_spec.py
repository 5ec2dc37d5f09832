"""The form that a reply must take: the tools that it may call, or the schema that it must fit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableBinding, RunnableSequence
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_core.utils.json_schema import dereference_refs

from uncertainty_guard.core.remembered import remembered
from uncertainty_guard.core.tools import schema_of
from uncertainty_guard.models.tools import as_functions, provider_tool_name

_UNNAMED_OBJECT = "output"


@dataclass(frozen=True)
class Structured:
    """The arguments of `with_structured_output`."""

    schema: Any
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class OutputSpec:
    """Kept unformatted, so that each model binds it in its own provider's way."""

    tools: tuple[Any, ...] | None = None
    tool_options: Mapping[str, Any] = field(default_factory=dict)
    structured: Structured | None = None
    json_text: bool = False
    """The prompt alone asks for JSON, so there is nothing to bind."""
    provider_tools: tuple[str, ...] = ()
    """In a portable spec, the names of the tools that only the guarded model has."""

    def bind(self, model: BaseChatModel) -> tuple[Runnable[Any, Any], dict[str, Any]]:
        bound: Runnable[Any, Any] = model
        if self.structured:
            bound = _bind_schema(model, self.structured)
        elif self.tools is not None:
            bound = model.bind_tools(list(self.tools), **self.tool_options)
        elif self.tool_options:
            bound = model.bind(**self.tool_options)
        if isinstance(bound, RunnableBinding):
            return bound.bound, dict(bound.kwargs)
        return bound, {}

    def portable(self, call_kwargs: Mapping[str, Any]) -> OutputSpec:
        """The same spec for other providers, with what was bound straight on the model."""
        if self.structured:
            # Other options, such as `strict`, belong to one provider.
            method = self.structured.options.get("method")
            options = {"method": method} if method in ("json_mode", "json_schema") else {}
            return OutputSpec(structured=Structured(self.structured.schema, options))
        given = {**call_kwargs, **self.tool_options}
        offered = self.tools or given.get("tools") or ()
        tools = [(tool, as_functions(tool)) for tool in offered]
        # Bare functions, since LangChain adds `strict` only to a tool that it formats itself.
        functions = tuple(function for _, found in tools for function in found)
        own = tuple(provider_tool_name(tool) for tool, found in tools if not found)
        options = {
            "tool_choice": _plain_choice(given.get("tool_choice")) if functions else None,
            "response_format": given.get("response_format"),
        }
        options = {name: value for name, value in options.items() if value}
        own = own or self.provider_tools
        return OutputSpec(functions or None, options, None, self.json_text, own)

    def unforced(self) -> OutputSpec:
        """For a model that refuses to be made to call a tool."""
        if self.structured:
            return OutputSpec(
                structured=Structured(self.structured.schema, {"method": "json_schema"})
            )
        options = {k: v for k, v in self.tool_options.items() if k != "tool_choice"}
        return replace(self, tool_options=options)

    @remembered
    def output(self) -> tuple[str, dict[str, Any]] | None:
        """The name and JSON Schema of the object that a reply's text must hold, if any."""
        schema = self.structured.schema if self.structured else self.output_format
        if isinstance(schema, dict) and schema.get("type") == "text":
            return None
        if schema is None or (isinstance(schema, dict) and schema.get("type") == "json_object"):
            return (_UNNAMED_OBJECT, {}) if schema or self.structured or self.json_text else None
        if isinstance(schema, dict):
            schema = schema.get("json_schema", schema)
            if "name" in schema and "schema" in schema:
                return schema["name"], schema["schema"]
            schema = (
                schema
                if {"name", "function"} & set(schema)
                else {"title": _UNNAMED_OBJECT, **schema}
            )
        function = convert_to_openai_tool(schema)["function"]
        return function["name"], function.get("parameters", {})

    @property
    def output_format(self) -> Any:
        return self.tool_options.get("response_format")

    @remembered
    def schemas(self) -> dict[str, dict[str, Any]]:
        """The arguments' JSON Schema by tool name. For portable specs."""
        found = {function["name"]: schema_of(function) for function in self.tools or ()}
        found |= dict([self.output] if self.output else [])
        return {name: _without_references(schema) for name, schema in found.items()}

    @property
    def forbids_prose(self) -> bool:
        """Whether a sentence such as an abstention would break the caller's parser or loop."""
        forced = self.tool_options.get("tool_choice") not in (None, "auto", "none")
        return forced or self.output is not None


def _bind_schema(model: BaseChatModel, structured: Structured) -> Runnable[Any, Any]:
    """The model's own way to ask for the schema, less its parser: the guard needs the message."""
    chain = model.with_structured_output(structured.schema, **structured.options)
    first = chain.first if isinstance(chain, RunnableSequence) else None
    if isinstance(first, RunnableBinding | BaseChatModel):
        return first
    return model.bind_tools([structured.schema], tool_choice="any")


def _plain_choice(choice: Any) -> str | None:
    if isinstance(choice, dict):
        choice = choice.get("function", choice).get("name") or choice.get("type")
    return "any" if choice in (True, "required") else choice or None


def _without_references(schema: dict[str, Any]) -> dict[str, Any]:
    """Behind a `$ref`, an `enum` or a `pattern` would not be seen. Nothing remote is fetched."""
    try:
        return dereference_refs(schema) if "$ref" in str(schema) else schema
    except (KeyError, ValueError):
        return schema
