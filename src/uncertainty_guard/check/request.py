"""What the user asked of the model, and the same request made fit for another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from langchain_core.messages import BaseMessage

from uncertainty_guard.core.evidence import Context
from uncertainty_guard.models.client import Call
from uncertainty_guard.models.messages import portable_messages
from uncertainty_guard.models.output_spec import Contract


@dataclass(frozen=True)
class Request:
    messages: Sequence[BaseMessage]
    question: str
    contract: Contract = field(default_factory=Contract)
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
    def portable(self) -> Contract:
        return self.contract.portable({**self.bound, **self.kwargs})

    def for_own_model(self, optional: Mapping[str, Any]) -> Call:
        return Call(self.messages, self.contract, self.kwargs, optional)

    def for_another_model(self, optional: Mapping[str, Any]) -> Call:
        stop = {**self.bound, **self.kwargs}.get("stop")
        optional = {**optional, **({"stop": stop} if stop else {})}
        return Call(self._portable_messages, self.portable, optional=optional)

    @cached_property
    def _portable_messages(self) -> list[BaseMessage]:
        return portable_messages(self.messages)
