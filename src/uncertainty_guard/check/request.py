"""What the user asked of the model, and the same request made fit for another."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.evidence import Context
from uncertainty_guard.core.remembered import remembered
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.models.client import ModelRequest
from uncertainty_guard.models.output_spec import OutputSpec
from uncertainty_guard.models.parameters import token_limit
from uncertainty_guard.models.portable import CACHE_MARK, portable_messages, with_cache_mark
from uncertainty_guard.models.sampling_copy import flattened, loses_tools
from uncertainty_guard.models.tools import ran_remote_tools
from uncertainty_guard.models.transcript import Entry, transcript

_REMOTE_TOOLS = Reason(
    "remote_tools",
    "The provider ran remote tools for the draft. Other answers may not run them again.",
)
_READ_FROM_THE_PROVIDER = (
    "previous_response_id",
    "previous_interaction_id",
    "cached_content",
    "prompt",
)


@dataclass(frozen=True)
class Request:
    messages: Sequence[BaseMessage]
    question: str
    spec: OutputSpec = field(default_factory=OutputSpec)
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    bound: Mapping[str, Any] = field(default_factory=dict)
    """What the user's model is set up with. Peers need its tools and stop words too."""
    ignored_fields: tuple[str, ...] = ()
    read_only_tools: tuple[str, ...] = ()
    """Those that the user lists. The tools themselves may mark more."""
    replaceable: bool = True
    """False where a chain has already parsed the draft in a way that cannot be repeated."""
    context: Context = None
    labels: tuple[str, ...] = ()
    """For each passage of `context`, its own id or title."""
    outputs: tuple[str, ...] = ()
    """The tools through which an agent gives its final object."""
    as_given: Sequence[BaseMessage] = ()
    """The caller's own messages, if `messages` now hold retrieved documents too."""
    is_streamed: bool = False
    """Whether the caller reads the reply as a stream."""
    shows_draft: bool = False
    """Whether the caller has asked to see the draft's tokens before they are checked."""

    def with_documents(self, prompt: Sequence[BaseMessage], documents: Sequence[str]) -> Request:
        """The request for a prompt that holds retrieved documents. The reply must keep to them."""
        context = self.context
        if documents and context is not False:
            context = (*context, *documents) if isinstance(context, tuple) else True
        return replace(
            self, messages=prompt, context=context, as_given=self.as_given or self.messages
        )

    @remembered
    def portable(self) -> OutputSpec:
        return self.spec.portable(self._settings)

    @remembered
    def transcript(self) -> tuple[Entry, ...]:
        return transcript(self.messages)

    def obstacle(self, has_peers: bool) -> Reason | None:
        """Why no other answer can be had to this very request."""
        return stored_state(self._settings, has_peers)

    def obstacle_in(self, draft: AIMessage) -> Reason | None:
        tools = [*(self.spec.tools or ()), *(self._settings.get("tools") or ())]
        went_without = loses_tools({**self._settings, "tools": tools})
        return _REMOTE_TOOLS if went_without and ran_remote_tools(draft) else None

    def for_own_model(self, optional: Mapping[str, Any]) -> ModelRequest:
        return ModelRequest(
            self.messages, self.spec, self.kwargs, optional, hides_tokens=not self.shows_draft
        )

    def for_another_model(self, optional: Mapping[str, Any]) -> ModelRequest:
        stop = self._settings.get("stop") or self._settings.get("stop_sequences")
        optional = {**optional, **({"stop": stop} if stop else {})}
        if self._settings.get("store") is False:
            optional["store"] = False
        return ModelRequest(self._portable_messages, self.portable, {}, optional, is_foreign=True)

    def for_a_peer(self, optional: Mapping[str, Any]) -> ModelRequest:
        limit = token_limit(self.kwargs) or token_limit(self.bound)
        return self.for_another_model({**optional, "max_tokens": limit} if limit else optional)

    @remembered
    def _settings(self) -> dict[str, Any]:
        return {**self.bound, **self.spec.tool_options, **flattened(self.kwargs)}

    @remembered
    def _portable_messages(self) -> list[BaseMessage]:
        messages = portable_messages(self.messages)
        # Anthropic's setting for the whole request stands for a mark at its end.
        if (mark := self._settings.get(CACHE_MARK)) and messages and messages[-1].content:
            messages[-1] = with_cache_mark(messages[-1], mark)
        return messages


ContextSetting = Callable[[Sequence[BaseMessage]], Any] | bool | None


def with_context(setting: ContextSetting, request: Request) -> Request:
    found = setting(request.messages) if callable(setting) else setting
    if found is None or not callable(setting):
        return replace(request, context=found)
    documents = documents_in(found)
    passages = tuple(one.page_content for one in documents)
    return replace(request, context=passages, labels=tuple(map(label_of, documents)))


def documents_in(found: Any) -> list[Document]:
    if isinstance(found, str | Document | Mapping) or not isinstance(found, Iterable):
        found = [found]
    return [one for one in map(_as_document, found) if one.page_content.strip()]


def label_of(document: Document) -> str:
    names = (*map(document.metadata.get, ("source", "url", "title", "id")), document.id)
    return ", ".join(dict.fromkeys(str(name) for name in names if name))


def _as_document(passage: Any) -> Document:
    if not isinstance(passage, str | Document):
        raise SettingsError(
            "The context, or what the context function returns, must be a text, or a list of "
            f"texts or Documents, not a {type(passage).__name__}."
        )
    return Document(str(passage)) if isinstance(passage, str) else passage


def stored_state(settings: Mapping[str, Any], has_peers: bool) -> Reason | None:
    """Part of a prompt may be kept by the provider, where no peer can read it."""
    if settings.get("conversation"):
        message = (
            "Samples would be added to the stored `conversation`. Send the history as messages."
        )
        return Reason("stored_state", message)
    if has_peers and (name := next(filter(settings.get, _READ_FROM_THE_PROVIDER), None)):
        message = (
            f"Peers cannot read what `{name}` stands for. Send it as messages, or use no peers."
        )
        return Reason("stored_state", message)
    return None
