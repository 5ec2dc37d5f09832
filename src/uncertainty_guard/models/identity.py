"""Says which model a chat model is, and which one really gave a reply."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

ANSWERED_BY = "uncertainty_answered_by"
"""Marks a reply whose server does not name its model. It is taken off before delivery."""
_PLACEHOLDERS = {"", "default", "local-model", "model", "scripted", "tgi", "unknown"}
_ID_FIELDS = ("model_name", "model", "model_id", "deployment_name")


def model_id(model: BaseChatModel, bound: Mapping[str, Any] | None = None) -> str:
    """The model that requests ask for. Its run label, `name`, may say anything."""
    names = [(bound or {}).get("model"), getattr(model, "deployed_models", None)]
    names += [getattr(model, field, None) for field in _ID_FIELDS]
    return next((name for name in names if name and isinstance(name, str)), type(model).__name__)


def label_of(model: BaseChatModel) -> str:
    """What verdicts and logs call it."""
    names = (getattr(model, field, None) for field in ("name", *_ID_FIELDS[:3]))
    return next((name for name in names if name and isinstance(name, str)), type(model).__name__)


def answered_by(reply: AIMessage) -> str | None:
    metadata = reply.response_metadata
    served = _plain(metadata.get("model_name") or metadata.get("model") or "")
    return metadata.get(ANSWERED_BY) or (None if served in _PLACEHOLDERS else served)


def signed(reply: AIMessage, model: BaseChatModel) -> AIMessage:
    """The reply, in a form from which `answered_by` can tell its model from any other."""
    if answered_by(reply):
        return reply
    name = _plain(model_id(model))
    is_nameless = name in _PLACEHOLDERS or name == type(model).__name__.casefold()
    mark = {ANSWERED_BY: f"{name}@{id(model):x}" if is_nameless else name}
    return reply.model_copy(update={"response_metadata": reply.response_metadata | mark})


def _plain(name: object) -> str:
    return str(name).rpartition("/")[2].casefold()
