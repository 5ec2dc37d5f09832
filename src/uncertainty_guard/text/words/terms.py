"""Turns one sentence into terms: words, names, values, literals and marks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

from uncertainty_guard.text.scripts import UNSPACED
from uncertainty_guard.text.words.dates import NUMERIC_DATE, read_date
from uncertainty_guard.text.words.languages import (
    Language,
    Roles,
    is_unspaced,
    plain,
    stem,
)
from uncertainty_guard.text.words.notation import closing_brackets, literal_spelling
from uncertainty_guard.text.words.numerals import HAN_NUMERALS, joined, read_quantity
from uncertainty_guard.text.words.units import CASED_SYMBOLS
from uncertainty_guard.text.words.values import Date, Quantity, Value

Kind = Literal["word", "name", "value", "literal", "small", "mark"]

_LETTER = rf"(?:[^\W\d_{UNSPACED}]|[\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0980-\u0dff])"
_OPERAND = r"[(√]{0,3}(?:\d{1,9}(?:\.\d{1,9})?[a-zπ]?|[a-zπ]{1,2}(?=\^)|[a-zπ])\){0,3}(?![\w'])"
_FORMULA = re.compile(rf"(?<![\w'.]){_OPERAND}(?: ?[-+*/^×] ?{_OPERAND}){{1,40}}")
_FUNCTION = r"(?:sin|cos|tan|sec|csc|cot|log|ln|exp|[OΘΩ])(?:\^\d)?\([^()\n]{1,30}\)"
_IN_SYMBOLS = re.compile(
    rf"(?<![\w)])-?\d{{0,9}}{_FUNCTION}(?: ?[-+*/×]? ?\d{{0,9}}{_FUNCTION}){{0,20}}|"
    r"(?<== )[A-Z](?: [-+*/×] [A-Z]){1,20}\b"
)
_ENDS_IN_ZERO = re.compile(r"\d{1,2}\.[1-9]0")
_UNKNOWN = re.compile(r"[xyznabcπ√]")
_QUOTED = re.compile(r"""(?<!\w)(?:'[^'\n]{0,500}'|"[^"\n]{0,500}")(?!\w)""")
_SHORT_SCALE = re.compile(r"([$€£][\d.]{1,10}) ?([MmBb])\b")
_SCALE_NAMES = {"M": "million", "B": "billion"}
_TITLE = re.compile(r'["«「『《]([^"«»「」『』《》\n]{1,80})["»」』》]')
_DATA_IN_ROUND_BRACKETS = re.compile(r"""\((?:\)|(?:['"\[(]|-?\d[\d.]{0,20}, ))""")
# Names that hold digits or signs: hosts, addresses, paths, versions, identifiers.
_CODE_WORD = (
    r"[A-Za-z][\w-]{1,60}(?:(?:[@_]|://|\.(?=[a-z]{2}))[\w/-]{1,60}){1,12}|v?\d{1,4}(?:\.\d{1,4}){2,5}|"
    r"[A-Za-z]{1,20}\d[A-Za-z\d]{0,60}|[A-Za-z](?:\+\+|#)|\d{3}0'?s\b|"
    r"\b(?:AB|[A-Z])[-+](?=[.,;)]|$| [a-z])"
)
_NOT_SMALL_ALONE = frozenset(
    {
        "title",
        "distinct",
        "order",
        "fronting",
        "mutual",
        "fails",
        "weekday",
        "check",
        "minus",
        "no",
        "yes",
    }
)
_GRAMMAR_ONLY = frozenset({"auxiliary", "discourse"})
_ROMAN = (
    "I",
    "II",
    "III",
    "IV",
    "V",
    "VI",
    "VII",
    "VIII",
    "IX",
    "X",
    "XI",
    "XII",
    "XIII",
    "XIV",
    "XV",
)
_NO_ROLES: Roles = frozenset()


@dataclass(slots=True, eq=False)
class Term:
    kind: Kind
    text: str
    """The term as it was written."""
    key: str
    """A form shared by terms that differ only in case, accents, inflection or notation."""
    roles: Roles = _NO_ROLES
    value: Value | None = None
    other_key: str = ""
    """A second key to match by: a common word's key as a name (unstemmed), or the reverse."""
    quoted: int = 0
    """A number shared by the terms inside one pair of quotation marks, and 0 outside any."""
    # Set once the whole sentence is known.
    clause: int = 0
    negated: bool = False
    aside: bool = False
    novelty: float = 1.0

    @property
    def is_content(self) -> bool:
        return self.kind not in ("small", "mark")

    @property
    def is_determiner(self) -> bool:
        """Whether this is a number word that is more often grammar, as in "the first step"."""
        return self.kind == "value" and self.text.lower() in ("one", "first", "second")


