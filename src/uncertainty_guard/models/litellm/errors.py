"""litellm's errors without their keys, which they can quote and which traces would record."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from langchain_core import exceptions

from uncertainty_guard.core.secrets import scrub, scrub_within, status_code
from uncertainty_guard.models.litellm.loop import load_litellm
from uncertainty_guard.models.resilience import response_headers

_BY_STATUS = {
    400: exceptions.ModelInvalidRequestError,
    401: exceptions.ModelAuthenticationError,
    403: exceptions.ModelPermissionDeniedError,
    404: exceptions.ModelNotFoundError,
    408: exceptions.ModelTimeoutError,
    422: exceptions.ModelInvalidRequestError,
    429: exceptions.ModelRateLimitError,
}


class ProviderError(Exception):
    """It is also of litellm's class and of LangChain's, so that handlers of either catch it."""

    def __init__(self, error: Exception, secrets: Sequence[str]) -> None:
        self.message = scrub(str(error), secrets)
        self.args = (self.message,)
        self.status_code = status_code(error)
        for name in ("model", "llm_provider", "code", "param", "type"):
            setattr(self, name, scrub_within(getattr(error, name, None), secrets))
        # These hold the request, with its headers.
        self.request = self.response = self.body = None
        headers = response_headers(error).items()
        self.litellm_response_headers = {k: v for k, v in headers if k.startswith("retry-after")}

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.message!r})"


def without_keys(error: Exception, secrets: Sequence[str]) -> ProviderError:
    code = status_code(error) or 0
    general = _BY_STATUS.get(code, exceptions.ModelAPIError if code >= 500 else Exception)
    if isinstance(error, load_litellm().ContextWindowExceededError):
        general = exceptions.ContextOverflowError
    own: type = type(error)
    return _both(own, general)(error, secrets)


@cache
def _both(own: type, general: type) -> type[ProviderError]:
    bases = (base for base in (own, general) if base is not Exception)
    return type(own.__name__, (ProviderError, *bases), {})
