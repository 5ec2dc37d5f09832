"""Settles what terms leave open: an encoder first, and then an NLI model on the close pairs."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from uncertainty_guard.similarity.answers.edits import Edit
from uncertainty_guard.similarity.base import Pair
from uncertainty_guard.similarity.encoders.models import Embedder, PairScorer
from uncertainty_guard.similarity.whole_text import label_column

CONFLICT = 0.05
DISAGREES = 0.38
"""A pair with this agreement or less is not looked into any further."""
_ENTAILED = 0.9
_UNPROVEN = 0.4
"""The factor on an agreement when an edit is neither cleared nor found to contradict."""
_SURE = 0.9
_LONGEST_INFERRED = 600
_MOST_EDITS = 8
_PASSAGE_CHARS = 60
# Cosines, and the agreement that each stands for. Two different cities are close, so a few words
# never agree by their cosine alone.
_OF_WORDS = (0.2, 0.6, 0.8), (0.0, 0.15, 0.35)
_OF_PASSAGES = (0.3, 0.62, 0.72, 0.84, 1.0), (0.0, 0.2, 0.45, 0.8, 1.0)
Vectors = NDArray[np.float32]

_MOST_UNKNOWN_SHARE = 0.1


@dataclass(frozen=True)
class Models:
    """Each loads when a pair first needs it."""

    encoder: Callable[[], Embedder]
    inference: Callable[[], PairScorer]
    worth_inferring: float = 0.42
    """Below this cosine, two answers are not worth the NLI model's time."""


@dataclass(eq=False)
class Case:
    value: float
    is_english: bool = True
    edits: Sequence[Edit] = ()
    gists: Pair | None = None
    """Set if the answers are in common words, which may differ and mean the same."""
    statements: Pair = ("", "")
    ceiling: float = 1.0


@dataclass(frozen=True)
class _Inference:
    follows: float = 0.0
    contradicts: float = 0.0

    def mix(self, if_follows: float, if_neutral: float) -> float:
        neutral = 1 - self.follows - self.contradicts
        return self.follows * if_follows + neutral * if_neutral + self.contradicts * CONFLICT


def settle(cases: Sequence[Case], models: Models) -> None:
    """Sets the value of each case."""
    opened = {case: case.gists for case in cases if case.gists}
    close = []
    for case, cosine in zip(opened, cosines(list(opened.values()), models.encoder), strict=True):
        scale = _OF_PASSAGES if min(map(len, opened[case])) > _PASSAGE_CHARS else _OF_WORDS
        case.value = max(case.value, float(np.interp(cosine, *scale)))
        if cosine >= models.worth_inferring or case.value > DISAGREES:
            close.append(case)
    found = _infer([case.statements for case in close], models)
    for case in close:
        case.value = min(case.ceiling, found[case.statements].mix(_ENTAILED, case.value))
    doubted = [case for case in cases if case.value > DISAGREES]
    edited = {edit.texts for case in doubted for edit in case.edits[:_MOST_EDITS]}
    found |= _infer(edited - found.keys(), models)
    for case in doubted:
        value = case.value
        for number, edit in enumerate(case.edits):
            inference = found[edit.texts] if number < _MOST_EDITS else _Inference()
            unproven = value * _UNPROVEN if edit.kind == "central" else value
            case.value = min(case.value, inference.mix(value, unproven))


def _infer(pairs: Iterable[Pair], models: Models) -> dict[Pair, _Inference]:
    """The longer text is the premise. Unless the model is sure, it reads the other way too."""
    ordered = {(a, b): (a, b) if len(a) >= len(b) else (b, a) for a, b in pairs}
    found = _predict({p for p in ordered.values() if len(p[0]) <= _LONGEST_INFERRED}, models)
    unsure = {
        (b, a)
        for (a, b), one in found.items()
        # In a short pair, it may see a contradiction one way and an entailment the other.
        if one.contradicts + (one.follows if len(a) > _PASSAGE_CHARS else 0) < _SURE
    }
    for (b, a), back in _predict(unsure, models).items():
        contradicts = max(found[a, b].contradicts, back.contradicts)
        follows = max(found[a, b].follows, back.follows)
        found[a, b] = _Inference(min(follows, 1 - contradicts), contradicts)
    return {pair: found.get(order, _Inference()) for pair, order in ordered.items()}


def _predict(pairs: set[Pair], models: Models) -> dict[Pair, _Inference]:
    if not pairs:
        return {}
    scorer, batch = models.inference(), sorted(pairs)
    columns = [label_column(scorer, "entailment"), label_column(scorer, "contradiction")]
    rows = scorer.predict(batch)[:, columns].tolist()
    return {pair: _Inference(*row) for pair, row in zip(batch, rows, strict=True)}


def cosines(pairs: Sequence[Pair], model: Callable[[], Embedder]) -> list[float]:
    """For texts of any length. Nothing is cut off."""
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