def read_terms(
    sentence: str, language: Language, *, code: bool = False, opens_with_name: bool = False
) -> list[Term]:
    """The terms of a sentence. With `code`, quoted strings are literals, compared exactly."""
    terms: list[Term] = []
    at = 0
    for start, end in _literals(sentence, code):
        terms += _prose_terms(sentence[at:start], language, opens=not terms)
        terms.append(literal_term(sentence[start:end]))
        at = end
    terms += _prose_terms(sentence[at:], language, opens=not terms)
    _settle_opening_capitals(terms, opens_with_name)
    return terms


def wording(terms: list[Term]) -> str:
    return ("" if is_unspaced(terms[0].text) else " ").join(term.text for term in terms)


def keep_versions(terms: list[Term]) -> list[Term]:
    """Turn numbers such as 3.10 into names, so that as versions they differ from 3.1."""
    return [
        Term("name", term.text, term.text) if _ENDS_IN_ZERO.fullmatch(term.text) else term
        for term in terms
    ]


def promote_small_words(terms: list[Term]) -> None:
    """Turn small words into content if the terms have no other, as in "The Who" or "in"."""
    if not any(term.is_content for term in terms):
        for term in terms:
            if term.kind == "small" and ("article" not in term.roles or len(terms) == 1):
                term.kind, term.roles = "word", term.roles - {"negator", "aside"}


def literal_term(text: str) -> Term:
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return Term("literal", text, text[1:-1] if quoted else literal_spelling(text))


def _literals(sentence: str, code: bool) -> Iterator[tuple[int, int]]:
    spans = [
        (start, end)
        for start, end in closing_brackets(sentence).items()
        if sentence[start] != "("
        or (_DATA_IN_ROUND_BRACKETS.match(sentence, start) and (code or end - start < 16))
    ]
    spans += [m.span() for m in _FORMULA.finditer(sentence) if _UNKNOWN.search(m.group())]
    spans += [match.span() for match in _IN_SYMBOLS.finditer(sentence)]
    if code:
        spans += [match.span() for match in _QUOTED.finditer(sentence)]
    reached = 0
    for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
        if start >= reached:
            yield start, end
            reached = end


@cache
def _tokenizer(language: Language) -> re.Pattern[str]:
    small_words = sorted(language.unspaced_words, key=len, reverse=True)
    return re.compile(
        "|".join(
            [
                NUMERIC_DATE,
                "[<>!=]=",
                r"\d\d?:[0-5]\d(?!\d)",
                r"(?:[A-Za-z]\.){2,6}",
                _CODE_WORD,
                r"(?:\d+(?:[.,]\d+){0,8}|(?<![\w.])\.\d+)(?:e[-+]?\d\d?\b|(?:st|nd|rd|th|er|ème)\b)?",
                *small_words,
                rf"[{HAN_NUMERALS}]{{1,20}}",
                r"[\u30a1-\u30fa\u30fc]+",
                rf"[{UNSPACED}][\u0e31\u0e34-\u0e3a\u0e47-\u0e4e]{{0,3}}",
                rf"{_LETTER}{{1,60}}(?:(?<=\bO)'{_LETTER}{{1,60}})?",
                r"[^\s\"'`_*#«»「」『』《》]|(?<=[\d ])\*(?=[\d ])",
            ]
        )
    )


def _prose_terms(text: str, language: Language, *, opens: bool) -> list[Term]:
    text = re.sub(r"(?<![\w)%])[-–](?=[$€£]?\.?\d)", "−", text)
    text = re.sub(r"(?<=\w)'s\b", "", text)
    text = _SHORT_SCALE.sub(lambda match: f"{match[1]} {_SCALE_NAMES[match[2].upper()]}", text)
    terms: list[Term] = []
    for number, piece in enumerate(_TITLE.split(text)):
        is_title = number % 2 == 1
        found = _piece_terms(piece, language, opens and not terms and not is_title)
        for term in found if is_title else ():
            term.quoted = number
            # The small words of a title are no grammar of the sentence around it.
            if piece[0].isupper():
                term.roles -= {"negator", "aside", "turn", "copula", "and", "or"}
        if is_title:
            promote_small_words(found)
        terms += found
    return terms


def _piece_terms(text: str, language: Language, opens: bool) -> list[Term]:
    written = _tokenizer(language).findall(text)
    tokens = [token if token in CASED_SYMBOLS else token.lower() for token in written]
    terms: list[Term] = []
    at = 0
    while at < len(tokens):
        previous = terms[-1] if terms else None
        first = previous.text in (":", "•") if previous else opens
        found = _value(written, tokens, at, language, first)
        if found is None or _is_version(written[at], previous):
            terms.append(_word(written[at], language, first, previous))
            at += 1
            continue
        value, end = found
        _add_value(terms, value, " ".join(written[at:end]))
        at = end
    return terms


