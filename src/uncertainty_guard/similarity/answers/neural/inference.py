"""Asks an NLI model whether one of two statements follows from the other, or contradicts it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from uncertainty_guard.similarity.base import Pair
from uncertainty_guard.similarity.encoders.models import PairScorer
from uncertainty_guard.similarity.nli import label_column

_SURE = 0.9
_LIKE_LENGTH = 0.6
"""A statement that is shorter than this share of another can hardly imply it."""


@dataclass(frozen=True)
class Inference:
    follows: float
    contradicts: float

    def mix(self, if_follows: float, if_neutral: float, if_contradicts: float) -> float:
        neutral = 1 - self.follows - self.contradicts
        return self.follows * if_follows + neutral * if_neutral + self.contradicts * if_contradicts


def infer(pairs: Iterable[Pair], model: Callable[[], PairScorer]) -> dict[Pair, Inference]:
    """How far one statement of each pair follows from the other, or contradicts it.

    The longer is the premise. The other order is tried only if the model is unsure and the lengths
    are alike.
    """
    ordered = {pair: _longer_first(pair) for pair in pairs}
    found = _predict(sorted(set(ordered.values())), model)
    unsure = [
        (shorter, longer)
        for (longer, shorter), first in found.items()
        if first.follows + first.contradicts < _SURE and len(shorter) > _LIKE_LENGTH * len(longer)
    ]
    for (shorter, longer), second in _predict(unsure, model).items():
        first = found[longer, shorter]
        contradicts = max(first.contradicts, second.contradicts)
        follows = min(1 - contradicts, max(first.follows, second.follows))
        found[longer, shorter] = Inference(follows, contradicts)
    return {pair: found[order] for pair, order in ordered.items()}


def _longer_first(pair: Pair) -> Pair:
    shorter, longer = sorted(pair, key=lambda text: (len(text), text))
    return longer, shorter


def _predict(pairs: list[Pair], model: Callable[[], PairScorer]) -> dict[Pair, Inference]:
    if not pairs:
        return {}
    scorer = model()
    columns = [label_column(scorer, "entailment"), label_column(scorer, "contradiction")]
    rows = scorer.predict(pairs)[:, columns].tolist()
    return {pair: Inference(*row) for pair, row in zip(pairs, rows, strict=True)}
