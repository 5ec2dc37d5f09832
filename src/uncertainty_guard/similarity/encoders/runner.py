"""What runs a local model, and the test that another way of running it moves no score."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from uncertainty_guard.similarity.encoders.batching import Rows

_MOST_DRIFT = 0.005
"""How far float16 or ONNX may move an output row. A cosine then moves by at most twice this."""
_PROBES = (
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
    reads_pairs: bool
    max_tokens: int
    labels: list[str]
    """For a model that reads pairs, the name of each output column in lower case."""
    batch_tokens: int
    padding: int
    """The padding that costs as much as another pass."""

    @abstractmethod
    def read(self, texts: Sequence[str]) -> list[Reading]:
        """Token counts with no truncation, special tokens included."""

    @abstractmethod
    def run(self, items: list[Any]) -> Rows:
        """One batch of texts as unit vectors, or of pairs as each label's probability."""

    @property
    def probes(self) -> list[Any]:
        return list(pairwise(_PROBES) if self.reads_pairs else _PROBES)

    def stays_near(self, exact: Rows) -> bool:
        """`exact` is what full precision on torch gives for the probes."""
        return bool(np.linalg.norm(self.run(self.probes) - exact, axis=1).max() <= _MOST_DRIFT)
