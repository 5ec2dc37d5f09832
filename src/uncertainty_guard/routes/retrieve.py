"""Fetch documents, and ask again with them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langchain_core.runnables import Runnable

from uncertainty_guard.check.check import Check, ScoredReply
from uncertainty_guard.check.request import Request
from uncertainty_guard.claims.follow_ups import is_follow_up
from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.models.messages import is_from_the_user, last_user_index, text_of
from uncertainty_guard.models.portable import without_signed_thinking
from uncertainty_guard.routes.base import CheckState, Route, RouteResult

_MOST_TURNS = 4
_INSTRUCTION = "Use these documents to answer."


class Retrieve(Route):
    """Fetch documents, and ask the model again with them. Later routes get them too.

    Args:
        retriever: A retriever, or a sync or async function, that takes the question and gives
            documents or strings.
        check: Whether to check the new reply, which must then stay within those documents.

    Example:
        ```python
        UncertaintyGuard(model, on_uncertain=[Retrieve(retriever), Abstain()])
        ```
    """

    name = "retrieve"

    def __init__(self, retriever: Any, *, check: bool = True) -> None:
        if not isinstance(retriever, Runnable) and not callable(retriever):
            raise SettingsError(
                f"Retrieve takes a retriever or a function, not a {type(retriever).__name__}. "
                "For a vector store, pass store.as_retriever()."
            )
        self.retriever = retriever
        self.check = check

    async def attempt(self, check: Check, request: Request, state: CheckState) -> RouteResult:
        check.require_budget(1, request if self.check else None)
        # Asking again would run the provider's remote tools a second time.
        ran_tools = request.obstacle_in(state.draft)
        if obstacle := ran_tools or request.obstacle(bool(check.sampler.peers) and self.check):
            return RouteResult(None, (obstacle,))
        documents = await self._fetch(check, _query(request))
        if not documents:
            return RouteResult(None, (Reason("no_documents", "The retriever found nothing."),))
        prompt = _with_documents(state.prompt, documents)
        sources = (_source(document, number) for number, document in enumerate(documents, start=1))
        texts = (*state.documents, *(document.page_content for document in documents))
        again = request.with_documents(prompt, [one.page_content for one in documents])
        # The next turn will send the prompt without the documents.
        reply: AIMessage | ScoredReply
        if self.check:
            scored = await check.score_new(again)
            reply = replace(scored, message=without_signed_thinking(scored.message))
        else:
            reply = without_signed_thinking(await check.draft(again))
        return RouteResult(
            reply, sources=tuple(dict.fromkeys(sources)), prompt=prompt, documents=texts
        )

    async def _fetch(self, check: Check, question: str) -> list[Document]:
        if isinstance(self.retriever, Runnable):
            found = await check.io.invoke(self.retriever, question, check.config)
        else:
            found = await check.io.call(self.retriever, question, check.config, "retrieve")
        if isinstance(found, str | Document | Mapping) or not isinstance(found, Iterable):
            found = [] if found is None else [found]
        return [one for one in map(_as_document, found) if one.page_content.strip()]


def _query(request: Request) -> str:
    """A follow-up such as "Yes please" is searched for with the turns that give it a subject."""
    turns = [text_of(one) for one in request.as_given or request.messages if is_from_the_user(one)]
    if not turns or request.question != turns[-1]:
        return request.question
    first = len(turns) - 1
    while first > max(0, len(turns) - _MOST_TURNS) and is_follow_up(turns[first]):
        first -= 1
    return "\n".join(turns[first:])


def _as_document(found: Any) -> Document:
    if not isinstance(found, str | Document):
        raise TypeError(f"a retriever must give Documents or strings, not {type(found).__name__}")
    return Document(found) if isinstance(found, str) else found


def _source(document: Document, number: int) -> str:
    names = (*map(document.metadata.get, ("source", "url", "title")), document.id)
    return next((str(name) for name in names if name), f"document {number}")


def _with_documents(
    prompt: Sequence[AnyMessage], documents: Sequence[Document]
) -> list[AnyMessage]:
    """They go into the last user message: some providers refuse a late system message."""
    numbered = (f"Document {n}: {one.page_content}" for n, one in enumerate(documents, start=1))
    lead = "\n\n".join([_INSTRUCTION, *numbered, ""])
    if (index := last_user_index(prompt)) is None:
        return [*prompt, HumanMessage(lead)]
    asked = prompt[index].content
    content = lead + asked if isinstance(asked, str) else [{"type": "text", "text": lead}, *asked]
    changed = prompt[index].model_copy(update={"content": content})
    return [*prompt[:index], changed, *map(without_signed_thinking, prompt[index + 1 :])]
