"""The exceptions that callers are meant to catch."""

from __future__ import annotations

import sys

from uncertainty_guard.core.verdict import Verdict


class SettingsError(ValueError):
    """A setting is wrong. The message names the fix."""


class InputError(ValueError):
    """A file or a row cannot be used. The message names the cause."""


class AbstentionError(Exception):
    """The guard withheld an answer where the caller's schema leaves no room to say so."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict

    def __str__(self) -> str:
        return f"The answer was withheld: {self.verdict.summary()}"


def missing_extra(feature: str, extra: str) -> ImportError:
    return ImportError(
        f"{feature} needs the {extra} extra. In your clone of uncertainty-guard, run: "
        f'pip install ".[{extra}]"'
    )


def is_interrupt(error: BaseException) -> bool:
    errors = sys.modules.get("langgraph.errors")
    return errors is not None and isinstance(error, errors.GraphBubbleUp)
