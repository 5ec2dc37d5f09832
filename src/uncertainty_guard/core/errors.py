"""The exceptions that callers are meant to catch."""

from __future__ import annotations

import sys


class SettingsError(ValueError):
    """A setting is wrong. The message names the fix."""


class InputError(ValueError):
    """A file or a row cannot be used. The message names the cause."""


def missing_extra(feature: str, extra: str) -> ImportError:
    return ImportError(
        f"{feature} needs the {extra} extra. In your clone of uncertainty-guard, run: "
        f'pip install ".[{extra}]"'
    )


def is_interrupt(error: BaseException) -> bool:
    """Whether LangGraph is pausing or steering. An abstention only borrows the class."""
    errors = sys.modules.get("langgraph.errors")
    return (
        errors is not None
        and isinstance(error, errors.GraphBubbleUp)
        and not hasattr(error, "verdict")
    )


class UnsupportedInputError(ValueError):
    """A model cannot take part of a prompt, and without that part it would be another question."""
