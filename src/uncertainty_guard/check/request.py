"""What the user asked of the model, and the same request made fit for another."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.evidence import Context
from uncertainty_guard.models.client import ModelRequest
from uncertainty_guard.models.messages import portable_messages
from uncertainty_guard.models.output_spec import OutputSpec


@dataclass(frozen=True)
class Request:
    messages: Sequence[BaseMessage]
    question: str
    spec: OutputSpec = field(default_factory=OutputSpec)
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    bound: Mapping[str, Any] = field(default_factory=dict)
    """What is already bound to the user's model. Peers need its tools and stop words too."""
    ignored_fields: tuple[str, ...] = ()
    replaceable: bool = True
    """False where a chain has already parsed the draft in a way that cannot be repeated."""
    context: Context = None

    def with_documents(self, prompt: Sequence[BaseMessage], documents: Sequence[str]) -> Request:
        """The request for a prompt that holds retrieved documents. The reply must keep to them."""
        context = self.context
        if documents and context is not False:
            context = (*context, *documents) if isinstance(context, tuple) else True
        return replace(self, messages=prompt, context=context)

    @cached_property
    def portable(self) -> OutputSpec:
        return self.spec.portable({**self.bound, **self.kwargs})

    def for_own_model(self, optional: Mapping[str, Any]) -> ModelRequest:
        return ModelRequest(self.messages, self.spec, self.kwargs, optional)

    def for_another_model(self, optional: Mapping[str, Any]) -> ModelRequest:
        stop = {**self.bound, **self.kwargs}.get("stop")
        optional = {**optional, **({"stop": stop} if stop else {})}
        return ModelRequest(self._portable_messages, self.portable, optional=optional)

    @cached_property
    def _portable_messages(self) -> list[BaseMessage]:
        return portable_messages(self.messages)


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
