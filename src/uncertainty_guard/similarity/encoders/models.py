"""Local encoders and cross-encoders. A process loads each once, and its threads share it."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from uncertainty_guard.core.secrets import describe_error
from uncertainty_guard.similarity.base import Pair
from uncertainty_guard.similarity.encoders.batching import Batcher, Rows, by_tokens
from uncertainty_guard.similarity.encoders.devices import (
    ONNX,
    is_out_of_memory,
    one_load_at_a_time,
    pick_device,
)
from uncertainty_guard.similarity.encoders.pinned import REVISIONS
from uncertainty_guard.similarity.encoders.runner import Runner

_shared: dict[tuple[type, str, str | None], Any] = {}
_logger = logging.getLogger("uncertainty_guard")


class LocalModel:
    """A model whose callers share forward passes."""

    _READS_PAIRS: bool

    def __init__(self, model: Any) -> None:
        """`model` is a `Runner`, or the user's own sentence-transformers model."""
        if not isinstance(model, Runner):
            from uncertainty_guard.similarity.encoders.on_torch import OnTorch

            model = OnTorch(model, self._READS_PAIRS)
        self.runner: Runner = model
        self.max_tokens, self.read = self.runner.max_tokens, self.runner.read
        self._batcher: Batcher[Any] = Batcher(self._compute)

    @classmethod
    def shared(cls, name: str, device: str | None = None) -> Self:
        picked = pick_device(device)
        is_exported = device == ONNX or (device is None and picked == "cpu" and name in REVISIONS)
        key = (cls, name, ONNX if is_exported else picked)
        if key not in _shared:
            with one_load_at_a_time():
                if key not in _shared:
                    runner = _exported(name, cls._READS_PAIRS, device) if is_exported else None
                    _shared[key] = cls(runner or _on_torch(name, cls._READS_PAIRS, device))
        model: Self = _shared[key]
        return model

    def _compute(self, items: list[Any]) -> Rows:
        runner, rows = self.runner, dict[int, Rows]()
        texts = [" ".join(pair) for pair in items] if self._READS_PAIRS else items
        lengths = [min(reading.tokens, self.max_tokens) for reading in self.read(texts)]
        for batch in by_tokens(lengths, runner.batch_tokens, runner.padding):
            rows.update(zip(batch, runner.run([items[i] for i in batch]), strict=True))
        return np.array([rows[index] for index in range(len(items))])


class Embedder(LocalModel):
    _READS_PAIRS = False

    def embed(self, texts: Sequence[str]) -> Rows:
        """One unit vector for each text. Whatever lies past `max_tokens` is not read."""
        return self._batcher(texts)


class PairScorer(LocalModel):
    _READS_PAIRS = True

    @property
    def labels(self) -> list[str]:
        """The name of each output column, lower-cased, from the model's own config."""
        return self.runner.labels

    def predict(self, pairs: Sequence[Pair]) -> Rows:
        """Each label's probability for each pair. A pair's two texts share `max_tokens`."""
        return self._batcher(pairs)


def _exported(name: str, reads_pairs: bool, requested: str | None) -> Runner | None:
    """None if it cannot be had, as on a read-only disk, and torch may stand in."""
    try:
        from uncertainty_guard.similarity.encoders.exports import on_onnx

        return on_onnx(name, reads_pairs)
    except Exception as error:
        # ONNX Runtime's errors share no base class.
        if requested == ONNX and not isinstance(error, OSError):
            raise
        _logger.info("%s runs on torch, which is slower: %s", name, describe_error(error))
        return None


def _on_torch(name: str, reads_pairs: bool, requested: str | None) -> Runner:
    from uncertainty_guard.similarity.encoders.on_torch import OnTorch

    try:
        runner = OnTorch.opened(name, pick_device(requested), reads_pairs)
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        _logger.warning("The GPU has no room for %s, which runs on the CPU.", name)
        runner = OnTorch.opened(name, "cpu", reads_pairs)
    runner.run(runner.probes)
    return runner
