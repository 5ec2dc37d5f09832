"""A witness's passages, indexed by word so that the few which bear on a claim are found fast."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from uncertainty_guard.claims.statements import Statement, Tongue, Word
from uncertainty_guard.text.words.values import Value, value_agreement

_MOST_HOLDERS = 200
"""Of the passages that hold a word, only this many are tried, which keeps a look-up short."""
_MOST_CANDIDATES = 24
_MOST_VALUES = 500
_TOPIC = 0.5
"""The weight of a word of the claim's topic, where a word of the claim itself weighs 1."""
_OVERHEAD = 20


class PassageIndex:
    def __init__(self, passages: Iterable[Statement]) -> None:
        self.passages = list({passage.in_full: passage for passage in passages}.values())
        self.holders: dict[str, list[int]] = {}
        for number, passage in enumerate(self.passages):
            for key in passage.keys:
                self.holders.setdefault(key, []).append(number)

    @cached_property
    def tongues(self) -> set[Tongue]:
        return {passage.language for passage in self.passages}

    def is_foreign_to(self, claim: Statement) -> bool:
        """Whether the claim is in another language than all the passages.

        A short text's language is often mistaken, so shared words overrule the guess.
        """
        if not self.passages or claim.language in self.tongues:
            return False
        common = [word for word in claim.words if not (word.is_value or word.is_name)]
        return 3 * sum(map(self.holds, common)) < len(common) or not claim.words

    def holding(self, word: Word) -> list[Statement]:
        return [self.passages[number] for number in sorted(self._numbers(word))]

    def holds(self, word: Word) -> bool:
        if word.term.value is None:
            return any(key in self.holders for key in word.keys)
        if any(stands_in(word, passage) for passage in self.holding(word)):
            return True
        # The value may be one of the passages' values, rounded or in another unit.
        return any(value_agreement(word.term.value, other) > 0 for other in self._values)

    @cached_property
    def _values(self) -> list[Value]:
        words = (word for passage in self.passages for word in passage.words)
        return list(dict.fromkeys(w.term.value for w in words if w.term.value))[:_MOST_VALUES]

    def rarity(self, word: Word) -> float:
        count = max(len(self.holders.get(key, ())) for key in word.keys)
        return math.log(1 + (len(self.passages) + 1) / (count + 0.5))

    def ranked(self, words: Sequence[Word], topic: Sequence[Word] = ()) -> list[int]:
        """The numbers of the passages that hold most of these words. Ties go to the shortest."""
        shared: Counter[int] = Counter()
        weights = {w.keys: (w, _TOPIC) for w in topic} | {w.keys: (w, 1.0) for w in words}
        for word, weight in weights.values():
            shared.update(dict.fromkeys(self._numbers(word), weight * self.rarity(word)))
        order = sorted(shared, key=lambda n: (-round(shared[n], 6), len(self.passages[n].text), n))
        return order[:_MOST_CANDIDATES]

    def covering(self, words: Sequence[Word], topic: Sequence[Word], budget: int) -> list[int]:
        """The numbers of a few passages that together hold these words.

        The best comes first, and each next one adds most of the words left. No more are added once
        they are `budget` characters long.
        """
        chosen = self.ranked(words, topic)[:1]
        left = list(words)
        while chosen and sum(len(self.passages[n].in_full) + _OVERHEAD for n in chosen) < budget:
            left = [word for word in left if not stands_in(word, self.passages[chosen[-1]])]
            found = [n for n in self.ranked(left) if n not in chosen]
            if not found:
                break
            chosen.append(found[0])
        return chosen

    def _numbers(self, word: Word) -> set[int]:
        return {n for key in word.keys for n in self.holders.get(key, ())[:_MOST_HOLDERS]}


def stands_in(word: Word, passage: Statement) -> bool:
    if (value := word.term.value) is None:
        return not word.keys.isdisjoint(passage.keys)
    theirs = (other.term.value for other in (*passage.words, *passage.label_words))
    return any(other and value_agreement(value, other) > 0 for other in theirs)


def share_in(words: Sequence[Word], passages: Sequence[Statement]) -> float:
    held = (word.weight for word in words if any(stands_in(word, one) for one in passages))
    return sum(held) / sum(word.weight for word in words) if words else 0.0
