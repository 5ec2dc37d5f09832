"""Turns one sentence into terms: words, names, values, literals and marks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

from uncertainty_guard.similarity.answers.dates import NUMERIC_DATE, read_date
from uncertainty_guard.similarity.answers.languages import (
    Language,
    Roles,
    is_unspaced,
    plain,
    stem,
)
from uncertainty_guard.similarity.answers.notation import closing_brackets, literal_spelling
from uncertainty_guard.similarity.answers.numerals import HAN_NUMERALS, joined, read_quantity
from uncertainty_guard.similarity.answers.values import Date, Quantity, Value
from uncertainty_guard.similarity.lexical import UNSPACED

Kind = Literal["word", "name", "value", "literal", "small", "mark"]

_LETTER = rf"(?:[^\W\d_{UNSPACED}]|[\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0980-\u0dff])"
_OPERAND = r"[(√]{0,3}(?:\d{1,9}(?:\.\d{1,9})?[a-zπ]?|[a-zπ]{1,2}(?=\^)|[a-zπ])\){0,3}(?![\w'])"
_FORMULA = re.compile(rf"(?<![\w'.]){_OPERAND}(?: ?[-+*/^×] ?{_OPERAND}){{1,40}}")
_UNKNOWN = re.compile(r"[xyznabcπ√]")
_QUOTED = re.compile(r"""(?<!\w)(?:'[^'\n]{0,500}'|"[^"\n]{0,500}")(?!\w)""")
_DATA_IN_ROUND_BRACKETS = re.compile(r"""\((?:\)|(?:['"\[(]|-?\d[\d.]{0,20}, ))""")
# Names that hold digits or signs: hosts, addresses, paths, versions, identifiers.
_CODE_WORD = (
    r"[A-Za-z][\w-]{1,60}(?:(?:[@_]|://|\.(?=[a-z]{2}))[\w/-]{1,60}){1,12}|v?\d{1,4}(?:\.\d{1,4}){2,5}|"
    r"[A-Za-z]{1,20}\d[A-Za-z\d]{0,60}|[A-Za-z](?:\+\+|#)|\d{3}0'?s\b"
)
_NOT_SMALL_ALONE = frozenset(
    {"title", "distinct", "order", "mutual", "check", "minus", "no", "yes"}
)
_GRAMMAR_ONLY = frozenset({"fronting", "auxiliary"})
_ROMAN = dict(
    zip(["II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII", "XIII", "XIV", "XV", "XVI"], range(2, 17), strict=True)
)
_NO_ROLES: Roles = frozenset()


@dataclass(slots=True, eq=False)
class Term:
    kind: Kind
    text: str
    """As it was written."""
    key: str
    """The same for terms that differ only in case, accents, inflection or notation."""
    roles: Roles = _NO_ROLES
    value: Value | None = None
    other_key: str = ""
    """The key of a common word if it were read as a name, which is not stemmed."""
    # Set once the whole sentence is known.
    clause: int = 0
    negated: bool = False
    aside: bool = False
    novelty: float = 1.0

    @property
    def is_content(self) -> bool:
        return self.kind not in ("small", "mark")


def read_terms(sentence: str, language: Language, *, code: bool = False) -> list[Term]:
    """With `code`, quoted strings are literals, in which case and spaces count."""
    terms: list[Term] = []
    at = 0
    for start, end in _literals(sentence, code):
        terms += _prose_terms(sentence[at:start], language, opens=not terms)
        terms.append(literal_term(sentence[start:end]))
        at = end
    return terms + _prose_terms(sentence[at:], language, opens=not terms)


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
    written = _tokenizer(language).findall(text)
    tokens = [token.lower() for token in written]
    terms: list[Term] = []
    at = 0
    while at < len(tokens):
        first = opens and (not terms or terms[-1].text in (":", "-", "•"))
        found = _value(written, tokens, at, language, first)
        if found is None:
            terms.append(_word(written[at], language, first, terms[-1] if terms else None))
            at += 1
            continue
        value, end = found
        _add_value(terms, value, " ".join(written[at:end]))
        at = end
    _settle_opening_capital(terms)
    return terms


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
    if isinstance(value, Quantity) and isinstance(earlier, Quantity):
        if whole := joined(earlier, value):
            value, text = whole, f"{terms[-back].text} {text}"
            del terms[-back:]
    terms.append(Term("value", text, _value_key(value), value=value))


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
    if text in _ROMAN and previous and previous.kind == "name":
        return Term("name", text, str(_ROMAN[text]))
    roles = language.roles.get(lower, _NO_ROLES)
    acronym = len(text) > 1 and text.isupper() and not roles & {"yes", "no", "negator"}
    capital = text[0].isupper() and not first and text != "I"
    is_small = bool(roles - _NOT_SMALL_ALONE - _GRAMMAR_ONLY)
    if is_small and not acronym and not (capital and ("negator" in roles or len(text) == 1)):
        return Term("small", text, lower, roles)
    if language.code == "ja" and "\u3041" <= text[0] <= "\u309f":
        return Term("small", text, lower, roles)
    if not text.replace(".", "").isalpha() and text.isascii():
        return Term("name", text, lower.replace("'", ""))
    if capital or acronym:
        key = stem(lower, language) if language.script else plain(text.replace(".", ""))
        return Term("name", text, key, roles & {"title", "distinct"})
    if is_unspaced(text):
        return Term("word", text, lower, roles)
    return Term("word", text, stem(lower, language), roles, other_key=plain(text))


def _settle_opening_capital(terms: list[Term]) -> None:
    """A capital that opens a sentence marks a name if another name follows: "Neil Armstrong"."""
    if len(terms) > 1 and terms[0].kind == "word" and terms[0].text[0].isupper():
        following = terms[2] if len(terms) > 2 and terms[1].text in "-." else terms[1]
        if following.kind == "name":
            terms[0].kind = "name"
            if terms[0].text.isascii():
                terms[0].key = plain(terms[0].text)
