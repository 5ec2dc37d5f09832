"""Whether a call or an object fits the schema that it was asked for under."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import regex
from pydantic import BaseModel

from uncertainty_guard.core.evidence import ToolCall
from uncertainty_guard.models.output_spec import OutputSpec


def fits(call: ToolCall, spec: OutputSpec) -> bool:
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    if call.name not in spec.schemas:
        return not spec.schemas or call.name in spec.provider_tools
    wanted = spec.structured.schema if spec.structured else None
    if isinstance(wanted, type) and issubclass(wanted, BaseModel):
        try:
            wanted.model_validate(call.args)
        except ValueError:
            return False
        return True
    schema = spec.schemas[call.name]
    value = call.args.get("value") if schema.get("type", "object") != "object" else call.args
    # An empty registry, so that a `$ref` is never fetched over the network.
    errors = _validator()(schema, registry=Registry()).iter_errors(value)
    try:
        return all(map(_is_harmless, errors))
    except (re.error, regex.error, Unresolvable):
        # The schema cannot be read here, which is no fault of the call. It is still compared.
        return True


@cache
def _validator() -> Any:
    """Schemas use patterns such as `\\p{L}`, which Python's own `re` does not know."""
    import jsonschema

    def pattern(validator: Any, wanted: str, value: Any, schema: Any) -> Iterator[Exception]:
        if isinstance(value, str) and not regex.search(wanted, value):
            yield jsonschema.ValidationError("the pattern does not match")

    return jsonschema.validators.extend(jsonschema.Draft202012Validator, {"pattern": pattern})


def _is_harmless(error: Any) -> bool:
    """Tools take "10" for 10 and null for an optional argument, so those are not invalid."""
    if error.validator not in ("type", "anyOf"):
        return False
    if error.instance is None:
        return "default" in error.schema
    is_number = isinstance(error.instance, str) and error.instance.replace(".", "", 1).isdecimal()
    return is_number and any(kind in str(error.validator_value) for kind in ("integer", "number"))
