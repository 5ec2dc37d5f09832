"""A claim or a passage, read into the words and values that it states."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from uncertainty_guard.similarity.answers.read.clauses import mark
from uncertainty_guard.similarity.answers.read.matching import spellings
from uncertainty_guard.similarity.answers.read.question import Question
from uncertainty_guard.text.citations import NUMBERED_SOURCE
from uncertainty_guard.text.words.languages import Language, detect, is_unspaced, stem
from uncertainty_guard.text.words.notation import without_markup
from uncertainty_guard.text.words.terms import Term, promote_small_words, read_terms
from uncertainty_guard.text.words.values import Date, Quantity

_NO_QUESTION = Question()
_HAN = range(0x3400, 0xA000)
_ROOT = 5
"""Outside English, words that begin alike for this many letters count as one word."""
_MOST_REMEMBERED = 2048
_LONGEST_REMEMBERED = 500
_LONGEST_CAPTION = 10
_SAMPLE_CHARS = 1000
_MOST_FOREIGN_LETTERS = 0.03
_LEAST_SMALL_WORDS = 0.08
_ENOUGH_WORDS_TO_TELL = 12


@dataclass(frozen=True)
class Tongue:
    """The language whose vocabulary reads a text, and whether the text is really English.

    A language that has no vocabulary is read with the English one, and `is_english` is False.
    """

    language: Language
    is_english: bool


def language_of(text: str, question: str = "") -> Tongue:
    language, sample = detect(text, question), text[:_SAMPLE_CHARS]
    words = re.findall(r"\b[a-z]+\b", sample)
    foreign = sum(letter.isalpha() and not letter.isascii() for letter in sample)
    small = sum(word in language.roles for word in words)
    looks_english = foreign <= _MOST_FOREIGN_LETTERS * len(sample) and (
        len(words) < _ENOUGH_WORDS_TO_TELL
        or small >= _LEAST_SMALL_WORDS * len(words)
        or "{" in text
    )
    return Tongue(language, language.code == "en" and looks_english)


@dataclass(frozen=True, eq=False)
class Word:
    """A word, name or value that carries meaning."""

    term: Term
    keys: frozenset[str]
    """Every form in which another text may hold this word."""

    @property
    def is_value(self) -> bool:
        return self.term.kind in ("value", "literal")

    @property
    def is_figure(self) -> bool:
        """Whether this is a value not written as one word.

        A count in words, as in "there are two ways", is often the reply's own and needs no source.
        """
        return self.is_value and not self.term.text.isalpha()

    @property
    def is_name(self) -> bool:
        return self.term.kind == "name"

    @property
    def weight(self) -> float:
        """How many words this counts as: half for a letter of a script without spaces."""
        return 0.5 if is_unspaced(self.term.text) and len(self.term.text) < 3 else 1.0


@dataclass(frozen=True, eq=False)
class Statement:
    text: str
    language: Tongue
    label: str = ""
    """The heading, speaker or object that the text stands under."""
    is_blank: bool = False
    """Whether this is a field with no value, which names a thing and says nothing of it."""
    is_item: bool = False

    @cached_property
    def in_full(self) -> str:
        return f"{self.label}: {self.text}" if self.label else self.text

    @cached_property
    def terms(self) -> list[Term]:
        bare = without_markup(NUMBERED_SOURCE.sub("it", self.text))
        terms = mark(read_terms(bare, self.language.language), _NO_QUESTION)
        promote_small_words(terms)
        return terms

    @cached_property
    def words(self) -> list[Word]:
        return [
            Word(term, self._keys(index))
            for index, term in enumerate(self.terms)
            if term.is_content and not term.is_determiner and "discourse" not in term.roles
        ]

    @cached_property
    def caption(self) -> list[Term]:
        """The terms before an early colon, as in "Cooking Time: ten minutes".

        Their capitals are only style, and do not mark a name.
        """
        opening = self.terms[:_LONGEST_CAPTION]
        return opening[: next((n for n, term in enumerate(opening) if term.text == ":"), 0)]

    @cached_property
    def label_words(self) -> list[Word]:
        return Statement(self.label, self.language).words if self.label else []

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(key for word in (*self.words, *self.label_words) for key in word.keys)

    def _keys(self, index: int) -> frozenset[str]:
        term, after = self.terms[index], self.terms[index + 1 : index + 3]
        if isinstance(value := term.value, Quantity):
            return frozenset({term.key, str(value.amount)})
        if isinstance(value, Date):
            parts = (value.year, value.month and f"month {value.month}")
            return frozenset({term.key, *(str(part) for part in parts if part)})
        if is_unspaced(term.text):
            # One letter of Thai or kana means nothing, so it is known by its pair with the next.
            is_letter = len(term.text) < 3 and ord(term.text[0]) not in _HAN
            return frozenset({term.text + after[0].text if is_letter and after else term.key})
        keys = {*spellings(term), *self._hyphenated(index - 2), *self._hyphenated(index)}
        if term.text.isalpha():
            keys.add(stem(term.text.lower(), self.language.language))
            if not self.language.is_english and len(term.key) > _ROOT:
                keys.add(term.key[:_ROOT])
        return frozenset(keys)

    def _hyphenated(self, index: int) -> list[str]:
        """The key of the hyphenated word at `index` without its hyphen, so Wi-Fi matches WiFi."""
        run = self.terms[index : index + 3] if index >= 0 else []
        is_one_word = len(run) == 3 and run[1].text == "-"
        return (
            [stem((run[0].text + run[2].text).lower(), self.language.language)]
            if is_one_word
            else []
        )


def statement_of(text: str, language: Tongue, label: str = "", is_item: bool = False) -> Statement:
    """A recent sentence is read only once, in whatever context or draft it comes again."""
    make = _remembered if len(text) + len(label) <= _LONGEST_REMEMBERED else Statement
    return make(text, language, label, False, is_item)


_remembered = lru_cache(_MOST_REMEMBERED)(Statement)
