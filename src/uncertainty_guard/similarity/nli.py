"""Similarities from a natural language inference model, as in the CoCoA paper."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.similarity.base import Pair
from uncertainty_guard.similarity.encoders.models import PairScorer
from uncertainty_guard.similarity.whole_text import CrossEncoded

Label = Literal["entailment", "contradiction"]


def label_column(scorer: PairScorer, label: Label) -> int:
    """The output column of `label`, found by name since models order their labels differently."""
    for column, name in enumerate(scorer.labels):
        if name.startswith(label[:6]):
            return column
    raise SettingsError(f"The NLI model has no {label!r} label; its config names {scorer.labels}.")


class Inferred(CrossEncoded):
    """P(entailment), or 1 - P(contradiction), averaged over both orders."""

    def __init__(self, name: str, scorer: Callable[[], PairScorer], label: Label) -> None:
        super().__init__(name, scorer)
        self._label = label

    def _one_way(self, pairs: Sequence[Pair]) -> list[float]:
        scorer = self._scorer()
        chances = scorer.predict(pairs)[:, label_column(scorer, self._label)]
        return [float(p if self._label == "entailment" else 1 - p) for p in chances]
