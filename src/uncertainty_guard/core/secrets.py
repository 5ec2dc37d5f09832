"""Describes an error without giving away a key."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from pydantic import SecretStr

_LONGEST_DESCRIPTION = 200
_SHORTEST_SECRET = 6
SECRET_NAME = re.compile(r"key|secret|token$|password|credential|authorization|cookie", re.I)
_SECRET_SHAPE = re.compile(
    r"\b(?:sk|pk|rk|gsk|hf|xai)[-_][\w*-]{8,}|\bAIza[\w-]{8,}|(?<=Bearer )\S+"
    r"|(?<=://)[^/\s@]{1,500}(?=@)|(?<=key=)[^&\s]+|(?<=token=)[^&\s]+"
)
_HINTS = {
    400: "the request was refused",
    401: "check the key",
    403: "the key may not use this model",
    404: "check the model's name and address",
    408: "timed out",
    429: "rate limited",
}


def scrub(text: str, secrets: Iterable[str] = ()) -> str:
    from_environment = (value for name, value in os.environ.items() if SECRET_NAME.search(name))
    for secret in sorted({*secrets, *from_environment}, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[redacted]")
    return _SECRET_SHAPE.sub("[redacted]", text)


def status_code(error: BaseException) -> int | None:
    """Provider SDKs keep the HTTP status under one of these names."""
    response = getattr(error, "response", None)
    for holder, name in ((error, "status_code"), (response, "status_code"), (error, "code")):
        if isinstance(code := getattr(holder, name, None), int) and 400 <= code < 600:
            return code
    return None


def describe_error(error: BaseException, secrets: Iterable[str] = ()) -> str:
    """A server's own words are left out, since they can repeat a key or the prompt."""
    kind = type(error).__name__
    if code := status_code(error):
        return f"{kind} (HTTP {code}, {_HINTS.get(code, 'not answered')})."
    first_line = scrub(str(error), secrets).partition("\n")[0][:_LONGEST_DESCRIPTION]
    return f"{kind}: {first_line}" if first_line else f"{kind}."


def scrub_within(value: Any, secrets: Sequence[str]) -> Any:
    if isinstance(value, dict):
        return {key: scrub_within(item, secrets) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [scrub_within(item, secrets) for item in value]
    return scrub(value, secrets) if isinstance(value, str) else value


def secrets_in(value: Any, name: str = "") -> Iterator[str]:
    """The values among a model's settings that may be keys."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            # Any header may carry a key, whatever it is called.
            yield from secrets_in(item, "key" if "headers" in name else str(key))
    elif isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, str) and SECRET_NAME.search(name):
        yield value.removeprefix("Bearer ")
    elif isinstance(value, str) and "://" in value:
        yield from filter(None, (urlsplit(value).password, urlsplit(value).query))


class HiddenParams(dict[str, Any]):
    """litellm params whose `repr` shows no key."""

    def __repr__(self) -> str:
        return f"{{'model': {self.get('model')!r}, ...}}"
