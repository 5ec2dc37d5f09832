"""Stands in for the model of a guard that only checks answers made elsewhere."""

from __future__ import annotations

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatResult

from uncertainty_guard.core.errors import SettingsError


class NoModel(BaseChatModel):
    model_name: str = "no model"

    @property
    def _llm_type(self) -> str:
        return "none"

    def _generate(self, *_: Any, **__: Any) -> ChatResult:
        raise SettingsError(
            "This guard has no model, so it can only check(question, answer, context). To get "
            "replies, a model is required, as in UncertaintyGuard(model=chat_model)."
        )
