"""Settles what words leave open: an encoder first, then an NLI model on the close pairs."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from uncertainty_guard.similarity.answers.judging import CONFLICT, Judgement
from uncertainty_guard.similarity.answers.question import ECHO, Question
from uncertainty_guard.similarity.answers.reply import Reply
from uncertainty_guard.similarity.base import Pair
from uncertainty_guard.similarity.models import Embedder, PairScorer
from uncertainty_guard.similarity.nli import label_column

Vectors = NDArray[np.float32]

_LONGEST_INFERRED = 500
"""Characters. Two such texts fit an NLI model; longer ones are left to the encoder."""
_MOST_UNKNOWN_SHARE = 0.1
_SHORT_BYTES = 30
# Cosines, and the agreement that each stands for.
_SHORT_SCALE = ((0.2, 0.6, 0.78, 0.88, 1.0), (0.0, 0.15, 0.35, 0.8, 0.95))
_SYNONYM_SCALE = ((0.5, 0.89, 0.93, 1.0), (0.0, 0.25, 0.8, 0.95))
_PASSAGE_SCALE = ((0.3, 0.6, 0.78, 1.0), (0.0, 0.25, 0.8, 1.0))


@dataclass(eq=False)
class Case:
    first: Reply
    second: Reply
    question: Question
    judgement: Judgement
    value: float = 0.0
    inferred: Pair | None = None
    """The statements that decide, if one follows from the other."""
    doubted: list[Pair] = field(default_factory=list)
    """Statements that decide only if they contradict."""

    @property
    def is_english(self) -> bool:
        return self.first.is_english and self.second.is_english


@dataclass(frozen=True)
class Meaning:
    english: Callable[[], Embedder]
    multilingual: Callable[[], Embedder]
    inference: Callable[[], PairScorer]
    infer_from: float = 0.5
    """The cosine below which two statements are not worth the NLI model's time."""
    most_doubts: int = 2

    def load(self) -> None:
        self.english()
        self.multilingual()
        self.inference()

    def settle(self, cases: Sequence[Case]) -> None:
        """Sets the value of each case."""
        for case in cases:
            case.value = case.judgement.value
            doubts = case.judgement.doubts[-self.most_doubts :]
            case.doubted = [(case.first.texts[i], case.second.texts[j]) for i, j in doubts]
        english = [case for case in cases if case.is_english]
        others = [case for case in cases if not case.is_english]
        self._encode([case for case in english if case.judgement.open], self.english)
        self._encode([case for case in others if case.judgement.open], self.multilingual)
        self._infer(english)
        self._weigh_differences([case for case in others if case.judgement.differences])

    def _encode(self, cases: list[Case], embedder: Callable[[], Embedder]) -> None:
        gists = {case: _gists(case) for case in cases}
        vectors = _embed((text for both in gists.values() for g in both for text in g), embedder)
        for case, both in gists.items():
            ours, theirs = (np.vstack([vectors[text] for text in gist]) for gist in both)
            closeness = _passage_cosine(ours, theirs)
            is_short = min(len(" ".join(gist).encode()) for gist in both) < _SHORT_BYTES
            scale = (
                (_SHORT_SCALE if case.is_english else _SYNONYM_SCALE)
                if is_short
                else _PASSAGE_SCALE
            )
            case.value = max(float(np.interp(closeness, *scale)), 0.8 * case.value)
            if closeness < self.infer_from and case.value < 0.3:
                case.doubted = []
            elif len(ours) == len(theirs) == 1:
                case.doubted = []
                case.inferred = (
                    case.first.texts[case.first.lead],
                    case.second.texts[case.second.lead],
                )

    def _weigh_differences(self, cases: list[Case]) -> None:
        """The NLI model reads only English. Elsewhere the words that differ must be synonyms."""
        pairs = [pair for case in cases for pair in case.judgement.differences]
        vectors = _embed((text for pair in pairs for text in pair), self.multilingual)
        for case in cases:
            least = min(
                _passage_cosine(vectors[a], vectors[b]) for a, b in case.judgement.differences
            )
            agreement = float(np.interp(least, *_SYNONYM_SCALE))
            case.value = min(case.value, agreement) if case.judgement.open else agreement

    def _infer(self, cases: list[Case]) -> None:
        wanted = {
            _longer_first(pair)
            for case in cases
            for pair in (case.inferred, *case.doubted)
            if pair and max(map(len, pair)) <= _LONGEST_INFERRED
        }
        if not wanted:
            return
        scorer, pairs = self.inference(), sorted(wanted)
        columns = [label_column(scorer, "entailment"), label_column(scorer, "contradiction")]
        found = dict(zip(pairs, scorer.predict(pairs)[:, columns].tolist(), strict=True))
        for case in cases:
            if case.inferred:
                follows, contradicts = found.get(_longer_first(case.inferred), (0.0, 0.0))
                neutral = 1 - follows - contradicts
                case.value = (
                    follows * (0.8 + 0.2 * case.value)
                    + neutral * case.value
                    + contradicts * CONFLICT
                )
            for pair in case.doubted:
                _, contradicts = found.get(_longer_first(pair), (0.0, 0.5))
                case.value += contradicts * (min(CONFLICT, case.value) - case.value)


def _longer_first(pair: Pair) -> Pair:
    """One pass a pair: the fuller statement is the premise."""
    shorter, longer = sorted(pair, key=lambda text: (len(text), text))
    return longer, shorter


def _gists(case: Case) -> tuple[list[str], list[str]]:
    """What the encoder reads of each reply: its new words, or all of it if no answer is short."""
    replies, question = (case.first, case.second), case.question
    several = min(len(reply.texts) for reply in replies) > 1
    if question.kind == "open" or (several and not question.text):
        return case.first.texts, case.second.texts
    return [_new_words(case.first)], [_new_words(case.second)]


def _new_words(reply: Reply) -> str:
    text, terms = reply.texts[reply.lead], reply.sentences[reply.lead]
    if all(term.novelty > ECHO for term in terms):
        return text
    new = [p.text for p in reply.phrases if p.sentence == reply.lead and p.novelty > ECHO]
    return " ".join(new) or text


def _embed(texts: Iterable[str], model: Callable[[], Embedder]) -> dict[str, Vectors]:
    """A row for each piece of a text. A piece that the model cannot read is near nothing."""
    wanted = set(texts)
    if not wanted:
        return {}
    embedder = model()
    pieces = {text: _pieces(text, embedder) for text in wanted}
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
    return [piece for part in textwrap.wrap(text, width) for piece in _pieces(part, embedder)]


def _passage_cosine(ours: Vectors, theirs: Vectors) -> float:
    """Half the passages as wholes, and half how well each sentence is matched in the other."""
    table = ours @ theirs.T
    matched = (table.max(axis=0).mean() + table.max(axis=1).mean()) / 2
    sums = ours.sum(axis=0), theirs.sum(axis=0)
    lengths = max(float(np.linalg.norm(sums[0]) * np.linalg.norm(sums[1])), 1e-9)
    return float(matched + sums[0] @ sums[1] / lengths) / 2
