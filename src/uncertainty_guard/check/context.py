"""Turns the `context` setting into the context of one request."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.evidence import Context

ContextSetting = Callable[[Sequence[BaseMessage]], Any] | bool | None


def context_for(setting: ContextSetting, messages: Sequence[BaseMessage]) -> Context:
    if not callable(setting):
        return setting
    found = setting(messages)
    if isinstance(found, str | Document | Mapping) or not isinstance(found, Iterable):
        found = [] if found is None else [found]
    return tuple(text for text in map(_as_text, found) if text.strip())


def _as_text(passage: Any) -> str:
    if not isinstance(passage, str | Document):
        raise SettingsError(
            "The context function must return a text, or a list of texts or Documents, "
            f"not a {type(passage).__name__}."
        )
    return str(passage) if isinstance(passage, str) else passage.page_content
