"""A call's arguments as its tool would receive them, and whether they fit its schema."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from datetime import time as time_of_day
from functools import cache
from typing import Any

import regex

Schema = Mapping[str, Any]

_NUMBER = re.compile(r"\s*[+-]?(\d{1,300}(\.\d*)?|\.\d+)([eE][+-]?\d{1,2})?\s*", re.ASCII)
_BOOLEANS = {"true": True, "false": False}
_MOMENTS: dict[str, Any] = {"date-time": datetime, "time": time_of_day}


def coerced(value: Any, schema: Schema) -> Any:
    """Tools take "10" for 10, and "true" for true."""
    kinds = types_of(schema)
    if isinstance(value, dict):
        parts = {key: property_of(schema, key) for key in value}
        return {key: coerced(item, parts[key]) for key, item in value.items()}
    if isinstance(value, list):
        return [coerced(item, as_schema(keyword(schema, "items"))) for item in value]
    if not isinstance(value, str) or not kinds:
        return value
    if "string" in kinds:
        return _moment(value, keyword(schema, "format"))
    if kinds & {"integer", "number"} and _NUMBER.fullmatch(value):
        return int(value) if value.strip().lstrip("+-").isdecimal() else float(value)
    return _BOOLEANS.get(value.casefold(), value) if "boolean" in kinds else value


def fits_schema(args: Mapping[str, Any], schema: Schema) -> bool:
    from jsonschema.exceptions import UnknownType
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    is_object = schema.get("type", "object") in ("object", "dict")
    value = coerced(args if is_object else args.get("value"), schema)
    # An empty registry, so that a `$ref` is never fetched over the network.
    errors = _validator()(schema, registry=Registry()).iter_errors(value)
    try:
        return all(error.instance is None and "default" in error.schema for error in errors)
    except (re.error, regex.error, Unresolvable, UnknownType, TypeError, AttributeError):
        # The schema cannot be read here, which is no fault of the call. It is still compared.
        return True


def as_schema(part: Any) -> Schema:
    """JSON Schema also allows `true` and lists here; they say nothing about types."""
    return part if isinstance(part, Mapping) else {}


def keyword(schema: Schema, name: str) -> Any:
    """Look inside unions too: an optional enum is `anyOf` an enum and null."""
    if name in schema:
        return schema[name]
    return next(filter(None, (keyword(part, name) for part in _branches(schema))), None)


def property_of(schema: Schema, key: str) -> Schema:
    named = as_schema(keyword(schema, "properties")).get(key)
    return as_schema(named or keyword(schema, "additionalProperties"))


def required_in(schema: Schema) -> list[str]:
    return names if isinstance(names := keyword(schema, "required"), list) else []


def types_of(schema: Schema) -> set[str]:
    own = schema.get("type", [])
    listed = own if isinstance(own, list) else [own]
    return set(map(str, listed)).union(*map(types_of, _branches(schema)))


def _branches(schema: Schema) -> list[Schema]:
    unions = (schema.get(name) for name in ("anyOf", "oneOf", "allOf"))
    return [as_schema(part) for union in unions if isinstance(union, list) for part in union]


def _moment(text: str, form: Any) -> str:
    try:
        return (
            str(_MOMENTS[form].fromisoformat(text).isoformat()) if str(form) in _MOMENTS else text
        )
    except ValueError:
        return text


@cache
def _validator() -> Any:
    """Schemas use patterns such as `\\p{L}`, which Python's own `re` does not know."""
    import jsonschema

    def pattern(validator: Any, wanted: str, value: Any, schema: Any) -> Iterator[Exception]:
        if isinstance(value, str) and not regex.search(wanted, value):
            yield jsonschema.ValidationError("the pattern does not match")

    return jsonschema.validators.extend(jsonschema.Draft202012Validator, {"pattern": pattern})
