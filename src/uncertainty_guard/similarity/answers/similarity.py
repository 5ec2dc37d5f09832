"""Joins the rules and the neural models into one `Similarity`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

from uncertainty_guard.programs.reading import read_program
from uncertainty_guard.similarity.answers.compare.parts import after_stance, endings, field_pairs
from uncertainty_guard.similarity.answers.compare.rules import Judgement, judge
from uncertainty_guard.similarity.answers.neural.meaning import Case, Meaning
from uncertainty_guard.similarity.answers.read.question import Question, read_question
from uncertainty_guard.similarity.answers.read.reply import Reply, read_reply
from uncertainty_guard.similarity.base import Comparison, Pair, Similarity
from uncertainty_guard.text.code import distance_of_programs, programs_of
from uncertainty_guard.text.words.languages import languages
from uncertainty_guard.text.words.opposites import poles
from uncertainty_guard.text.words.terms import read_terms

_NO_QUESTION = Question()


class AnswerSimilarity(Similarity):
    """Compares what two replies answer to the question."""

    def __init__(self, name: str, meaning: Meaning) -> None:
        self.name = name
        self._meaning = meaning

    def load(self) -> None:
        for language in languages().values():
            poles(language)
            # Reading this builds the language's tokenizer, stemmer, months and units.
            read_terms("word 1 km", language)
        self._meaning.load()

    def compare(self, pairs: Sequence[Pair], question: str) -> Comparison:
        code, read = cache(programs_of), cache(read_program)
        of_code = {
            pair: 1 - distance_of_programs(code(pair[0]), code(pair[1]), read)
            for pair in pairs
            if all(map(code, pair))
        }
        of_prose = iter(self._compare_prose([p for p in pairs if p not in of_code], question))
        return Comparison([of_code[p] if p in of_code else next(of_prose) for p in pairs])

    def _compare_prose(self, pairs: Sequence[Pair], question: str) -> list[float]:
        asked = read_question(_encodable(question))
        read = cache(read_reply)
        parts = [_cases(_encodable(min(p)), _encodable(max(p)), asked, read) for p in pairs]
        self._meaning.settle([case for cases in parts for case in cases])
        return [min(min(case.value, case.judgement.ceiling) for case in cases) for cases in parts]


def _encodable(text: str) -> str:
    """The text with lone surrogates escaped. JSON can carry them, and no tokenizer takes them."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _cases(
    ours: str, theirs: str, question: Question, read: Callable[[str, Question], Reply]
) -> list[Case]:
    def case(pair: Pair, asked: Question) -> Case:
        first, second = read(pair[0], asked), read(pair[1], asked)
        same = first.texts == second.texts
        return Case(first, second, asked, Judgement(1.0) if same else judge(first, second, asked))

    first, second = read(ours, question), read(theirs, question)
    if fields := field_pairs(first, second):
        # A field that repeats the user's words still has to match.
        return [case(values, _NO_QUESTION) for values in fields]
    parts = (ours, theirs), endings(first, second), after_stance(first, second, question)
    return [case(pair, question) for pair in parts if pair]
