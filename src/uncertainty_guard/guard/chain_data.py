"""Reads a question or an answer out of a chain's data, and puts a reply back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.messages import convert_to_messages
from pydantic import BaseModel

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.verdict import METADATA_KEY
from uncertainty_guard.models.messages import last_user_text

_QUESTION_KEYS = ("question", "input", "query")


class GuardedText(str):
    """A plain string that still knows its verdict, for `Verdict.of`."""

    response_metadata: dict[str, Any]


def find(holder: Any, path: Sequence[str]) -> Any:
    for key in path:
        try:
            if isinstance(holder, BaseModel):
                holder = dict(holder)
            holder = holder[int(key) if isinstance(holder, list) else key]
        except (LookupError, TypeError, ValueError):
            has = f" It has: {', '.join(map(str, holder))}." if isinstance(holder, Mapping) else ""
            raise SettingsError(
                f"The chain's {type(holder).__name__} has no {key!r}.{has}"
            ) from None
    return holder


def put(holder: Any, path: Sequence[str], value: Any) -> Any:
    if not path:
        return value
    inner = put(find(holder, path[:1]), path[1:], value)
    if isinstance(holder, BaseModel):
        return holder.model_copy(update={path[0]: inner})
    copy: Any = list(holder) if isinstance(holder, list) else dict(holder)
    copy[int(path[0]) if isinstance(holder, list) else path[0]] = inner
    return copy


def with_verdict(output: Any, is_the_answer: bool, verdict: dict[str, Any]) -> Any:
    if isinstance(output, str):
        output = GuardedText(output)
        output.response_metadata = {METADATA_KEY: verdict}
    elif isinstance(output, Mapping) and not is_the_answer:
        output = {**output, METADATA_KEY: verdict}
    return output


def question_in(given: Any, where: str | Callable[[Any], str] | None) -> str | None:
    if where is not None:
        return where(given) if callable(where) else str(find(given, where.split(".")))
    if isinstance(given, Mapping):
        texts = [value for value in given.values() if isinstance(value, str)]
        named = [given[key] for key in _QUESTION_KEYS if isinstance(given.get(key), str)]
        return next(iter(named or (texts if len(texts) == 1 else [])), None)
    if isinstance(given, list):
        return last_user_text(convert_to_messages(given))
    return given if isinstance(given, str) else None
