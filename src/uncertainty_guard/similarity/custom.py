"""Similarities that the user brings: a model by name or folder, or an object."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import getclosurevars
from types import CodeType, FunctionType, MethodType
from typing import Any

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.pacing import paced
from uncertainty_guard.core.remembered import remembered
from uncertainty_guard.core.secrets import describe_error, status_code
from uncertainty_guard.similarity.base import Comparison, Pair, Similarity
from uncertainty_guard.similarity.encoders.models import Embedder, PairScorer
from uncertainty_guard.similarity.encoders.native import loading_quietly
from uncertainty_guard.similarity.vectors import EncoderError, VectorCosine, Vectors, unit_vectors
from uncertainty_guard.similarity.whole_text import Cosine, CrossEncoded

_MODEL_ATTRIBUTES = ("model", "model_name", "model_id", "repo_id")


class NamedModel(Similarity):
    """Any sentence-transformers model. Its config says whether it is a cross-encoder."""

    def __init__(self, name: str, device: str | None) -> None:
        self.name = name
        self._device = device

    @remembered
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
        digest = hashlib.sha256(repr(_makings(function)).encode()).hexdigest()[:16]
        self.code_id = f"{sys.implementation.cache_tag}:{digest}"

    def compare(self, pairs: Sequence[Pair], question: str) -> Comparison:
        return Comparison(
            [(self._function(a, b) + self._function(b, a)) / 2 for a, b in paced(pairs)]
        )


class EmbeddedDocuments(VectorCosine):
    """Cosine over anything with LangChain's `embed_documents`."""

    def __init__(self, embeddings: Any) -> None:
        self.name = _encoder_name(embeddings)
        self._embeddings = embeddings

    def vectors(self, texts: list[str]) -> Vectors:
        try:
            rows = self._embeddings.embed_documents(texts)
        except Exception as error:
            # The error's text could quote an API key that we do not know, and so cannot scrub.
            cause = describe_error(error) if status_code(error) else f"{type(error).__name__}."
        else:
            return unit_vectors(rows, len(texts))
        raise EncoderError(f"{self.name} gave no vectors: {cause}")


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
    if isinstance(thing, Mapping):
        raise SettingsError("For an encoder on a server, give similarity=RemoteEmbeddings(params).")
    raise SettingsError(
        f"similarity cannot be a {type(thing).__name__}. Give a name, a folder, a Similarity, "
        "a sentence-transformers model, LangChain Embeddings, or a function of two texts."
    )


def _label(thing: Any) -> str:
    return f"custom:{getattr(thing, '__name__', type(thing).__name__)}"


def _encoder_name(embeddings: Any) -> str:
    """A name for an encoder, from its class, model and dimensions.

    For a cache it names the encoder behind it. A model that is given as a URL is left out.
    """
    encoder = getattr(embeddings, "underlying_embeddings", embeddings)
    found = (getattr(encoder, attribute, None) for attribute in _MODEL_ATTRIBUTES)
    models = [f":{name}" for name in found if isinstance(name, str) and name and "://" not in name]
    size = getattr(encoder, "dimensions", None)
    return _label(encoder) + "".join(models[:1]) + (f"@{size}" if isinstance(size, int) else "")


def _makings(thing: Any, depth: int = 4) -> Any:
    """A function's code and plain constants, to be hashed. Its file and line play no part."""
    if isinstance(thing, str | bytes | int | float | None):
        return thing
    if isinstance(thing, frozenset):
        return sorted(map(repr, thing))
    parts: Sequence[Any] = ()
    if isinstance(thing, tuple):
        parts = thing
    elif isinstance(thing, CodeType):
        parts = thing.co_code, thing.co_names, *thing.co_consts
    elif isinstance(thing, FunctionType):
        cells = getclosurevars(thing).nonlocals.values()
        parts = thing.__code__, thing.__defaults__, *cells, *(thing.__kwdefaults__ or {}).values()
    elif isinstance(thing, partial):
        parts = thing.func, *thing.args, *sorted(thing.keywords.items())
    elif isinstance(thing, MethodType):
        parts = (thing.__func__,)
    elif isinstance(call := type(thing).__dict__.get("__call__"), FunctionType):
        parts = (call,)
    return [type(thing).__name__, *(_makings(part, depth - 1) for part in parts if depth)]
