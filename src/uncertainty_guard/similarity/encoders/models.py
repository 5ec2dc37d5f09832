"""Local encoders and cross-encoders. A process loads each once, and its threads share it."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.forking import after_fork
from uncertainty_guard.similarity.base import Pair
from uncertainty_guard.similarity.encoders.batching import Batcher, Rows, by_tokens
from uncertainty_guard.similarity.encoders.devices import ONNX, loading_quietly, pick_device
from uncertainty_guard.similarity.encoders.pinned import REVISIONS

_Model = TypeVar("_Model", bound="LocalModel")

# The most tokens in a batch, and the padding that costs as much as another pass.
_CPU_BATCH = (4096, 64)
_GPU_BATCH = (65_536, 8192)

_MOST_DRIFT = 0.005
"""How far float16 or ONNX may move an output row. A cosine then moves by at most twice this."""
_PROBES = (
    "Lima",
    "The capital of Peru is Lima.",
    "It may be Cusco, though I am not sure.",
    "The bridge opened in 1947.",
    "Traffic first crossed the bridge shortly after the war.",
    "Take 5 mg twice a day with food, and do not drive. " * 8,
)

_shared: dict[tuple[type, str, str], Any] = {}


@dataclass(frozen=True)
class Reading:
    """How much of a text a model's tokenizer can take in."""

    tokens: int
    unknown: int


class LocalModel:
    """A sentence-transformers model whose callers share forward passes."""

    def __init__(self, model: Any) -> None:
        self._model = model.eval()
        self.max_tokens: int = model.max_seq_length
        self._device = model.device
        self._batch_tokens, self._padding = _CPU_BATCH if self._device.type == "cpu" else _GPU_BATCH
        # Fast tokenizers hold state.
        self._tokenizing = threading.Lock()
        after_fork(self, lambda model: setattr(model, "_tokenizing", threading.Lock()))
        self._batcher: Batcher[Any] = Batcher(self._compute)
        self._run: Callable[[Any], Rows] = self._on_torch

    @classmethod
    def shared(cls: type[_Model], name: str, device: str | None = None) -> _Model:
        key = (cls, name, device if device == ONNX else pick_device(device))
        if key not in _shared:
            with loading_quietly():
                if key not in _shared:
                    opened = cls(cls._open(name, pick_device(device)))._warmed_up()
                    _shared[key] = opened._on_onnx_runtime() if device == ONNX else opened
        model: _Model = _shared[key]
        return model

    def read(self, texts: Sequence[str]) -> list[Reading]:
        """Token counts with no truncation, special tokens included."""
        tokenizer = self._model.tokenizer
        with self._tokenizing:
            rows = tokenizer(list(texts), truncation=False, verbose=False)["input_ids"]
        unknown = tokenizer.unk_token_id
        return [Reading(len(ids), ids.count(unknown)) for ids in rows]

    @staticmethod
    def _open(name: str, device: str) -> Any:
        raise NotImplementedError

    def _probes(self) -> list[Any]:
        raise NotImplementedError

    def _lengths(self, items: Sequence[Any]) -> list[int]:
        raise NotImplementedError

    def _rows(self, output: Mapping[str, Any]) -> Any:
        raise NotImplementedError

    def _warmed_up(self) -> Self:
        if self._device.type == "cuda":
            self._try_precision("float16")
        self._compute(self._probes())
        return self

    def _try_precision(self, name: str) -> bool:
        """Switch to a lower precision if the outputs stay close enough for thresholds to hold."""
        import torch

        full, exact = self._model, self._compute(self._probes())
        self._model = copy.deepcopy(full).to(getattr(torch, name))
        if not (is_close := self._stays_near(exact)):
            self._model = full
        return is_close

    def _on_onnx_runtime(self) -> Self:
        from uncertainty_guard.similarity.encoders.onnx import exported

        exact = self._compute(self._probes())
        # Other shapes than the probes', so that a size fixed by the export would show.
        self._run = exported(self._model, self._rows, self._features(self._probes()[1:4]))
        if not self._stays_near(exact):
            raise SettingsError('This model scores differently on ONNX Runtime. Use device="cpu".')
        return self

    def _stays_near(self, exact: Rows) -> bool:
        drift = np.linalg.norm(self._compute(self._probes()) - exact, axis=1).max()
        return bool(drift <= _MOST_DRIFT)

    def _compute(self, items: list[Any]) -> Rows:
        import torch

        lengths = [min(length, self.max_tokens) for length in self._lengths(items)]
        rows: dict[int, Rows] = {}
        waiting = by_tokens(lengths, self._batch_tokens, self._padding)
        while waiting:
            batch = waiting.pop()
            try:
                rows.update(zip(batch, self._forward([items[i] for i in batch]), strict=True))
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                waiting += [batch[: len(batch) // 2], batch[len(batch) // 2 :]]
        return np.array([rows[index] for index in range(len(items))])

    def _forward(self, items: list[Any]) -> Rows:
        return self._run(self._features(items))

    def _features(self, items: list[Any]) -> Any:
        model = self._model
        with self._tokenizing:
            return model.preprocess(items, prompt=model.prompts.get(model.default_prompt_name))

    def _on_torch(self, features: Any) -> Rows:
        import torch
        from sentence_transformers.util import batch_to_device

        with torch.inference_mode():
            output = self._model(batch_to_device(features, self._device))
            rows: Rows = self._rows(output).cpu().numpy()
        return rows


class Embedder(LocalModel):
    def embed(self, texts: Sequence[str]) -> Rows:
        """One unit vector for each text. Whatever lies past `max_tokens` is not read."""
        return self._batcher(texts)

    @staticmethod
    def _open(name: str, device: str) -> Any:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(
            name, device=device, revision=REVISIONS.get(name), model_kwargs={"dtype": "float32"}
        )

    def _probes(self) -> list[Any]:
        return list(_PROBES)

    def _lengths(self, items: Sequence[Any]) -> list[int]:
        return [reading.tokens for reading in self.read(items)]

    def _rows(self, output: Mapping[str, Any]) -> Any:
        from torch.nn.functional import normalize

        return normalize(output["sentence_embedding"][:, : self._model.truncate_dim].float())


class PairScorer(LocalModel):
    @cached_property
    def labels(self) -> list[str]:
        """The name of each output column, lower-cased, from the model's own config."""
        names = self._model.model.config.id2label
        return [str(names[index]).lower() for index in range(len(names))]

    def predict(self, pairs: Sequence[Pair]) -> Rows:
        """Each label's probability for each pair. A pair's two texts share `max_tokens`."""
        return self._batcher(pairs)

    @staticmethod
    def _open(name: str, device: str) -> Any:
        from sentence_transformers import CrossEncoder

        return CrossEncoder(
            name, device=device, revision=REVISIONS.get(name), model_kwargs={"dtype": "float32"}
        )

    def _probes(self) -> list[Any]:
        return list(pairwise(_PROBES))

    def _lengths(self, items: Sequence[Any]) -> list[int]:
        return [reading.tokens for reading in self.read([" ".join(pair) for pair in items])]

    def _rows(self, output: Mapping[str, Any]) -> Any:
        logits = output["scores"].float().reshape(-1, len(self.labels))
        return logits.sigmoid() if len(self.labels) == 1 else logits.softmax(dim=-1)
