"""Finds the numbers, dates, times and identifiers of a text, for checks that must be exact."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

from babel.dates import get_month_names
from text_to_num import alpha2digit

from uncertainty_guard.core.pacing import paced

_LANGUAGES = ("en", "de", "fr", "es", "pt", "it", "nl")
_SCALES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9}
_SCALES |= {"万": 1e4, "亿": 1e8}
_IDENTIFIER = re.compile(
    r"https?://[^\s<>\"')\]]{1,500}[^\s<>\"')\].,;:!?*`]|"
    r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5}|"
    r"(?<![\w-])(?!(?:USD|EUR|GBP|CHF|FY|[QH]\d))[A-Z]{1,8}[-_]?(?:[A-Z]{1,4}[-_])?\d{3,}[A-Z\d-]*\b|"
    r"(?<![\w.,])(?:\+\d{1,3}[ -]|0\d{2,4} |(?:1-)?\d{3}-(?=\d{3}-))\d{2,4}(?:[ -]\d{2,5}){1,3}\b",
    re.ASCII,
)
_NUMBER = (
    r"(?P<digits>(?:\d{1,3}(?:[,.'’ ]\d{3})+(?!\d)|\d+)(?:\.\d+|,\d\d?(?!\d))?|(?<![\w.])\.\d+)"
    r"(?P<scale> ?(?:thousand|million|billion|bn)\b|[kmb]\b|[万亿])?"
)
_TIME = (
    r"(?<![\d.])(?P<hour>[012]?\d)(?::(?P<minute>[0-5]?\d)(?::\d\d(?:\.\d+)?)?|(?= ?[ap]\.?m\b))"
    r"(?: ?(?P<half>[ap])\.?m\b)?(?!\d)"
)


@dataclass(frozen=True)
class Figure:
    start: int
    end: int
    kind: Literal["number", "date", "time"]
    values: tuple[float, ...]
    """Each way to read it. A date is 100 times its month plus its day, and a time is in minutes."""
    step: float = 0.0
    """The size of its last digit, to which it may have been rounded."""

    def is_near(self, value: float) -> bool:
        """Only its likeliest reading may have been rounded."""
        is_rounded = abs(self.values[0] - value) <= self.step / 2 * (1 + 1e-9)
        return is_rounded or any(math.isclose(own, value) for own in self.values)


def identifiers_in(text: str) -> list[str]:
    """Links, email addresses, phone numbers and references such as RMA-99812."""
    return _IDENTIFIER.findall(text)


def squeezed(text: str) -> str:
    """A form in which an identifier is found however it is spaced or cased."""
    return re.sub(r"https?://(?:www\.)?|[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


def figures_in(text: str) -> list[Figure]:
    """Signs and units are left to a reader. A year is a number."""
    return [figure for match in paced(_pattern().finditer(text)) for figure in _read(match)]


def with_digits(text: str) -> str:
    """The text with its English number words as digits."""
    return str(alpha2digit(text, "en", threshold=0))


@cache
def _months() -> dict[str, int]:
    tables = [get_month_names("wide", locale=language) for language in _LANGUAGES]
    tables.append(get_month_names("abbreviated", locale="en"))
    return {name.casefold(): n for table in tables for n, name in table.items()} | {"sept": 9}


@cache
def _pattern() -> re.Pattern[str]:
    month, day = "|".join(_months()), r"[0-3]?\d"
    return re.compile(
        rf"(?<!\d)(?P<year>\d{{4}})[-/年](?P<m1>[01]?\d)[-/月](?P<d1>{day})(?!\d)|"
        rf"(?<![\d.])(?P<one>{day})[/.](?P<other>{day})[/.](?P<year2>\d{{4}})(?!\d)|"
        rf"(?<!\d)(?P<m2>[01]?\d)月(?P<d2>{day})日|"
        rf"\b(?P<m3>{month})\.? (?P<d3>{day})(?:st|nd|rd|th)?(?![\d:%]|[.,]\d)|"
        rf"(?<![\d.,])(?P<d4>{day})(?:st|nd|rd|th|er|\.)? (?:of |de )?"
        rf"(?P<m4>(?!(?-i:may\b))(?:{month}))\b|"
        rf"{_TIME}|{_NUMBER}",
        re.IGNORECASE,
    )


def _read(match: re.Match[str]) -> Iterator[Figure]:
    start, end = match.span()
    if match["digits"]:
        yield _number(match)
    elif match["hour"]:
        hour, half = int(match["hour"]), (match["half"] or "").lower()
        hours = [hour % 12 + 12 * (half == "p")] if half else [hour, (hour + 12) % 24]
        yield Figure(start, end, "time", tuple(60 * h + int(match["minute"] or 0) for h in hours))
    elif match["one"]:
        one, other = int(match["one"]), int(match["other"])
        yield Figure(start, end, "date", (100 * one + other, 100 * other + one))
    else:
        month, day = (next(filter(None, match.group(*(f"{k}{n}" for n in "1234")))) for k in "md")
        number = int(month) if month.isdecimal() else _months().get(month.casefold(), 0)
        yield Figure(start, end, "date", (100 * number + int(day),))
    if year := match["year"] or match["year2"]:
        yield Figure(start, end, "number", (int(year),))


def _number(match: re.Match[str]) -> Figure:
    digits, scale = match["digits"][:40], _SCALES.get((match["scale"] or "").strip().lower(), 1.0)
    packed = re.sub(r"['’ ]", "", digits)
    # 1.250 and 1,250 each mean two things, by the writer's country.
    ways = [packed.replace(",", ""), packed.replace(".", "").replace(",", ".")]
    if re.search(r",\d{1,2}$|^0,", packed) or packed.count(".") > 1:
        ways = [ways[1], *(packed.split(",") if "," in packed else [])]
    elif not re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", packed):
        ways = ways[:1]
    ways = [way for way in ways if way.count(".") < 2 and way.strip(".")] or ["0"]
    whole, _, decimals = ways[0].partition(".")
    zeros = len(whole) - len(whole.rstrip("0")) if len(whole) > 3 else 0
    step = 10.0 ** (-len(decimals) if decimals else min(zeros, len(whole) - 2))
    # "5m" may be five metres, and "2 400" may be two numbers.
    unscaled = ways[:1] if scale != 1 else digits.split() if " " in digits else []
    others = [float(way) for way in unscaled if re.fullmatch(r"[\d.]+", way) and way.count(".") < 2]
    values = (*(float(way) * scale for way in ways), *others)
    return Figure(*match.span(), "number", values, max(step, 10.0 ** -len(decimals)) * scale)
