"""Finds how well other answers support each sentence of a draft, by any similarity."""

from __future__ import annotations

import re
from collections.abc import Sequence

from uncertainty_guard.similarity.base import Pair, Similarity
from uncertainty_guard.text.sentences import sentence_spans, split_sentences

_WORD = re.compile(r"[A-Za-z0-9À-ɏЀ-ӿ]+|\w")
_CANDIDATES = 3
"""How many sentences of another answer are tried as the support of one draft sentence."""


def sentence_distances(
    similarity: Similarity, draft: str, others: Sequence[str], question: str
) -> list[tuple[int, int, list[float]]]:
    """For each draft sentence: start, end, and its distance from its best support in each other."""
    spans = sentence_spans(draft)
    sentences = [draft[start:end] for start, end in spans]
    sources = [_Source(other) for other in others]
    candidates = [[source.closest(sentence) for source in sources] for sentence in sentences]
    pairs: list[Pair] = sorted(
        {
            (sentence, candidate)
            for sentence, row in zip(sentences, candidates, strict=True)
            for found in row
            for candidate in found
            if candidate != sentence
        }
    )
    values = (
        dict(zip(pairs, similarity.compare(pairs, question).values, strict=True)) if pairs else {}
    )

    def distance(sentence: str, found: list[str]) -> float:
        support = [1.0 if other == sentence else values[sentence, other] for other in found]
        # Zero comes first, so that a NaN from a custom similarity counts as no support.
        return 1.0 - min(1.0, max([0.0, *support]))

    return [
        (start, end, [distance(sentence, found) for found in row])
        for (start, end), sentence, row in zip(spans, sentences, candidates, strict=True)
    ]


class _Source:
    """Another answer's sentences, indexed by word so that few pairs reach the similarity."""

    _MOST_SENTENCES_A_WORD = 50

    def __init__(self, text: str) -> None:
        self._sentences = list(dict.fromkeys(split_sentences(text)))
        self._known = set(self._sentences)
        self._holders: dict[str, list[int]] = {}
        for index, sentence in enumerate(self._sentences):
            for word in set(_WORD.findall(sentence.casefold())):
                self._holders.setdefault(word, []).append(index)

    def closest(self, sentence: str) -> list[str]:
        if sentence in self._known:
            return [sentence]
        shared = dict.fromkeys(range(min(_CANDIDATES, len(self._sentences))), 0.0)
        for word in sorted(set(_WORD.findall(sentence.casefold()))):
            holders = self._holders.get(word, [])
            for index in holders[: self._MOST_SENTENCES_A_WORD]:
                shared[index] = shared.get(index, 0.0) + 1 / len(holders)
        best = sorted(shared, key=lambda index: (-shared[index], index))[:_CANDIDATES]
        return [self._sentences[index] for index in best]
