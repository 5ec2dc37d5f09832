"""Reads numbers from tokens: digits or words, with their sign, scale and unit."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache

from text_to_num import alpha2digit

from uncertainty_guard.text.words.languages import Language
from uncertainty_guard.text.words.units import Unit, unit_names
from uncertainty_guard.text.words.values import Quantity, is_year

HAN_NUMERALS = "零〇一二两三四五六七八九十百千万亿萬億"

_SPELLED_IN = frozenset({"en", "es", "fr", "de", "it", "pt", "nl"})
_DECIMAL_COMMA = frozenset({"es", "fr", "de", "it", "pt", "nl", "pl", "cs", "ru", "tr"})
_HAN_DIGITS = dict(
    zip("零〇一二两三四五六七八九", (0, 0, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9), strict=True)
)
_HAN_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_PARTS = {"half": 2, "third": 3, "thirds": 3, "quarter": 4, "quarters": 4, "fifths": 5}
_JOINERS = frozenset({"-", "and", "point", "et", "y", "e", "virgule", "coma", "komma"})
_DIGITS = re.compile(r"(-?)([\d.,]{1,40})(?:e([-+]?\d{1,2}))?(?:st|nd|rd|th|er|ème|º|ª)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([.,])\d{2,3})?(?:([.,])\d{2,3})*[.,]\d{3}")
_CLOCK = re.compile(r"(\d{1,2})(?::([0-5]\d))?")
_LONGEST_SPELLED = 16
_LONGEST_UNIT = 5

Found = tuple[Quantity, int]
"""A quantity, and the index of the token after it."""


def read_quantity(tokens: Sequence[str], start: int, language: Language) -> Found | None:
    """The quantity that starts at `tokens[start]`, if one does. Tokens are in lower case."""
    if clock := _clock(tokens, start):
        return clock
    at, sign, unit = start, 1, None
    roles = language.roles
    after_number = start > 0 and tokens[start - 1][-1].isdigit()
    if not after_number and (tokens[at] == "−" or "minus" in roles.get(tokens[at], ())):
        at, sign = at + 1, -1
    if _token(tokens, at) in ("$", "€", "£", "¥", "₹", "usd", "eur", "gbp", "chf"):
        at, unit = at + 1, unit_names("en")[tokens[at]]
    found = _number(tokens, at, language) if at < len(tokens) else None
    if found is None:
        return None
    quantity, at = _scaled(*_with_fraction(*found, tokens), tokens, language)
    if unit is None:
        unit, at = _compound_unit(tokens, at, language)
    quantity = Quantity(sign * quantity.amount, unit, quantity.step)
    rounded = any("about" in roles.get(word, ()) for word in tokens[max(0, start - 1) : start])
    if rounded and quantity.amount.denominator == 1 and not is_year(quantity):
        digits = str(quantity.amount)
        quantity = replace(quantity, step=10.0 ** (len(digits) - len(digits.rstrip("0"))))
    return quantity, at


def _token(tokens: Sequence[str], index: int) -> str:
    return tokens[index] if index < len(tokens) else ""


def _clock(tokens: Sequence[str], start: int) -> Found | None:
    if tokens[start] in ("noon", "midnight"):
        return Quantity(Fraction(720 if tokens[start] == "noon" else 0), Unit("clock")), start + 1
    time = _CLOCK.fullmatch(tokens[start])
    half = _token(tokens, start + 1).replace(".", "")
    if time is None or (time[2] is None and half not in ("am", "pm")):
        return None
    hour, end = int(time[1]), start + 1
    if half in ("am", "pm"):
        hour, end = hour % 12 + 12 * (half == "pm"), end + 1
    return Quantity(Fraction(60 * hour + int(time[2] or 0)), Unit("clock")), end


def _number(tokens: Sequence[str], at: int, language: Language) -> Found | None:
    token = tokens[at]
    if not token.strip(HAN_NUMERALS):
        return Quantity(Fraction(han_number(token))), at + 1
    if not token[0].isalpha():
        quantity = _from_digits(token, language.code in _DECIMAL_COMMA)
        return (quantity, at + 1) if quantity else None
    if token == "half":
        return Quantity(Fraction(1, 2)), at + 1 + (_token(tokens, at + 1) in ("a", "an"))
    following = _token(tokens, at + 1)
    if token == "a" and (following in language.scales or following in ("half", "quarter")):
        return Quantity(Fraction(1)), at + 1
    return _spelled(tokens, at, language.code) if language.code in _SPELLED_IN else None


def _from_digits(token: str, decimal_comma: bool) -> Quantity | None:
    match = _DIGITS.fullmatch(token)
    if match is None:
        return None
    digits = match[2]
    marks = re.sub(r"\d", "", digits)
    # With one kind of mark, 1.000 and 1,000 are a thousand unless it is the language's own point.
    is_point = marks == ("," if decimal_comma else ".")
    kinds = len(set(marks))
    if kinds == 2 or (kinds == 1 and _GROUPED.fullmatch(digits) and not is_point):
        digits = digits.replace(marks[0], "")
    whole, _, decimals = digits.replace(",", ".").partition(".")
    if not (whole + decimals).isdecimal():
        return None
    power = Fraction(10) ** (int(match[3] or 0) - len(decimals))
    amount = int(match[1] + whole + decimals) * power
    return Quantity(amount, step=float(power) if decimals else 0.0)


def han_number(token: str) -> int:
    total = group = digits = 0
    for character in token:
        scale = _HAN_SCALES.get(character)
        if scale is None:
            digits = 10 * digits + _HAN_DIGITS[character]
        elif scale < 10**4:
            group, digits = group + (digits or 1) * scale, 0
        else:
            total, group, digits = total + (group + digits or 1) * scale, 0, 0
    return total + group + digits


@lru_cache(maxsize=20_000)
def _in_digits(words: str, code: str) -> str:
    return str(alpha2digit(words, code, 0))


def _spelled(tokens: Sequence[str], start: int, code: str) -> Found | None:
    def is_number_word(word: str) -> bool:
        return word.isalpha() and _in_digits(word, code) != word

    if not is_number_word(tokens[start]):
        return None
    end = start + 1
    while end < min(len(tokens), start + _LONGEST_SPELLED) and (
        tokens[end] in _JOINERS or is_number_word(tokens[end])
    ):
        end += 1
    for stop in range(end, start, -1):
        if tokens[stop - 1] in _JOINERS:
            continue
        digits = _in_digits(" ".join(word for word in tokens[start:stop] if word != "-"), code)
        # Years are spoken in two halves: "nineteen eighty-four".
        if re.fullmatch(r"(?:1[1-9]|20) \d\d", digits) and "-" not in tokens[start : start + 2]:
            digits = digits.replace(" ", "")
        if quantity := _from_digits(digits.rstrip("."), code in _DECIMAL_COMMA):
            return quantity, stop
    return None


def _with_fraction(quantity: Quantity, at: int, tokens: Sequence[str]) -> Found:
    amount = quantity.amount
    ahead = [_token(tokens, at + offset) for offset in range(4)]
    small = [int(word) if word.isdecimal() and len(word) < 7 else 0 for word in ahead]
    if ahead[0] == "/" and small[1]:
        return Quantity(amount / small[1]), at + 2
    if ahead[1] == "/" and 0 < small[0] < small[2]:
        return Quantity(amount + Fraction(small[0], small[2]) * (-1 if amount < 0 else 1)), at + 3
    if ahead[:3] == ["and", "a", "half"]:
        return Quantity(amount + Fraction(1, 2)), at + 3
    hyphen = ahead[0] == "-"
    if ahead[hyphen] in _PARTS and tokens[at - 1].isalpha():
        return Quantity(amount / _PARTS[ahead[hyphen]]), at + hyphen + 1
    if ahead[0] in ("×", "x", "*") and ahead[1:3] == ["10", "^"]:
        negative = ahead[3] == "−"
        exponent = _token(tokens, at + 3 + negative)
        if exponent.isdecimal() and len(exponent) < 3:
            power = Fraction(10) ** (-int(exponent) if negative else int(exponent))
            return Quantity(
                amount * power, step=float((quantity.step or 1) * power)
            ), at + 4 + negative
    return quantity, at


def _scaled(quantity: Quantity, at: int, tokens: Sequence[str], language: Language) -> Found:
    word = _token(tokens, at)
    scale = language.scales.get(word) or _HAN_SCALES.get(word)
    if scale is None:
        return quantity, at
    return Quantity(quantity.amount * scale, step=(quantity.step or 1) * scale), at + 1


def _compound_unit(tokens: Sequence[str], at: int, language: Language) -> tuple[Unit | None, int]:
    unit, end = _unit(tokens, at + (_token(tokens, at) == "-"), language)
    if unit is None:
        return None, at
    if _token(tokens, end) in ("/", "per", "a", "an", "each", "every", "por", "par", "pro"):
        divisor, after = _unit(tokens, end + 1, language)
        if divisor is not None:
            return unit.per(divisor), after
    return unit, end


def _unit(tokens: Sequence[str], at: int, language: Language) -> tuple[Unit | None, int]:
    names = unit_names(language.code)
    for end in range(min(len(tokens), at + _LONGEST_UNIT), at, -1):
        if unit := names.get("".join(tokens[at:end])):
            return unit, end
    return None, at


def joined(larger: Quantity, smaller: Quantity) -> Quantity | None:
    """One quantity from two parts, such as "1 hour" and "30 minutes"."""
    if not (larger.unit and smaller.unit) or larger.unit.dimension != smaller.unit.dimension:
        return None
    if larger.unit.offset or not 0 < smaller.base < larger.scale or smaller.scale >= larger.scale:
        return None
    in_smaller = Fraction(round(larger.base / smaller.scale))
    return Quantity(in_smaller + smaller.amount, smaller.unit)
