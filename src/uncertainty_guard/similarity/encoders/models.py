"""Local models. A process loads each once, and its threads share it."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from uncertainty_guard.core.pacing import off_the_clock
from uncertainty_guard.core.secrets import describe_error
from uncertainty_guard.similarity.base import Pair
from uncertainty_guard.similarity.encoders.batching import Batcher, Rows, by_tokens
from uncertainty_guard.similarity.encoders.devices import ONNX, is_out_of_memory, pick_device
from uncertainty_guard.similarity.encoders.native import one_load_at_a_time
from uncertainty_guard.similarity.encoders.pinned import REVISIONS
from uncertainty_guard.similarity.encoders.runner import Reading, Runner, TextRunner

_shared: dict[tuple[type, str, str], Any] = {}
_logger = logging.getLogger("uncertainty_guard")


class LocalModel(ABC):
    """A model whose callers share forward passes."""

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.run: Batcher[Any] = Batcher(self._compute, lambda: self.runner.turn)
        self._stand_in: Callable[[Exception], Runner] | None = None

    @classmethod
    def shared(cls, name: str, device: str | None = None) -> Self:
        picked = pick_device(device)
        is_exported = device == ONNX or (device is None and picked == "cpu" and name in REVISIONS)
        # A GPU that was named fails in other ways than one that was picked.
        key = (cls, name, ONNX if is_exported else picked if picked == "cpu" else device or "auto")
        if key not in _shared:
            with off_the_clock(), one_load_at_a_time():
                if key not in _shared:
                    _shared[key] = cls._opened(name, device, picked)
        model: Self = _shared[key]
        return model

    @classmethod
    @abstractmethod
    def _on_onnx(cls, name: str) -> Runner: ...

    @classmethod
    @abstractmethod
    def _on_torch(cls, name: str, device: str) -> Runner: ...

    @classmethod
    def _opened(cls, name: str, requested: str | None, picked: str) -> Self:
        if picked == "cpu":
            return cls(cls._on_cpu(name, requested))
        stand_in = partial(cls._instead_of_the_gpu, name, requested)
        try:
            runner = cls._on_torch(name, picked)
            runner.run(runner.probes)
        except Exception as error:
            return cls(stand_in(error))
        model = cls(runner)
        model._stand_in = stand_in
        return model

    @classmethod
    def _on_cpu(cls, name: str, requested: str | None) -> Runner:
        if requested == ONNX or (requested is None and name in REVISIONS):
            try:
                return cls._on_onnx(name)
            except Exception as error:
                # ONNX Runtime's errors share no base class. An OSError may be a read-only disk.
                if requested == ONNX and not isinstance(error, OSError):
                    raise
                _logger.warning(
                    "%s runs on torch, which is slower: %s", name, describe_error(error)
                )
        return cls._on_torch(name, "cpu")

    @classmethod
    def _instead_of_the_gpu(cls, name: str, requested: str | None, error: Exception) -> Runner:
        """A GPU that nobody asked for never fails a check."""
        if requested is not None and not is_out_of_memory(error):
            raise error
        runner = cls._on_cpu(name, None)
        _logger.warning("%s runs on the CPU, as the GPU failed: %s", name, describe_error(error))
        return runner

    def _compute(self, items: list[Any]) -> Rows:
        rows: dict[int, Rows] = {}
        lengths = self.runner.lengths(items)
        while left := [index for index in range(len(items)) if index not in rows]:
            runner = self.runner
            for some in by_tokens([lengths[i] for i in left], runner.batch_tokens, runner.padding):
                batch = [left[place] for place in some]
                try:
                    rows.update(zip(batch, runner.run([items[i] for i in batch]), strict=True))
                except RuntimeError as error:
                    self._recover(error, [lengths[i] for i in batch])
                    break
        return np.array([rows[index] for index in range(len(items))])

    def _recover(self, error: RuntimeError, lengths: list[int]) -> None:
        if is_out_of_memory(error) and len(lengths) > 1:
            self.runner.batch_tokens = max(lengths) * len(lengths) // 2
        elif self._stand_in:
            self.runner, self._stand_in = self._stand_in(error), None
        else:
            raise error


class TextModel(LocalModel):
    _READS_PAIRS: bool
    runner: TextRunner

    def __init__(self, model: Any) -> None:
        """`model` is a `Runner`, or the user's own sentence-transformers model."""
        if not isinstance(model, Runner):
            from uncertainty_guard.similarity.encoders.on_torch import OnTorch

            model = OnTorch(model, self._READS_PAIRS)
        super().__init__(model)
        self.max_tokens = self.runner.max_tokens

    def read(self, texts: Sequence[str]) -> list[Reading]:
        return self.runner.read(texts)

    @classmethod
    def _on_onnx(cls, name: str) -> Runner:
        from uncertainty_guard.similarity.encoders.exports import on_onnx

        return on_onnx(name, cls._READS_PAIRS)

    @classmethod
    def _on_torch(cls, name: str, device: str) -> Runner:
        from uncertainty_guard.similarity.encoders.on_torch import OnTorch

        return OnTorch.opened(name, device, cls._READS_PAIRS)


class Embedder(TextModel):
    _READS_PAIRS = False

    def embed(self, texts: Sequence[str]) -> Rows:
        """One unit vector for each text. Whatever lies past `max_tokens` is not read."""
        return self.run(texts)


class PairScorer(TextModel):
    _READS_PAIRS = True

    @property
    def labels(self) -> list[str]:
        """The name of each output column, lower-cased, from the model's own config."""
        return self.runner.labels

    def predict(self, pairs: Sequence[Pair]) -> Rows:
        """Each label's probability for each pair. A pair's two texts share `max_tokens`."""
        return self.run(pairs)
