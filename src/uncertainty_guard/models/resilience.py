"""The one retry layer for extra answers: passing errors only, and never past the deadline."""

from __future__ import annotations

import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception,
    stop_after_attempt,
    stop_before_delay,
    wait_random_exponential,
)

from uncertainty_guard.core.secrets import status_code
from uncertainty_guard.models.runtime import Runtime

_ATTEMPTS = 3
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504, 520, 522, 524, 529}
# By name, because each provider's SDK has a class of its own.
_PASSING_TYPES = {"APIConnectionError", "ConnectionError", "TimeoutError", "TransportError"}

_backoff = wait_random_exponential(multiplier=0.25, max=2)


def retrying(io: Runtime, deadline: float) -> AsyncRetrying:
    return AsyncRetrying(
        sleep=io.sleep,
        retry=retry_if_exception(is_passing),
        wait=_pause,
        stop=stop_after_attempt(_ATTEMPTS) | stop_before_delay(deadline - time.monotonic()),
        reraise=True,
    )


def is_passing(error: BaseException) -> bool:
    if code := status_code(error):
        return code in _PASSING_STATUSES and "insufficient_quota" not in str(error)
    kinds = {kind.__name__ for kind in type(error).__mro__}
    return bool(getattr(error, "is_retryable", False) or kinds & _PASSING_TYPES)


def response_headers(error: BaseException) -> Mapping[str, str]:
    response = getattr(error, "response", None)
    found = getattr(error, "litellm_response_headers", None) or getattr(response, "headers", None)
    return {name.lower(): value for name, value in (found or {}).items()}


def _pause(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = _retry_after(response_headers(error)) if error else 0.0
    return max(_backoff(state), asked)


def _retry_after(headers: Mapping[str, str]) -> float:
    value = headers.get("retry-after", "0")
    try:
        if "retry-after-ms" in headers:
            return float(headers["retry-after-ms"]) / 1000
        return (
            parsedate_to_datetime(value).timestamp() - time.time() if ":" in value else float(value)
        )
    except ValueError:
        return 0.0
