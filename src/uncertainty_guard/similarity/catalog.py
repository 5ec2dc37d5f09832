"""The named similarities, and how a setting becomes one. Nothing here loads a model."""

from __future__ import annotations

import difflib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.similarity.answers.meaning import Models
from uncertainty_guard.similarity.answers.similarity import AnswerSimilarity
from uncertainty_guard.similarity.base import Similarity
from uncertainty_guard.similarity.custom import NamedModel, from_object
from uncertainty_guard.similarity.encoders.models import Embedder, PairScorer
from uncertainty_guard.similarity.encoders.pinned import (
    FACTS_MULTILINGUAL,
    MINILM,
    MPNET,
    MULTILINGUAL,
    NLI_LARGE,
    NLI_SMALL,
    REVISIONS,
    STSB_ROBERTA,
)
from uncertainty_guard.similarity.lexical import Jaccard, RougeL
from uncertainty_guard.similarity.whole_text import Cosine, CrossEncoded, Inferred


def _answers(name: str, device: str | None, worth_inferring: float) -> Similarity:
    def models(encoder: str, inference: str) -> Models:
        return Models(
            lambda: Embedder.shared(encoder, device),
            lambda: PairScorer.shared(inference, device),
            worth_inferring,
        )

    return AnswerSimilarity(name, models(*_MODELS[name][:2]), models(*_MODELS[name][2:]))


NAMED: dict[str, Callable[[str | None], Similarity]] = {
    "default": lambda device: _answers("default", device, worth_inferring=0.42),
    "accurate": lambda device: _answers("accurate", device, worth_inferring=0.25),
    "cosine": lambda device: Cosine("cosine", lambda: Embedder.shared(MINILM, device)),
    "cross-encoder": lambda device: CrossEncoded(
        "cross-encoder", lambda: PairScorer.shared(STSB_ROBERTA, device)
    ),
    "nli-entailment": lambda device: Inferred(
        "nli-entailment", lambda: PairScorer.shared(NLI_SMALL, device), "entailment"
    ),
    "nli-contradiction": lambda device: Inferred(
        "nli-contradiction", lambda: PairScorer.shared(NLI_SMALL, device), "contradiction"
    ),
    "rouge-l": lambda device: RougeL(),
    "jaccard": lambda device: Jaccard(),
}


_MODELS = {
    "default": (MINILM, NLI_SMALL, MULTILINGUAL, FACTS_MULTILINGUAL),
    "accurate": (MPNET, NLI_LARGE, MULTILINGUAL, FACTS_MULTILINGUAL),
    "cosine": (MINILM,),
    "cross-encoder": (STSB_ROBERTA,),
    "nli-entailment": (NLI_SMALL,),
    "nli-contradiction": (NLI_SMALL,),
}


def model_revisions(similarity: str) -> dict[str, str]:
    """The pinned commit of each built-in model that a similarity of this name runs."""
    return {
        name: REVISIONS[name]
        for name in _MODELS.get(similarity, (similarity,))
        if name in REVISIONS
    }


def resolve_similarity(setting: Any, device: str | None = None) -> Similarity:
    if not isinstance(setting, str | os.PathLike):
        return from_object(setting)
    name = os.fspath(setting)
    if name in NAMED:
        return NAMED[name](device)
    if "/" in name or Path(name).is_dir():
        return NamedModel(name, device)
    # The library's own models go by bare names, such as all-mpnet-base-v2.
    if "-" in name and not difflib.get_close_matches(name.lower(), NAMED, cutoff=0.75):
        return NamedModel(f"sentence-transformers/{name}", device)
    raise SettingsError(
        f"Unknown similarity {name!r}. Choose from {', '.join(NAMED)}, or give a "
        "sentence-transformers model's name or folder."
    )
