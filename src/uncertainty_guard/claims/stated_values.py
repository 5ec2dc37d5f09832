"""Whether the user, the system or a tool has given a value, or a model has made it up."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from statistics import fmean
from typing import Any

import numpy as np

from uncertainty_guard.claims.arithmetic import derived_from, derived_with
from uncertainty_guard.core.remembered import remembered
from uncertainty_guard.estimators.inputs import Array
from uncertainty_guard.reading.index import words_of
from uncertainty_guard.text.figures import Figure, figures_in, squeezed, with_digits
from uncertainty_guard.text.scripts import encodable

_WORD = re.compile(r"[^\W_]+")
_MOST_READ = 20_000
"""Only so much of the end is read for numbers in words, such as "thirty-six"."""
_LARGEST = 1e100


class StatedValues:
    def __init__(self, texts: Iterable[str]) -> None:
        self._text = encodable("\n".join(texts))
        self._held: dict[Figure, bool] = {}

    def has_identifier(self, identifier: str) -> bool:
        return squeezed(identifier.partition("#")[0]) in self._squeezed

    def holds(self, figure: Figure) -> bool:
        """As it stands, rounded, or as a share in percent or an amount in cents."""
        if figure.kind != "number":
            return not self._by_kind[figure.kind].isdisjoint(figure.values)
        if figure not in self._held:
            scaled = (self._numbers * scale for scale in (1, 100, 0.01))
            self._held[figure] = any(is_among(figure, numbers) for numbers in scaled)
        return self._held[figure]

    def may_derive(self, figure: Figure, beside: Sequence[Figure]) -> bool:
        """Whether plain arithmetic gives it, from these values and the figures `beside` it."""
        near = [one.values[0] for one in beside if one.kind == "number" and one != figure]
        if figure.kind == "number":
            with_near = derived_with(near, self._operands)
            return is_among(figure, with_near) or is_among(figure, self._derived)
        counts = {int(n) for n in (*near, *self._numbers[-200:], 1) if n < 400}
        starts = [v for one in self._figures if one.kind == figure.kind for v in one.values][-50:]
        moved = _later_days if figure.kind == "date" else _later_times
        return any(not moved(int(start), counts).isdisjoint(figure.values) for start in starts)

    def lacks(self, value: Any, description: str = "") -> float:
        """For an argument: from 0, if it was given, to 1. Its `description` counts too."""
        if isinstance(value, list | dict):
            items = value.values() if isinstance(value, dict) else value
            return max((self.lacks(item, description) for item in items), default=0.0)
        written = _plain(str(value))
        if not written.strip() or written in self._plain or written in _plain(description):
            return 0.0
        if isinstance(value, int | float):
            number = Figure(0, 0, "number", (float(min(abs(value), _LARGEST)),))
            # A percentage as a fraction, or an amount in cents, is half given.
            return 0.0 if is_among(number, self._numbers) else 0.5 if self.holds(number) else 1.0
        text = encodable(str(value))[:_MOST_READ]
        words = [word not in self._words for word in words_of(text) if word.isalpha()]
        return fmean([*words, *(not self.holds(one) for one in figures_in(text))] or [0])

    @remembered
    def _figures(self) -> list[Figure]:
        return figures_in(self._text)

    @remembered
    def _by_kind(self) -> dict[str, set[float]]:
        found: dict[str, set[float]] = defaultdict(set)
        for one in self._figures:
            found[one.kind].update(one.values)
        return found

    @remembered
    def _operands(self) -> list[float]:
        stated = [one.values[0] for one in self._figures if one.kind == "number"]
        in_words = {one.values[0] for one in figures_in(self._in_digits) if one.kind == "number"}
        return [*stated, *in_words.difference(stated)]

    @remembered
    def _derived(self) -> Array:
        return derived_from(self._operands)

    @remembered
    def _in_digits(self) -> str:
        return with_digits(self._text[-_MOST_READ:])

    @remembered
    def _numbers(self) -> Array:
        in_words = figures_in(self._in_digits)
        read = (v for f in (*self._figures, *in_words) if f.kind == "number" for v in f.values)
        # In a row of CSV, a comma parts two numbers.
        plain = map(float, re.findall(r"\d{1,30}(?:\.\d{1,30})?(?:e[+-]?\d\d?\b)?", self._text))
        return np.array(list(dict.fromkeys([*plain, *read])), dtype=float)

    @remembered
    def _squeezed(self) -> str:
        return f"{squeezed(self._text)} {squeezed(self._in_digits)}"

    @remembered
    def _plain(self) -> str:
        return _plain(self._text)

    @remembered
    def _words(self) -> frozenset[str]:
        return words_of(self._text)


def is_among(figure: Figure, numbers: Array) -> bool:
    reach = figure.step + 1e-6 * max(map(abs, figure.values))
    is_near = (numbers >= min(figure.values) - reach) & (numbers <= max(figure.values) + reach)
    if not (numbers := numbers[is_near]).size:
        return False
    is_rounded = np.abs(numbers - figure.values[0]) <= figure.step / 2 * (1 + 1e-9)
    is_exact = np.isclose(numbers[:, None], figure.values, rtol=1e-9, atol=0)
    return bool(is_rounded.any() or is_exact.any())


def _later_days(start: int, counts: Iterable[int]) -> set[float]:
    try:
        first = date(2001, start // 100, start % 100)
    except ValueError:
        return set()
    days = (first + timedelta(sign * count) for count in counts for sign in (1, -1, 7))
    return {100 * day.month + day.day for day in days}


def _later_times(start: int, counts: Iterable[int]) -> set[float]:
    return {(start + unit * count) % (24 * 60) for count in counts for unit in (1, -1, 60, -60)}


def _plain(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "
