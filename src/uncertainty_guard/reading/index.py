"""A witness: passages, indexed by word so that the few which bear on a claim are found fast."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Set

from uncertainty_guard.core.pacing import paced
from uncertainty_guard.core.sources import Source
from uncertainty_guard.reading.passages import Passage, read_passages
from uncertainty_guard.text.scripts import UNSPACED

_WORD = re.compile(rf"(?=([{UNSPACED}]{{2}}))|(\d+(?:[.,]\d+)*|[^\W\d_{UNSPACED}]+)")
_ROOT = 5
"""Words that begin alike for this many letters count as one, in any language."""
_MOST_HOLDERS = 200
"""Of the passages that hold a word, only this many are tried, which keeps a look-up short."""
_TOPIC = 0.25
"""The weight of a word of the claim's topic, where a word of the claim itself weighs 1."""
_COVERED = 0.25
_FOLLOWS = 200
_SPARED = 0.5
"""This share of the room goes only to passages that hold a word which the others lack."""


def words_of(text: str) -> frozenset[str]:
    """The roots of its words, its numbers, and each pair of letters in a script without spaces."""
    found = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return frozenset(pair or _root(word) for pair, word in found)


def placed_words(text: str) -> list[tuple[int, int, str]]:
    """The same words in order, with their offsets. The text must be in NFKC form."""
    return [
        (*match.span(match.lastindex or 0), match[1] or _root(match[2].casefold()))
        for match in _WORD.finditer(text)
    ]


def _root(word: str) -> str:
    if word[0].isdigit():
        return re.sub(r",(?=\d{3})|\.0+$", "", word)
    return (word.removesuffix("s") if len(word) > 3 else word)[:_ROOT]


class Witness:
    """The sources of a conversation, or all the answers of one model."""

    def __init__(self, passages: Iterable[Passage]) -> None:
        self.passages = list({(one.in_full, one.label): one for one in paced(passages)}.values())
        self._words = [words_of(one.in_full) for one in paced(self.passages)]
        self._sizes = [len(one.text) + len(one.heading) // 3 + 1 for one in self.passages]
        self._size = sum(self._sizes)
        self._numbers = {id(one): number for number, one in enumerate(self.passages)}
        self._holders: dict[str, list[int]] = {}
        for number, words in enumerate(paced(self._words)):
            for word in words:
                self._holders.setdefault(word, []).append(number)

    @classmethod
    def of(cls, sources: Iterable[Source]) -> Witness:
        return cls(passage for source in sources for passage in read_passages(source))

    def holds(self, word: str) -> bool:
        return word in self._holders

    def in_order(self, passages: Iterable[Passage]) -> list[Passage]:
        """Some of its passages, as they stand in the sources."""
        return sorted(passages, key=lambda one: self._numbers[id(one)])

    def rarity(self, word: str) -> float:
        return math.log1p(len(self.passages) / (len(self._holders.get(word, ())) or 1))

    def nearest(self, claim: str, topic: str = "", most_chars: int = 0) -> list[Passage]:
        """A few passages that together hold the claim's words, the best first.

        `topic` breaks ties. There is always one, and the others fit in `most_chars`.
        """
        wanted = set(words_of(claim) & self._holders.keys())
        weights = dict.fromkeys(words_of(topic), _TOPIC) | dict.fromkeys(wanted, 1.0)
        chosen: list[int] = []
        room = most_chars
        while (best := self._best(weights, set(chosen), room if chosen else math.inf)) is not None:
            adds_a_word = not wanted.isdisjoint(self._words[best])
            if (
                chosen
                and not adds_a_word
                and room < most_chars * _SPARED
                and self._size > most_chars
            ):
                break
            chosen.append(best)
            room -= self._sizes[best]
            wanted -= self._words[best]
            weights |= {w: weights[w] * _COVERED for w in self._words[best] & weights.keys()}
        return [self.passages[number] for number in chosen]

    def _best(self, weights: dict[str, float], taken: Set[int], room: float) -> int | None:
        shared: dict[int, int] = defaultdict(int)
        for word, weight in weights.items():
            # Whole numbers, whose sum is the same in any order.
            worth = round(1000 * weight * self.rarity(word))
            for number in self._holders.get(word, ())[:_MOST_HOLDERS]:
                shared[number] += worth
        # What follows a passage often goes on about the same thing.
        first = min(_MOST_HOLDERS, len(self._sizes))
        for number in [*(number + 1 for number in taken), *range(first)]:
            shared[number] += _FOLLOWS if number - 1 in taken else 0
        fitting = [
            number
            for number in shared.keys() - taken
            if number < len(self._sizes) and self._sizes[number] <= room
        ]
        return min(
            fitting, key=lambda n: (-shared[n] / (self._sizes[n] + 100) ** 0.3, n), default=None
        )
