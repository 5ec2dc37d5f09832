"""Reads the numbers, dates and times of a text with their signs and units, to compare exactly."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from uncertainty_guard.text.figures import Figure, figures_in

# For each dimension, the names of its units with their sizes.
_DIMENSIONS = {
    "length": "mm|millimeter .001, cm|centimeter .01, m|meter 1, km|kilometer 1e3, "
    "inch|inches .0254, ft|foot|feet .3048, yd|yard .9144, mi|mile 1609.344",
    "mass": "mcg|μg|microgram 1e-6, mg|milligram .001, g|gram 1, kg|kilo|kilogram 1e3, "
    "tonne 1e6, oz|ounce 28.3495, lb 453.592",
    "time": "ms|millisecond .001, sec|second 1, min|minute 60, h|hr|hour 3600, day 86400, "
    "week 604800, month 2629800, yr|year 31557600",
    "volume": "ml|milliliter 1, tsp|teaspoon 5, tbsp|tablespoon 15, cup 240, l|liter 1e3",
    "data": "kB|KB|kb .001, Mb .125, MB|mb 1, Gb 125, GB|gb 1e3, TB|tb 1e6",
    "power": "mW .001, w|watt 1, kw|kilowatt 1e3, MW|megawatt 1e6",
    "pressure": "kpa 1, psi 6.895, bar 100",
    "dollars": "$|usd|dollar 1, cent .01",
    "euros": "€|eur|euro 1",
    "pounds": "£|gbp|pound 1",
    "yen": "¥|jpy|yen 1",
    "celsius": "°c|celsius|摄氏度 1",
    "fahrenheit": "°f|fahrenheit 1",
    "share": "%|percent .01",
    "before": "bc|bce 1",
    "since": "ad|ce 1",
}
_UNITS = {
    name: (dimension, float(size))
    for dimension, units in _DIMENSIONS.items()
    for names, size in map(str.split, units.split(", "))
    for name in names.split("|")
}
_BEFORE = re.compile(r"(?:(?<![\w)%])(?<!\d )(?P<sign>-|minus |negative ))?(?P<unit>[$€£¥])? ?\Z")
_AFTER = re.compile(
    r"(?:st|nd|rd|th)?(?:/(?P<below>[1-9]\d{0,8})\b|(?:e| ?\* ?10\^)(?P<power>-?\d\d?)\b)?"
    r"(?P<named>[ -]?(?:degrees? )?(?P<unit>[%€]|°? ?[^\W\d]+)(?P<rate>/[a-z]+)?)?"
)
_MOST_ROUNDING = 0.02


@dataclass(frozen=True)
class Value:
    sort: str
    """Only values of one sort are rivals: number, year, month, day or time."""
    amount: float
    dimension: str = ""
    size: float = 1.0
    step: float = 0.0
    """The size of its last digit, if it may have been rounded."""

    def agreement(self, other: Value) -> float:
        if self.sort != other.sort and {self.sort, other.sort} != {"number", "year"}:
            return 0.0
        ours, theirs = self.amount * self.size, other.amount * other.size
        if self.dimension and other.dimension:
            if self.dimension != other.dimension:
                return 0.0
            step = max(self.step * self.size, other.step * other.size)
        elif "share" in (self.dimension, other.dimension) and math.isclose(ours, theirs):
            return 1.0
        else:
            ours, theirs, step = self.amount, other.amount, max(self.step, other.step)
        if math.isclose(ours, theirs):
            return 1.0
        is_rounded = self.step * self.size != other.step * other.size
        slack = min(step / 2, _MOST_ROUNDING * abs(ours), _MOST_ROUNDING * abs(theirs))
        return 0.85 if is_rounded and abs(ours - theirs) <= slack else 0.0


def values_in(text: str, decimal_comma: bool) -> Iterator[tuple[int, int, Value]]:
    """Each value with its offsets. A date gives its month and its day apart."""
    done = 0
    for figure in figures_in(text):
        if figure.kind == "date":
            month, day = divmod(min(figure.values, key=lambda value: value >= 1300), 100)
            yield figure.start, figure.end, Value("month", month)
            yield figure.start, figure.end, Value("day", day)
        elif figure.kind == "time":
            yield figure.start, figure.end, Value("time", figure.values[0])
        elif figure.start >= done:
            start, done, value = _number(text, figure, decimal_comma)
            yield start, done, value


def _number(text: str, figure: Figure, decimal_comma: bool) -> tuple[int, int, Value]:
    written = text[figure.start : figure.end]
    before = _BEFORE.search(text, max(0, figure.start - 11), figure.start)
    after = _AFTER.match(text, figure.end)
    assert before and after  # noqa: PT018 - both match an empty text
    amount, step = figure.values[0], figure.step * bool(re.search(r"\.|[a-z]", written))
    if decimal_comma and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", written):
        amount, step = figure.values[1], 0.0
    amount *= (-1 if before["sign"] else 1) * 10.0 ** int(after["power"] or 0)
    amount /= int(after["below"] or 1)
    unit = _unit(after["unit"] or "")
    end = after.end() if unit else after.end() - len(after["named"] or "")
    dimension, size = unit or _unit(before["unit"] or "") or ("", 1.0)
    if unit and after["rate"]:
        per, length = _unit(after["rate"][1:]) or (after["rate"], 1.0)
        dimension, size = f"{dimension}/{per}", size / length
    # Without a unit, 3.1 may be a version, and is not short for 3.12.
    step = 0.0 if not dimension and re.fullmatch(r"\d+\.\d", written) else step
    is_year = not dimension and re.fullmatch(
        r"1\d{3}|20\d\d|\d{4}\D\d+\D\d+|\d+\D\d+\D\d{4}", written
    )
    start = before.start() if before[0].strip() else figure.start
    return start, end, Value("year" if is_year else "number", amount, dimension, size, step)


def _unit(name: str) -> tuple[str, float] | None:
    spelled = name.replace(" ", "").lower().replace("tre", "ter")
    single = spelled.removesuffix("s") if len(spelled) > 2 else spelled
    return _UNITS.get(name) or _UNITS.get(spelled) or _UNITS.get(single)
