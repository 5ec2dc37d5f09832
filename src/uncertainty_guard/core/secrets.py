"""Describes an error without giving away a key."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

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
    kind = getattr(error, "original_type", type(error).__name__)
    if code := status_code(error):
        return f"{kind} (HTTP {code}, {_HINTS.get(code, 'not answered')})."
    first_line = scrub(str(error), secrets).partition("\n")[0][:_LONGEST_DESCRIPTION]
    return f"{kind}: {first_line}" if first_line else f"{kind}."
