"""Settles what words leave open: an encoder first, then an NLI model on the close pairs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from uncertainty_guard.similarity.answers.compare.rules import CONFLICT, Judgement
from uncertainty_guard.similarity.answers.neural.closeness import cosines
from uncertainty_guard.similarity.answers.neural.inference import Inference, infer
from uncertainty_guard.similarity.answers.read.question import ECHO, Question
from uncertainty_guard.similarity.answers.read.reply import Reply
from uncertainty_guard.similarity.base import Pair
from uncertainty_guard.similarity.encoders.models import Embedder, PairScorer
from uncertainty_guard.text.words.terms import wording

Scale = tuple[tuple[float, ...], tuple[float, ...]]

_LONGEST_INFERRED = 600
"""The most characters of a text for the NLI model. Longer ones are left to the encoder."""
_SHORT_BYTES = 30
_MOST_GIST_WORDS = 6
_PIECES_OF_A_RARE_WORD = 3
_WORTH_INFERRING = 0.42
"""Below this cosine, two statements are not worth the NLI model's time."""
_WORTH_INFERRING_THOROUGHLY = 0.25
_HOPELESS = 0.3
"""A pair with this agreement or less already disagrees, so its doubts are not looked into."""
_UNPROVEN = 0.7
"""The factor on an agreement when a doubt about it is neither cleared nor confirmed."""

# Cosines, and the agreement that each stands for. Two different cities reach 0.89 in the
# multilingual encoder, so words need far more than passages do.
_WORDS = ((0.2, 0.6, 0.78, 0.88, 1.0), (0.0, 0.15, 0.35, 0.8, 0.95))
_FOREIGN_WORDS = ((0.5, 0.89, 0.93, 1.0), (0.0, 0.25, 0.8, 0.95))
_PASSAGES = ((0.3, 0.62, 0.72, 0.84, 1.0), (0.0, 0.2, 0.45, 0.8, 1.0))
_FOREIGN_PASSAGES = ((0.3, 0.62, 0.76, 1.0), (0.0, 0.25, 0.8, 1.0))
_ENTAILED = ((0.35, 0.5, 1.0), (0.7, 0.85, 0.98))


@dataclass(eq=False)
class Case:
    first: Reply
    second: Reply
    question: Question
    judgement: Judgement
    value: float = 0.0

    @property
    def is_english(self) -> bool:
        return self.first.is_english and self.second.is_english

    @property
    def reads_all(self) -> bool:
        """Whether no one sentence holds the answer."""
        several = min(len(self.first.texts), len(self.second.texts)) > 1
        return self.question.kind == "open" or (several and not self.question.text)

    @property
    def statements(self) -> Pair:
        ours, theirs = (
            " ".join(reply.texts) if self.reads_all else reply.texts[reply.lead]
            for reply in (self.first, self.second)
        )
        return ours, theirs

    @property
    def gists(self) -> Pair:
        """The two texts for the encoder: for short answers, only the words that are new.

        The question's own words would make any two answers close.
        """
        gists = _gist(self.first), _gist(self.second)
        is_long = min(gist.count(" ") for gist in gists) >= _MOST_GIST_WORDS
        return self.statements if self.reads_all or is_long else gists

    @property
    def doubted(self) -> list[Pair]:
        return [(self.first.texts[i], self.second.texts[j]) for i, j in self.judgement.doubts]


@dataclass(frozen=True)
class Meaning:
    english: Callable[[], Embedder]
    multilingual: Callable[[], Embedder]
    inference: Callable[[], PairScorer]
    thorough: bool = False
    """Also ask the models about distant wordings, and about names that partly agree."""

    def load(self) -> None:
        """The others load when a check first needs them."""
        self.english()

    def settle(self, cases: Sequence[Case]) -> None:
        """Sets the value of each case."""
        for case in cases:
            case.value = case.judgement.value
        self._settle_english([case for case in cases if case.is_english])
        self._settle_others([case for case in cases if not case.is_english])

    def _settle_english(self, cases: list[Case]) -> None:
        opened = [case for case in cases if self._is_open(case)]
        gate = _WORTH_INFERRING_THOROUGHLY if self.thorough else _WORTH_INFERRING
        closeness = dict(zip(opened, cosines([c.gists for c in opened], self.english), strict=True))
        for case, cosine in closeness.items():
            case.value = _by_cosine(case, cosine, _WORDS, _PASSAGES)
        asked = [
            case
            for case, cosine in closeness.items()
            if (cosine >= gate or case.value > _HOPELESS) and _fits(case.statements)
        ]
        settled = set(asked)
        doubting = [case for case in cases if case.value > _HOPELESS and case not in settled]
        wanted = [case.statements for case in asked]
        wanted += [pair for case in doubting for pair in case.doubted if _fits(pair)]
        found = infer(wanted, self.inference)
        for case in asked:
            entailed = float(np.interp(closeness[case], *_ENTAILED))
            case.value = found[case.statements].mix(entailed, case.value, CONFLICT)
        for case in doubting:
            for pair in case.doubted:
                verdict = found.get(pair, Inference(follows=0.0, contradicts=0.0))
                cleared = max(case.value, 0.85) if case.doubted == [case.statements] else case.value
                case.value = verdict.mix(cleared, _UNPROVEN * case.value, CONFLICT)

    def _is_open(self, case: Case) -> bool:
        wavering = self.thorough and 0.4 < case.value < 0.8
        return (case.judgement.open or wavering) and not self._is_term_of_art(case)

    def _is_term_of_art(self, case: Case) -> bool:
        """Whether the replies differ in a rare word, which the models cannot be trusted with.

        They know such words only by their spelling, and take prednisone for prednisolone.
        """
        words = [pair for pair in case.judgement.differences if " " not in "".join(pair)]
        return any(
            min(reading.tokens - 2 for reading in self.english().read(pair))
            >= _PIECES_OF_A_RARE_WORD
            for pair in words
        )

    def _settle_others(self, cases: list[Case]) -> None:
        """Settle the cases that are not in English by the multilingual encoder alone.

        The NLI model reads only English, so words that differ have to be synonyms.
        """
        opened = [case for case in cases if case.judgement.open]
        pairs = [case.gists for case in opened]
        pairs += [pair for case in cases for pair in case.judgement.differences]
        found = dict(zip(pairs, cosines(pairs, self.multilingual), strict=True))
        for case in opened:
            case.value = _by_cosine(case, found[case.gists], _FOREIGN_WORDS, _FOREIGN_PASSAGES)
        for case in cases:
            for pair in case.judgement.differences:
                case.value = min(case.value, float(np.interp(found[pair], *_FOREIGN_WORDS)))


def _by_cosine(case: Case, cosine: float, words: Scale, passages: Scale) -> float:
    is_short = min(len(gist.encode()) for gist in case.gists) < _SHORT_BYTES
    return max(float(np.interp(cosine, *(words if is_short else passages))), 0.8 * case.value)


def _fits(pair: Pair) -> bool:
    return max(map(len, pair)) <= _LONGEST_INFERRED


def _gist(reply: Reply) -> str:
    text, terms = reply.texts[reply.lead], reply.sentences[reply.lead]
    new = [term for term in terms if term.is_content and term.novelty > ECHO]
    return wording(new) if new and any(term.novelty == ECHO for term in terms) else text
