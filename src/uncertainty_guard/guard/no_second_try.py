"""Runnables whose `with_fallbacks` and `with_retry` let an AbstentionError through.

LangChain's own take any error for an outage. An unchecked model would answer in place of a withheld
object, or the guard would be asked until a draft passed. To have that, name AbstentionError in
`exceptions_to_handle` or `retry_if_exception_type`.
"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import (
    Runnable,
    RunnableBinding,
    RunnableSequence,
    RunnableWithFallbacks,
)
from langchain_core.runnables.retry import RunnableRetry

from uncertainty_guard.routes.abstain import AbstentionError

# As a real base, Runnable would hide the input and output types of a class that mixes it in.
if TYPE_CHECKING:
    _Runnable = Runnable[Any, Any]
else:
    _Runnable = object


class NoSecondTry(_Runnable):
    """Whatever is made from it by these methods has them too."""

    def with_fallbacks(self, *args: Any, **kwargs: Any) -> RunnableWithFallbacks[Any, Any]:
        return _Fallbacks(**dict(super().with_fallbacks(*args, **kwargs)))

    def with_retry(self, **kwargs: Any) -> Runnable[Any, Any]:
        # A function is the user's own choice, and is asked about an abstention too.
        if isinstance(kinds := kwargs.get("retry_if_exception_type", (Exception,)), type | tuple):
            kwargs["retry_if_exception_type"] = lambda one: isinstance(one, _handled(kinds, one))
        return no_second_try(super().with_retry(**kwargs))

    def bind(self, **kwargs: Any) -> Any:
        return no_second_try(super().bind(**kwargs))

    def with_config(self, *args: Any, **kwargs: Any) -> Runnable[Any, Any]:
        return no_second_try(super().with_config(*args, **kwargs))

    def pipe(self, *others: Any, name: str | None = None) -> Any:
        return no_second_try(super().pipe(*others, name=name))

    def __or__(self, other: Any) -> Any:
        return no_second_try(super().__or__(other))


def no_second_try(runnable: Runnable[Any, Any]) -> Runnable[Any, Any]:
    if isinstance(runnable, RunnableSequence):
        return _Sequence(**dict(runnable))
    if isinstance(runnable, RunnableRetry):
        return _Retry(**dict(runnable))
    if isinstance(runnable, RunnableBinding):
        return _Binding(**dict(runnable))
    return _Binding(bound=runnable)


def _handled(wanted: Any, error: BaseException | None) -> Any:
    """The kinds of error that apply to this one. An abstention must be asked for by name."""
    if not isinstance(error, AbstentionError):
        return wanted
    kinds = wanted if isinstance(wanted, tuple) else (wanted,)
    return tuple(kind for kind in kinds if issubclass(kind, AbstentionError))


class _Binding(NoSecondTry, RunnableBinding[Any, Any]):
    @classmethod
    def lc_id(cls) -> list[str]:
        return RunnableBinding.lc_id()


class _Sequence(NoSecondTry, RunnableSequence[Any, Any]):
    def get_name(self, suffix: str | None = None, *, name: str | None = None) -> str:
        return super().get_name(suffix, name=name or self.name or "RunnableSequence")


class _Retry(NoSecondTry, RunnableRetry[Any, Any]):
    # One input at a time: its own batch would retry every input that failed, if one had an outage.
    batch = Runnable.batch
    abatch = Runnable.abatch


class _Fallbacks(NoSecondTry, RunnableWithFallbacks[Any, Any]):
    # One input at a time: its own batch reads the setting below when no error is being handled.
    batch = Runnable.batch
    abatch = Runnable.abatch

    def __getattribute__(self, name: str) -> Any:
        found = super().__getattribute__(name)
        # It is read by an `except` clause, and a tuple of classes cannot leave a subclass out.
        return _handled(found, sys.exception()) if name == "exceptions_to_handle" else found

    def get_name(self, suffix: str | None = None, *, name: str | None = None) -> str:
        return super().get_name(suffix, name=name or self.name or "RunnableWithFallbacks")
