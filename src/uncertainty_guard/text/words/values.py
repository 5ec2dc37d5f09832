"""Quantities and dates, and how far two of them agree."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction

from uncertainty_guard.text.words.units import Unit, unit_names

LESS_EXACT = 0.85
"""The agreement of two values when one is the other, rounded or with a part left out."""
_MOST_ROUNDING = 0.02


@dataclass(frozen=True)
class Quantity:
    amount: Fraction
    unit: Unit | None = None
    step: float = 0.0
    """The size of the last digit, if the amount may have been rounded to it."""

    @property
    def base(self) -> float:
        return float(self.amount) * self.scale + (self.unit.offset if self.unit else 0.0)

    @property
    def scale(self) -> float:
        return self.unit.size if self.unit else 1.0


@dataclass(frozen=True)
class Date:
    year: int | None = None
    month: int | None = None
    day: int | None = None


Value = Quantity | Date


def value_agreement(first: Value, second: Value) -> float:
    if isinstance(first, Quantity) and isinstance(second, Quantity):
        return _quantities(first, second)
    return _dates(_as_date(first), _as_date(second))


def _quantities(first: Quantity, second: Quantity) -> float:
    if first.unit and second.unit and first.unit != second.unit:
        if first.unit.dimension == second.unit.dimension:
            return _converted(first, second)
        if {first.unit, second.unit} == {Unit("gbp"), unit_names("en")["lb"]}:
            # English has one word for both.
            return LESS_EXACT * (first.amount == second.amount)
        # "6 hours" may be all that one reply says of "6 hours a week".
        of_rate = first.unit.above == second.unit or second.unit.above == first.unit
        in_time = any(q.dimension.endswith("/duration") for q in (first.unit, second.unit))
        return LESS_EXACT * (of_rate and in_time and first.amount == second.amount)
    if first.amount == second.amount:
        return 1.0
    is_share = any(q.unit and q.unit.dimension == "concentr" for q in (first, second))
    if is_share and first.unit != second.unit:
        return float(math.isclose(first.base, second.base))
    gap = abs(float(first.amount - second.amount))
    rounded = first.step != second.step and gap <= max(first.step, second.step) / 2
    return LESS_EXACT if rounded and gap <= _MOST_ROUNDING * abs(first.amount) else 0.0


def _converted(first: Quantity, second: Quantity) -> float:
    if math.isclose(first.base, second.base, rel_tol=1e-9):
        return 1.0
    # A conversion is always rounded, at least to a whole number.
    gap = abs(first.base - second.base)
    slack = max((q.step or 1.0) * abs(q.scale) / 2 for q in (first, second))
    close = gap <= slack and gap <= _MOST_ROUNDING * max(abs(first.base), abs(second.base))
    return LESS_EXACT if close else 0.0


def _as_date(value: Value) -> Date:
    if isinstance(value, Date):
        return value
    return Date(year=int(value.amount)) if is_year(value) else Date()


def is_date(value: Value | None) -> bool:
    return isinstance(value, Date) or (value is not None and is_year(value))


def is_year(value: Quantity) -> bool:
    return value.unit is None and value.amount.denominator == 1 and 1000 <= value.amount <= 2200


def _dates(first: Date, second: Date) -> float:
    parts = [(first.year, second.year), (first.month, second.month), (first.day, second.day)]
    known = [(a, b) for a, b in parts if a is not None and b is not None]
    if not known or any(a != b for a, b in known):
        return 0.0
    return 1.0 if first == second else LESS_EXACT
