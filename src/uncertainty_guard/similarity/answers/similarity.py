"""Puts the signals together as a Similarity."""

from __future__ import annotations

from collections.abc import Sequence

from uncertainty_guard.similarity.answers.judging import judge
from uncertainty_guard.similarity.answers.meaning import Meaning
from uncertainty_guard.similarity.answers.question import read_question
from uncertainty_guard.similarity.answers.reply import read_reply
from uncertainty_guard.similarity.base import Comparison, Pair, Similarity


class AnswerSimilarity(Similarity):
    def __init__(self, name: str, meaning: Meaning) -> None:
        self.name = name
        self._meaning = meaning

    def load(self) -> None:
        self._meaning.load()

    def compare(self, pairs: Sequence[Pair], question: str) -> Comparison:
        asked = read_question(question)
        replies = {text: read_reply(text, asked) for text in {t for pair in pairs for t in pair}}
        read = [(replies[min(pair)], replies[max(pair)]) for pair in pairs]
        judged = [(a, b, judge(a, b, asked)) for a, b in read]
        undecided = [pair for pair in judged if pair[2].open]
        settled = iter(self._meaning.settle(undecided, asked) if undecided else ())
        return Comparison([next(settled) if j.open else j.value for _, _, j in judged])
