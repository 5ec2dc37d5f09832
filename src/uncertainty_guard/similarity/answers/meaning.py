"""Settles the pairs that words leave open: an encoder first, then an NLI model on the close ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from uncertainty_guard.similarity.answers.judging import Judgement
from uncertainty_guard.similarity.answers.question import Question
from uncertainty_guard.similarity.answers.reply import Reply
from uncertainty_guard.similarity.models import Embedder, PairScorer
from uncertainty_guard.similarity.nli import label_column

Open = tuple[Reply, Reply, Judgement]


@dataclass(frozen=True)
class Meaning:
    english: Callable[[], Embedder]
    multilingual: Callable[[], Embedder]
    inference: Callable[[], PairScorer]

    def load(self) -> None:
        self.english()
        self.multilingual()
        self.inference()

    def settle(self, pairs: Sequence[Open], question: Question) -> list[float]:
        texts = sorted({_lead(reply) for pair in pairs for reply in pair[:2]})
        vectors = dict(zip(texts, self.english().embed(texts), strict=True))
        close = [float(vectors[_lead(a)] @ vectors[_lead(b)]) for a, b, _ in pairs]
        asked = [i for i, c in enumerate(close) if c > 0.6]
        values = [max(j.value * 0.7, 0.3 * c) for (_, _, j), c in zip(pairs, close, strict=True)]
        if asked:
            scorer = self.inference()
            rows = scorer.predict([(_lead(pairs[i][0]), _lead(pairs[i][1])) for i in asked])
            for i, row in zip(asked, rows, strict=True):
                yes, no = (row[label_column(scorer, n)] for n in ("entailment", "contradiction"))
                values[i] = float(np.clip(0.9 * yes + (1 - yes - no) * values[i], 0, 1))
        return values


def _lead(reply: Reply) -> str:
    return reply.texts[reply.head.sentence] if reply.phrases else " ".join(reply.texts)
