"""The cosine of two texts of any length. Nothing is cut off."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from uncertainty_guard.similarity.base import Pair
from uncertainty_guard.similarity.encoders.models import Embedder

Vectors = NDArray[np.float32]

_MOST_UNKNOWN_SHARE = 0.1


def cosines(pairs: Sequence[Pair], model: Callable[[], Embedder]) -> list[float]:
    if not pairs:
        return []
    vectors = _embed({text for pair in pairs for text in pair}, model())
    return [_passage_cosine(vectors[ours], vectors[theirs]) for ours, theirs in pairs]


def _embed(texts: set[str], embedder: Embedder) -> dict[str, Vectors]:
    """Maps each text to the vectors of its pieces. An unreadable piece gets a zero vector."""
    pieces = {text: _pieces(text, embedder) for text in texts}
    distinct = sorted({piece for some in pieces.values() for piece in some})
    vectors = dict(zip(distinct, embedder.embed(distinct), strict=True))
    if odd := [piece for piece in distinct if not piece.isascii()]:
        for piece, reading in zip(odd, embedder.read(odd), strict=True):
            if reading.unknown > _MOST_UNKNOWN_SHARE * reading.tokens:
                vectors[piece] = np.zeros_like(vectors[piece])
    return {text: np.vstack([vectors[piece] for piece in some]) for text, some in pieces.items()}


def _pieces(text: str, embedder: Embedder) -> list[str]:
    """The text in parts that the model reads whole."""
    if len(text) < embedder.max_tokens / 2:
        return [text]
    tokens = embedder.read([text])[0].tokens
    if tokens <= embedder.max_tokens:
        return [text]
    width = max(1, int(0.7 * len(text) * embedder.max_tokens / tokens))
    return [piece for part in _even_parts(text, width) for piece in _pieces(part, embedder)]


def _even_parts(text: str, width: int) -> list[str]:
    """The text in parts of like length, since a short last part would match nothing."""
    count = len(text) // width + 1
    return textwrap.wrap(text, min(width, len(text) // count + 20)) or [" "]


def _passage_cosine(ours: Vectors, theirs: Vectors) -> float:
    """The mean of two cosines: of the whole texts, and of each piece with its best match."""
    table = ours @ theirs.T
    matched = (table.max(axis=0).mean() + table.max(axis=1).mean()) / 2
    sums = ours.sum(axis=0), theirs.sum(axis=0)
    lengths = max(float(np.linalg.norm(sums[0]) * np.linalg.norm(sums[1])), 1e-9)
    return float(matched + sums[0] @ sums[1] / lengths) / 2
