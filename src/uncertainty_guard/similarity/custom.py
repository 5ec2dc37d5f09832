"""Similarities that the user brings: a model by name or folder, or an object."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from uncertainty_guard.errors import SettingsError
from uncertainty_guard.similarity.base import Comparison, Pair, Similarity
from uncertainty_guard.similarity.models import Embedder, PairScorer, loading_quietly
from uncertainty_guard.similarity.whole_text import Cosine, CrossEncoded


class NamedModel(Similarity):
    """Any sentence-transformers model. Its config says whether it is a cross-encoder."""

    def __init__(self, name: str, device: str | None) -> None:
        self.name = name
        self._device = device

    @cached_property
    def _similarity(self) -> Similarity:
        try:
            embedder_or_scorer = self._open()
        except (OSError, ValueError) as error:
            raise SettingsError(
                f"The similarity {self.name!r} did not load as a sentence-transformers model "
                f"({type(error).__name__}). Check the name or the folder."
            ) from error
        self.cheap = embedder_or_scorer.cheap
        return embedder_or_scorer

    def _open(self) -> Similarity:
        with loading_quietly():
            from transformers import AutoConfig

            config = AutoConfig.from_pretrained(self.name)
        if any(kind.endswith("ForSequenceClassification") for kind in config.architectures or ()):
            return CrossEncoded(self.name, lambda: PairScorer.shared(self.name, self._device))
        return Cosine(self.name, lambda: Embedder.shared(self.name, self._device))

    def load(self) -> None:
        self._similarity.load()

    def compare(self, pairs: Sequence[Pair], question: str) -> Comparison:
        return self._similarity.compare(pairs, question)


class PairFunction(Similarity):
    def __init__(self, function: Callable[[str, str], float]) -> None:
        self.name = _label(function)
        self._function = function

    def compare(self, pairs: Sequence[Pair], question: str) -> Comparison:
        return Comparison([(self._function(a, b) + self._function(b, a)) / 2 for a, b in pairs])


class EmbeddedDocuments(Similarity):
    """Cosine over anything with LangChain's `embed_documents`."""

    cheap = True

    def __init__(self, embeddings: Any) -> None:
        model = getattr(embeddings, "model", None) or getattr(embeddings, "model_name", None)
        self.name = _label(embeddings) + (f":{model}" if isinstance(model, str) else "")
        self._embeddings = embeddings

    def compare(self, pairs: Sequence[Pair], question: str) -> Comparison:
        texts = sorted({text for pair in pairs for text in pair})
        rows = np.asarray(self._embeddings.embed_documents(texts), dtype=float)
        lengths = np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.finfo(float).tiny)
        vectors = dict(zip(texts, rows / lengths, strict=True))
        return Comparison([float(vectors[a] @ vectors[b]) for a, b in pairs])


def from_object(thing: Any) -> Similarity:
    if isinstance(thing, Similarity):
        return thing
    if hasattr(thing, "embed_documents"):
        return EmbeddedDocuments(thing)
    if hasattr(thing, "tokenizer") and hasattr(thing, "predict"):
        scorer = PairScorer(thing)
        return CrossEncoded(f"custom:{thing.tokenizer.name_or_path}", lambda: scorer)
    if hasattr(thing, "tokenizer") and hasattr(thing, "encode"):
        embedder = Embedder(thing)
        return Cosine(f"custom:{thing.tokenizer.name_or_path}", lambda: embedder)
    if callable(thing):
        return PairFunction(thing)
    raise SettingsError(
        f"similarity cannot be a {type(thing).__name__}. Give a name, a folder, a Similarity, "
        "a sentence-transformers model, LangChain Embeddings, or a function of two texts."
    )


def _label(thing: Any) -> str:
    return f"custom:{getattr(thing, '__name__', type(thing).__name__)}"
