"""A witness: passages, indexed by word so that the few which bear on a claim are found fast."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Set

from uncertainty_guard.core.sources import Source
from uncertainty_guard.reading.passages import Passage, read_passages
from uncertainty_guard.text.scripts import UNSPACED

_WORD = re.compile(rf"(?=([{UNSPACED}]{{2}}))|(\d+(?:[.,]\d+)*|[^\W\d_{UNSPACED}]+)")
_ROOT = 5
"""Words that begin alike for this many letters count as one, in any language."""
_MOST_HOLDERS = 200
"""Of the passages that hold a word, only this many are tried, which keeps a look-up short."""
_TOPIC = 0.4
"""The weight of a word of the claim's topic, where a word of the claim itself weighs 1."""
_COVERED = 0.3


def words_of(text: str) -> frozenset[str]:
    """The roots of its words, its numbers, and each pair of letters in a script without spaces."""
    found = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return frozenset(pair or _root(word) for pair, word in found)


def _root(word: str) -> str:
    if word[0].isdigit():
        return re.sub(r",(?=\d{3})|\.0+$", "", word)
    return (word.removesuffix("s") if len(word) > 3 else word)[:_ROOT]


class Witness:
    """The sources of a conversation, or all the answers of one model."""

    def __init__(self, passages: Iterable[Passage]) -> None:
        self.passages = list({(one.in_full, one.label): one for one in passages}.values())
        self._words = [words_of(one.in_full) for one in self.passages]
        self._holders: dict[str, list[int]] = {}
        for number, words in enumerate(self._words):
            for word in words:
                self._holders.setdefault(word, []).append(number)

    @classmethod
    def of(cls, sources: Iterable[Source]) -> Witness:
        return cls(passage for source in sources for passage in read_passages(source))

    def holds(self, word: str) -> bool:
        return word in self._holders

    def nearest(self, claim: str, topic: str = "", most_chars: int = 0) -> list[Passage]:
        """A few passages that together hold the claim's words, the best first.

        `topic` breaks ties. No more are added once they are `most_chars` long.
        """
        weights = dict.fromkeys(words_of(topic), _TOPIC) | dict.fromkeys(words_of(claim), 1.0)
        chosen: list[int] = []
        size = 0
        while (not chosen or size < most_chars) and len(chosen) < len(self.passages):
            chosen.append(self._best(weights, set(chosen)))
            size += len(self.passages[chosen[-1]].in_full) + 1
            weights |= {w: weights[w] * _COVERED for w in self._words[chosen[-1]] & weights.keys()}
        return [self.passages[number] for number in chosen]

    def _best(self, weights: dict[str, float], taken: Set[int]) -> int:
        shared: Counter[int] = Counter()
        for word, weight in weights.items():
            holders = self._holders.get(word, ())
            worth = round(1000 * weight * math.log1p(len(self.passages) / (len(holders) or 1)))
            shared.update({n: worth for n in holders[:_MOST_HOLDERS] if n not in taken})
        if not shared:
            return next(number for number in range(len(self.passages)) if number not in taken)
        return min(shared, key=lambda number: (-shared[number], len(self._words[number]), number))