def _is_version(text: str, previous: Term | None) -> bool:
    """Whether a number such as 3.10 is a version here, and so must not equal 3.1."""
    if previous is None or not _ENDS_IN_ZERO.fullmatch(text):
        return False
    return previous.key == "version" or (previous.is_content and previous.text.istitle())


def _value(
    written: list[str], tokens: list[str], at: int, language: Language, first: bool
) -> tuple[Value, int] | None:
    capital = written[at][0].isupper()
    if date := read_date(tokens, at, language, capital):
        is_given_name = date[1] == at + 1 and written[at + 1 : at + 2] and written[at + 1].istitle()
        return None if is_given_name and tokens[at].isalpha() else date
    if capital and not first and not written[at].isupper():
        return None
    found = read_quantity(tokens, at, language)
    if found is None or found[1] > at + 1 or len(tokens) <= 2:
        return found
    # Alone in a sentence these are mostly articles, or part of a Chinese or Japanese name.
    is_article = "article" in language.roles.get(tokens[at], ())
    in_name = (
        is_unspaced(tokens[at]) and len(tokens[at]) == 1 and _between_letters(tokens, at, language)
    )
    return None if is_article or in_name else found


def _between_letters(tokens: list[str], at: int, language: Language) -> bool:
    following = tokens[at + 1] if at + 1 < len(tokens) else ""
    return is_unspaced(following) and following not in "个個只条条本人次位颗天岁歳つ种名匹"


def _add_value(terms: list[Term], value: Value, text: str) -> None:
    back = 2 if len(terms) > 1 and "and" in terms[-1].roles else 1
    earlier = terms[-back].value if terms else None
    both = isinstance(value, Quantity) and isinstance(earlier, Quantity) and (earlier, value)
    if both and (whole := joined(*both)):
        value, text = whole, f"{terms[-back].text} {text}"
        del terms[-back:]
    spelled = text.lower() if text.isalpha() else ""
    terms.append(Term("value", text, _value_key(value), value=value, other_key=spelled))


def _value_key(value: Value) -> str:
    if isinstance(value, Date):
        return "-".join(str(part) for part in (value.year, value.month, value.day) if part)
    if value.unit is None:
        return str(value.amount)
    return f"{value.base:.12g} {value.unit.dimension}"


def _word(text: str, language: Language, first: bool, previous: Term | None) -> Term:
    lower = text.lower()
    if not (text[0].isalnum() or lower in language.roles):
        is_symbol = ord(text[0]) >= 0x2190 and not 0x3000 <= ord(text[0]) <= 0x303F
        return Term("word" if is_symbol else "mark", text, text)
    if text in _ROMAN and previous and previous.is_content and previous.text.istitle():
        return Term("name", text, str(_ROMAN.index(text) + 1))
    roles = language.roles.get(lower, _NO_ROLES)
    acronym = len(text) > 1 and text.isupper() and not roles & {"yes", "no", "negator"}
    capital = text[0].isupper() and not first and text != "I"
    is_small = bool(roles - _NOT_SMALL_ALONE - _GRAMMAR_ONLY)
    if (
        is_small
        and not acronym
        and not (capital and (roles & {"negator", "aside", "and"} or len(text) == 1))
    ):
        return Term("small", text, lower, roles)
    if language.code == "ja" and "\u3041" <= text[0] <= "\u309f":
        return Term("small", text, lower, roles)
    if not text.replace(".", "").isalpha() and text.isascii():
        return Term("name", text, lower.replace("'", ""))
    if capital or acronym or "weekday" in roles:
        key = stem(lower, language) if language.script else plain(text.replace(".", ""))
        other_key = plain(text) if language.script else ""
        return Term("name", text, key, roles & {"title", "distinct"}, other_key=other_key)
    if is_unspaced(text):
        return Term("word", text, lower, roles)
    return Term("word", text, stem(lower, language), roles, other_key=plain(text))


def _settle_opening_capitals(terms: list[Term], wants_name: bool) -> None:
    """Make a sentence's first word a name if a name is asked for, or if another name follows."""
    for index, term in enumerate(terms):
        if term.kind != "word" or not term.text[0].isupper():
            continue
        following = [t for t in terms[index + 1 : index + 3] if t.text not in ("-", ".")][:1]
        is_adverb = len(term.text) > 6 and term.text.endswith("ly")
        if not is_adverb and (wants_name or any(t.kind == "name" for t in following)):
            term.kind, term.key, term.other_key = "name", term.other_key, term.key
