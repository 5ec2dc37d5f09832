"""Cosine similarity over an outside encoder, whose vectors are checked before they are trusted."""

from __future__ import annotations

import unicodedata
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.similarity.base import Comparison, Pair, Similarity

Vectors = NDArray[np.float64]

SAME_VECTOR = 1 - 1e-5
"""The cosine from which two vectors differ only by a server's rounding."""
_SHORTEST_CUT = 300
"""The fewest characters that an encoder is taken to read. Even 128 tokens hold this much."""
_LEAST_FOREIGN_SHARE = 0.1


class EncoderError(Exception):
    """The encoder gave no usable vectors. The scorer turns it into an unscored verdict."""


class VectorCosine(Similarity):
    cheap = True

    @abstractmethod
    def vectors(self, texts: list[str]) -> Vectors:
        """One unit vector for each text."""

    def compare(self, pairs: Sequence[Pair], question: str) -> Comparison:
        texts = {text for pair in pairs for text in pair}
        twins = {text: twin for text in texts if (twin := _in_other_letters(text))}
        asked = sorted({*texts, *twins.values()})
        vectors = dict(zip(asked, self.vectors(asked), strict=True))
        cosines = {(a, b): float(vectors[a] @ vectors[b]) for a, b in (*pairs, *twins.items())}
        # Words outside a vocabulary all become one token, so changing their letters does nothing.
        unreadable = {text for text, twin in twins.items() if cosines[text, twin] >= SAME_VECTOR}
        unread = {
            pair
            for pair in pairs
            if unreadable.intersection(pair)
            or (cosines[pair] >= SAME_VECTOR and _may_be_unread(*pair))
        }
        message = (
            f"{self.name} gives different texts the same vector, so it cut some answers short or "
            "cannot read their script. They count as disagreeing."
        )
        return Comparison(
            [0.0 if pair in unread else cosines[pair] for pair in pairs],
            (Reason("unreadable", message),) if unread else (),
        )


def unit_vectors(rows: Any, count: int) -> Vectors:
    try:
        vectors = np.asarray(rows)
    except ValueError:
        raise EncoderError("the encoder's vectors differ in length") from None
    if vectors.ndim != 2 or len(vectors) != count or vectors.dtype.kind not in "fiu":
        raise EncoderError(f"the encoder did not give a list of numbers for each of {count} texts")
    if vectors.shape[1] < 2:
        raise EncoderError("the encoder's vectors have fewer than two dimensions")
    with np.errstate(over="ignore"):
        lengths = np.linalg.norm(vectors.astype(np.float64), axis=1, keepdims=True)
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        raise EncoderError("the encoder gave a vector that is zero or not finite")
    return np.asarray(vectors / lengths, dtype=np.float64)


def _in_other_letters(text: str) -> str | None:
    """The text with each non-Latin letter swapped for another, or None if it has few of them."""
    swaps = {
        letter: neighbour
        for letter in set(text)
        if letter.isalpha()
        and "LATIN" not in unicodedata.name(letter, "")
        and (neighbour := chr(ord(letter) ^ 2)).isalpha()
    }
    if sum(letter in swaps for letter in text) <= _LEAST_FOREIGN_SHARE * len(text):
        return None
    return text.translate(str.maketrans(swaps))


def _may_be_unread(first: str, second: str) -> bool:
    """Whether two texts differ where an encoder may not see: far in, or outside ASCII."""
    ours, theirs = _without_case_or_accents(first), _without_case_or_accents(second)
    if ours == theirs:
        return False
    differ_late = ours[:_SHORTEST_CUT] == theirs[:_SHORTEST_CUT]
    return differ_late or _beyond_ascii(ours) != _beyond_ascii(theirs)


def _without_case_or_accents(text: str) -> str:
    letters = unicodedata.normalize("NFKD", " ".join(text.casefold().split()))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _beyond_ascii(text: str) -> str:
    return "".join(letter for letter in text if not letter.isascii())
