"""What the trained head sees of a claim: the frozen model's states, and which words are new."""

from __future__ import annotations

import math
import unicodedata
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from uncertainty_guard.reading.index import Witness, placed_words, words_of
from uncertainty_guard.reading.pairs import Pair
from uncertainty_guard.similarity.encoders.batching import Rows

if TYPE_CHECKING:
    from tokenizers import Encoding

LAYERS = (6, 9, 12)
_LONGEST_QUESTION = 1000


@dataclass(frozen=True)
class Exhibit:
    """All that decides a reading, as plain values that a cache can be keyed by."""

    premise: str
    lead: str
    claim: str
    held: tuple[str, ...] = ()
    """The claim's words that the witness has anywhere."""
    asked: tuple[str, ...] = ()
    """The claim's words that the question has."""
    share_read: float = 1.0
    is_an_answer: bool = False

    @classmethod
    def of(cls, question: str, pair: Pair, witness: Witness) -> Exhibit:
        words = words_of(pair.claim)
        return cls(
            pair.premise,
            pair.lead,
            unicodedata.normalize("NFKC", pair.claim),
            tuple(sorted(filter(witness.holds, words))),
            tuple(sorted(words & words_of(question[-_LONGEST_QUESTION:]))),
            len(pair.passages) / len(witness.passages) if pair.passages else 1.0,
            any(passage.source.kind == "answer" for passage in pair.passages),
        )


@dataclass(frozen=True)
class Features:
    states: Rows
    """For each token of the claim, its states side by side."""
    marks: Rows
    """For each token of the claim, what is known of its word."""
    summary: Rows
    """The states of the first token, in which the model sums up."""
    counts: Rows


def second_text(encoding: Encoding, states: Rows) -> tuple[Rows, Rows]:
    """The states of the first token and the second text, and each one's nearest in the first."""
    start = len(encoding) - 1 - encoding.sequence_ids.count(1)
    units = states / np.linalg.norm(states, axis=2, keepdims=True)
    nearness = (units[:, start:] @ units[:, 1 : start - 1].swapaxes(1, 2)).max(2, initial=0)
    return states[:, [0, *range(start, len(encoding))]], nearness


def claim_tokens(exhibit: Exhibit, encoding: Encoding) -> list[tuple[int, int, int, int]]:
    """Each one's place in the second text, its id, and its offsets in the claim."""
    start, skipped = len(encoding) - 1 - encoding.sequence_ids.count(1), len(exhibit.lead)
    tokens = zip(encoding.ids[start:], encoding.offsets[start:], strict=True)
    found = [(n, id_, a - skipped, b - skipped) for n, (id_, (a, b)) in enumerate(tokens)]
    # The closing token stands in for a claim that has none.
    return [token for token in found if token[3] > 0] or found[-1:]


def features_of(exhibit: Exhibit, encoding: Encoding, states: Rows, nearness: Rows) -> Features:
    """`states` and `nearness` are those of `second_text`."""
    tokens = claim_tokens(exhibit, encoding)
    places = np.array([token[0] for token in tokens])
    by_letter = _word_marks(exhibit)
    words = np.array([by_letter[min(max(end - 1, 0), len(exhibit.claim))] for *_, end in tokens])
    # A vocabulary is in order of frequency.
    rarity = np.log1p([token[1] for token in tokens]) / 12
    is_word, is_unread, is_new, _, is_number, is_name, is_rearranged = words.T
    weight = is_word * rarity**2
    news = [is_unread * weight, is_new * weight, is_new * is_number, is_new * is_name]
    news += [is_unread * is_number, is_rearranged * weight]
    counts = [math.log1p(new.sum()) for new in news]
    counts += [new.sum() / (weight.sum() + 0.5) for new in news]
    counts += [math.log1p(len(tokens)) / 3, exhibit.share_read, exhibit.is_an_answer]
    counts += [not exhibit.premise, bool(exhibit.lead)]
    return Features(
        np.hstack(list(states[:, places + 1])),
        np.column_stack([words, rarity, *news, *nearness[:, places]]).astype(np.float32),
        states[:, 0].ravel(),
        np.array(counts, np.float32),
    )


def _word_marks(exhibit: Exhibit) -> Rows:
    """One row for each letter of the claim, and one more."""
    claim = exhibit.claim
    read = [word for *_, word in placed_words(unicodedata.normalize("NFKC", exhibit.premise))]
    words, neighbours, held = set(read), set(pairwise(read)), set(exhibit.held)
    marks = np.zeros((len(claim) + 1, 7), np.float32)
    previous = ""
    for start, end, word in placed_words(claim):
        marks[start:end] = (
            True,
            word not in words or word not in held,
            word not in held,
            word in exhibit.asked,
            word[0].isdigit(),
            claim[start].isupper() and bool(previous),
            (previous, word) not in neighbours and bool(previous),
        )
        previous = word
    return marks
