"""`guard.check`: the verdict on an answer that was made elsewhere."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.outputs import ChatResult

from uncertainty_guard.check.request import Request, documents_in
from uncertainty_guard.check.sampler import in_hand
from uncertainty_guard.core.errors import InputError, SettingsError
from uncertainty_guard.core.verdict import Verdict
from uncertainty_guard.guard.engine import CallPolicy, Engine
from uncertainty_guard.models.runtime import Runtime
from uncertainty_guard.routes.abstain import AbstentionError
from uncertainty_guard.routes.ladder import as_ladder
from uncertainty_guard.tracing.callbacks import TraceContext

Passages: TypeAlias = str | Document | Iterable[str | Document]


async def check_answer(
    engine: Engine,
    io: Runtime,
    trace: TraceContext,
    request: Request,
    answer: str | AIMessage,
    context: Passages | None,
) -> Verdict:
    if not isinstance(answer, str | AIMessage):
        raise InputError(
            f"The answer must be a text or an AIMessage, not a {type(answer).__name__}."
        )
    if context is not None:
        documents = documents_in(context)
        engine = _declaring(documents, engine)
        request = _showing([one.page_content for one in documents], request)
    ladder = as_ladder(None, "check")
    engine = replace(
        engine,
        sampler=replace(engine.sampler, draft_options={}),
        settings=replace(engine.settings, answer="draft"),
        on_uncertain=ladder,
        on_unscored=ladder,
        check_rate=1.0,
        check_if=None,
    )
    draft = in_hand(AIMessage(answer) if isinstance(answer, str) else answer)
    try:
        return Verdict.of(
            await engine.check(io, trace, request, CallPolicy(counts_draft=False), draft)
        )
    except AbstentionError as error:
        return error.verdict


def _declaring(passages: Sequence[Document], engine: Engine) -> Engine:
    if not engine.scorer.reads_claims:
        raise SettingsError(
            "This guard compares whole answers, and would not read the context. Put the passages "
            "in the question, or give it the method, threshold or policy of a claim_* method."
        )
    if engine.policy and engine.policy.settings.context not in ("prompt", "passages"):
        raise SettingsError(
            "This guard's policy was certified without a context. Leave context out."
        )
    settings = engine.settings if engine.policy else replace(engine.settings, context="passages")
    return replace(engine, context=lambda _: passages, settings=settings)


def _showing(passages: Sequence[str], request: Request) -> Request:
    """Samples and peers must answer from the same passages."""
    prompt = "\n".join(message.text for message in request.messages)
    unseen = "\n\n".join(passage for passage in passages if passage not in prompt)
    return (
        replace(request, messages=[SystemMessage(unseen), *request.messages]) if unseen else request
    )


class NoModel(BaseChatModel):
    """Stands in for the model of a guard that only checks such answers."""

    model_name: str = "no model"

    @property
    def _llm_type(self) -> str:
        return "none"

    def _generate(self, *_: Any, **__: Any) -> ChatResult:
        raise SettingsError(
            "This guard has no model, so it can only check(question, answer, context). To get "
            "replies, a model is required, as in UncertaintyGuard(model=chat_model)."
        )
