"""Reads dates from tokens. Month names come from the Unicode CLDR."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

from uncertainty_guard.text.words.languages import Language
from uncertainty_guard.text.words.numerals import read_quantity
from uncertainty_guard.text.words.values import Date

NUMERIC_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?|\d\d?/\d\d?/\d{4}|\d\d?\.\d\d?\.\d{4}|\d\d?-\d\d?-\d{4}"

_NUMERIC = re.compile(NUMERIC_DATE)
_GLUE = frozenset({",", ".", "of", "de", "del", "the"})
_DAY = re.compile(r"(\d\d?)(?:st|nd|rd|th|er|º)?")
_COUNTERS = {
    "年": "year",
    "년": "year",
    "月": "month",
    "월": "month",
    "日": "day",
    "일": "day",
    "号": "day",
}

Found = tuple[Date, int]


def read_date(tokens: Sequence[str], start: int, language: Language, capital: bool) -> Found | None:
    """The date that starts at `tokens[start]`, and the index after it. Tokens are in lower case."""
    token = tokens[start]
    if token[0].isdigit():
        if _NUMERIC.fullmatch(token):
            return _numeric(token, language), start + 1
        if counted := _counted(tokens, start):
            return counted
    months = month_numbers(language.code)
    day, at = (None, start) if token in months else _day(tokens, start, language)
    at = _past_glue(tokens, at) if day else start
    if at >= len(tokens) or tokens[at] not in months:
        return None
    month, end = months[tokens[at]], at + 1
    if day is None:
        day, after = _day(tokens, _past_glue(tokens, end), language)
        end = after if day else end
    at = _past_glue(tokens, end)
    if at < len(tokens) and tokens[at].isdecimal() and len(tokens[at]) in (3, 4):
        return Date(int(tokens[at]), month, day), at + 1
    # Alone, "may" and "mar" are more often other words.
    if day is None and not (len(token) > 3 and (capital or language.code != "en")):
        return None
    return Date(None, month, day), end


@cache
def month_numbers(code: str) -> dict[str, int]:
    from babel import Locale

    contexts = Locale.parse(code).months
    names = {
        name.lower().rstrip("."): number
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for number, name in contexts[context][width].items()
    }
    return names | ({"sept": 9} if code == "en" else month_numbers("en"))


def _past_glue(tokens: Sequence[str], at: int) -> int:
    limit = min(len(tokens), at + 2)
    while at < limit and tokens[at] in _GLUE:
        at += 1
    return at


def _day(tokens: Sequence[str], at: int, language: Language) -> tuple[int | None, int]:
    if at >= len(tokens):
        return None, at
    day, end = 0, at
    if digits := _DAY.fullmatch(tokens[at]):
        day, end = int(digits[1]), at + 1
    elif tokens[at].endswith(("st", "nd", "rd", "th", "ty")) and (
        found := read_quantity(tokens, at, language)
    ):
        day, end = int(found[0].amount), found[1]
    return (day, end) if 1 <= day <= 31 else (None, at)


def _numeric(token: str, language: Language) -> Date:
    first, second, third = map(int, re.split(r"[-/.]", token))
    if first > 31:
        return Date(first, second, third)
    month_first = second > 12 or (first <= 12 and language.code == "en" and "." not in token)
    return Date(third, first, second) if month_first else Date(third, second, first)


def _counted(tokens: Sequence[str], start: int) -> Found | None:
    """A date with a counter after each part, as in Chinese, Japanese and Korean: 1969年7月20日."""
    parts: dict[str, int] = {}
    at = start
    while at + 1 < len(tokens) and tokens[at].isdecimal() and len(tokens[at]) <= 4:
        part = _COUNTERS.get(tokens[at + 1][0])
        if part is None or part in parts:
            break
        parts[part], at = int(tokens[at]), at + 2
    is_date = "month" in parts or parts.get("year", 0) >= 1000
    return (Date(**parts), at) if is_date else None
