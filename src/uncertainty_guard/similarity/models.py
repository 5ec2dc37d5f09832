"""Local encoders and cross-encoders: one copy of each a process, safe to share between threads."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from uncertainty_guard.similarity.base import Pair

_Model = TypeVar("_Model", bound="LocalModel")

_loading = threading.RLock()
_shared: dict[tuple[type, str, str], Any] = {}


def pick_device(requested: str | None) -> str:
    import torch

    if requested is not None:
        return requested
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


@contextmanager
def loading_quietly() -> Iterator[None]:
    """Transformers patches global state while it loads, and draws a progress bar."""
    with _loading:
        from transformers.utils import logging

        bars_were_on, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
        logging.disable_progress_bar()
        logging.set_verbosity_error()
        try:
            yield
        finally:
            logging.set_verbosity(verbosity)
            if bars_were_on:
                logging.enable_progress_bar()


@dataclass(frozen=True)
class Reading:
    """How much of a text a model's tokenizer can take in."""

    tokens: int
    unknown: int


class LocalModel:
    """A sentence-transformers model. The lock is there because fast tokenizers hold state."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._lock = threading.Lock()
        self.max_tokens: int = model.max_seq_length

    @classmethod
    def shared(cls: type[_Model], name: str, device: str | None = None) -> _Model:
        key = (cls, name, pick_device(device))
        if key not in _shared:
            with loading_quietly():
                if key not in _shared:
                    _shared[key] = cls(cls._open(name, key[2]))
        model: _Model = _shared[key]
        return model

    @staticmethod
    def _open(name: str, device: str) -> Any:
        raise NotImplementedError

    def read(self, texts: Sequence[str]) -> list[Reading]:
        """Token counts with no truncation, special tokens included."""
        tokenizer = self._model.tokenizer
        with self._lock:
            rows = tokenizer(list(texts), truncation=False, verbose=False)["input_ids"]
        return [Reading(len(ids), ids.count(tokenizer.unk_token_id)) for ids in rows]


class Embedder(LocalModel):
    @staticmethod
    def _open(name: str, device: str) -> Any:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(name, device=device, model_kwargs={"dtype": "float32"})

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector a text. Whatever lies past `max_tokens` is not read."""
        with self._lock:
            vectors = self._model.encode(
                list(texts), normalize_embeddings=True, show_progress_bar=False
            )
        return np.asarray(vectors, dtype=np.float32)


class PairScorer(LocalModel):
    @staticmethod
    def _open(name: str, device: str) -> Any:
        from sentence_transformers import CrossEncoder

        return CrossEncoder(name, device=device, model_kwargs={"dtype": "float32"})

    @property
    def labels(self) -> list[str]:
        """The name of each output column, lower-cased, from the model's own config."""
        names = self._model.model.config.id2label
        return [str(names[index]).lower() for index in range(len(names))]

    def predict(self, pairs: Sequence[Pair]) -> NDArray[np.float32]:
        """Probabilities, a row a pair and a column a label. A pair shares `max_tokens`."""
        import torch

        activation = torch.nn.Sigmoid() if len(self.labels) == 1 else torch.nn.Softmax(dim=-1)
        with self._lock:
            scores = self._model.predict(
                list(pairs), activation_fn=activation, show_progress_bar=False
            )
        return np.asarray(scores, dtype=np.float32).reshape(len(pairs), -1)
