"""The papers' similarities: an encoder or an NLI model reads both answers whole."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Literal

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.similarity.base import Comparison, Pair, Similarity
from uncertainty_guard.similarity.encoders.models import Embedder, PairScorer, TextModel
from uncertainty_guard.similarity.encoders.runner import Reading

# Words outside a vocabulary all become one token, so different answers would look the same.
_MOST_UNKNOWN_SHARE = 0.1
Label = Literal["entailment", "contradiction"]


class WholeText(Similarity):
    """A similarity whose model reads whole texts. Those that it cannot read agree with none."""

    def __init__(self, name: str, model: Callable[[], TextModel]) -> None:
        self.name = name
        self._model = model

    def load(self) -> None:
        self._model()

    def compare(self, pairs: Sequence[Pair], question: str) -> Comparison:
        model = self._model()
        texts = sorted({text for pair in pairs for text in pair})
        readings = dict(zip(texts, model.read(texts), strict=True))
        unreadable = {
            text
            for text, reading in readings.items()
            if reading.unknown > _MOST_UNKNOWN_SHARE * reading.tokens
        }
        losses = []
        if unreadable:
            message = f"{self.name} cannot read the script of some answers; they agree with none."
            losses.append(Reason("unreadable", message))
        if any(self._tokens_needed(readings[a], readings[b]) > model.max_tokens for a, b in pairs):
            message = f"{self.name} read only {model.max_tokens} tokens; the rest was not compared."
            losses.append(Reason("truncated", message))
        values = [
            0.0 if unreadable.intersection(pair) else value
            for pair, value in zip(pairs, self._values(pairs), strict=True)
        ]
        return Comparison(values, tuple(losses))

    @abstractmethod
    def _tokens_needed(self, first: Reading, second: Reading) -> int: ...

    @abstractmethod
    def _values(self, pairs: Sequence[Pair]) -> list[float]: ...


class Cosine(WholeText):
    cheap = True

    def __init__(self, name: str, embedder: Callable[[], Embedder]) -> None:
        super().__init__(name, embedder)
        self._embedder = embedder

    def _tokens_needed(self, first: Reading, second: Reading) -> int:
        return max(first.tokens, second.tokens)

    def _values(self, pairs: Sequence[Pair]) -> list[float]:
        texts = sorted({text for pair in pairs for text in pair})
        vectors = dict(zip(texts, self._embedder().embed(texts), strict=True))
        return [float(vectors[a] @ vectors[b]) for a, b in pairs]


class CrossEncoded(WholeText):
    """A cross-encoder's score, averaged over both orders."""

    def __init__(self, name: str, scorer: Callable[[], PairScorer]) -> None:
        super().__init__(name, scorer)
        self._scorer = scorer

    def _tokens_needed(self, first: Reading, second: Reading) -> int:
        return first.tokens + second.tokens

    def _values(self, pairs: Sequence[Pair]) -> list[float]:
        one_way = self._one_way([*pairs, *((b, a) for a, b in pairs)])
        return [(ab + ba) / 2 for ab, ba in zip(one_way, one_way[len(pairs) :], strict=False)]

    def _one_way(self, pairs: Sequence[Pair]) -> list[float]:
        scorer = self._scorer()
        if len(scorer.labels) != 1:
            raise ValueError(f"{self.name} is a classifier of {scorer.labels}, not a similarity")
        return [float(score) for score in scorer.predict(pairs)[:, 0]]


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
