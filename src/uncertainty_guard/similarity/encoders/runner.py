"""What runs a local model, and the test that another way of running it moves no score."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from uncertainty_guard.similarity.encoders.batching import Rows

if TYPE_CHECKING:
    from tokenizers import Encoding

_MOST_DRIFT = 0.005
"""How far float16 or ONNX may move an output row. A cosine then moves by at most twice this."""
PROBES = (
    "Lima",
    "The capital of Peru is Lima.",
    " It may be Cusco, though I am not sure.\n",
    "The bridge opened in 1947.",
    "Traffic first crossed the bridge shortly after the war.",
    "Take 5 mg twice a day with food, and do not drive. " * 8,
)


@dataclass(frozen=True)
class Reading:
    """How much of a text a model's tokenizer can take in."""

    tokens: int
    unknown: int


class Runner(ABC):
    batch_tokens: int
    padding: int
    """The padding that costs as much as another pass."""
    turn: int
    """The characters that callers may make each other wait for."""

    @abstractmethod
    def lengths(self, items: list[Any]) -> list[int]:
        """The tokens that the model will read of each item."""

    @abstractmethod
    def run(self, items: list[Any]) -> Rows:
        """One row for each item of one batch."""

    @property
    @abstractmethod
    def probes(self) -> list[Any]: ...

    def stays_near(self, exact: Rows) -> bool:
        """`exact` is what full precision on torch gives for the probes."""
        return bool(np.linalg.norm(self.run(self.probes) - exact, axis=1).max() <= _MOST_DRIFT)


class TextRunner(Runner):
    """Gives a unit vector for a text, or each label's probability for a pair of texts."""

    reads_pairs: bool
    max_tokens: int
    labels: list[str]
    """For a model that reads pairs, the name of each output column in lower case."""

    @abstractmethod
    def read(self, texts: Sequence[str]) -> list[Reading]:
        """Token counts with no truncation, special tokens included."""

    def lengths(self, items: list[Any]) -> list[int]:
        texts = [" ".join(pair) for pair in items] if self.reads_pairs else items
        return [min(reading.tokens, self.max_tokens) for reading in self.read(texts)]

    @property
    def probes(self) -> list[Any]:
        return list(pairwise(PROBES) if self.reads_pairs else PROBES)


class Task(ABC):
    """What is asked of a model that is called on token ids."""

    model_class = "AutoModel"
    """The class of transformers that loads it."""
    layers: tuple[int, ...] = ()
    """The layers whose states are wanted, counted from 1. With none, its logits are."""
    probes: list[Any]

    @abstractmethod
    def encode(self, item: Any) -> Encoding: ...

    @abstractmethod
    def row(self, item: Any, encoding: Encoding, output: Rows) -> Rows:
        """`output` has no padding. States are by layer and then by token."""


class TaskRunner(Runner):
    task: Task

    def lengths(self, items: list[Any]) -> list[int]:
        return [len(self.task.encode(item)) for item in items]

    @property
    def probes(self) -> list[Any]:
        return self.task.probes
