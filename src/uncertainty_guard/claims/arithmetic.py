"""Works out sums and dates. Nothing is ever run as code."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from itertools import pairwise

import numpy as np

from uncertainty_guard.estimators.inputs import Array
from uncertainty_guard.text.figures import Figure, figures_in

_LONGEST_EXPRESSION = 400
_HIGHEST_POWER = 400
_ROUGHLY = 0.1
_DAY = 24 * 60
_MOST_OPERANDS, _MOST_NEAR_OPERANDS, _WIDEST_TABLE = 300, 12, 10
_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_SIGNS = str.maketrans({"×": "*", "x": "*", "÷": "/", "−": "-", "^": "**"} | dict.fromkeys("$€£%"))
# One letter that touches its number is a variable, as in 2x.
_BETWEEN = re.compile(r"(?P<unit>%| [a-z]{1,12}|[a-z]{2,12})? (?P<sign>[-+*/×x÷−=]) [$€£]?")
_RUNS_ON = re.compile(r"[-+*/×÷−^(]\s*[$€£]?\Z|\b(?:x|of)\s*[$€£]?\Z")
_GOES_ON = re.compile(r"\(|[a-z]\b|%?(?: ?[a-z]{1,12})? ?(?:[-+*/×÷−^]|x | r(?:emainder)? ?\d)")


def evaluate(expression: str) -> float | None:
    """A date counts in days and a time in minutes. None if it is no plain arithmetic."""
    try:
        text = re.sub(r"\d{4}-\d\d-\d\d", _days, expression[: _LONGEST_EXPRESSION + 1])
        text = re.sub(r"(\d\d?):(\d\d)", lambda t: str(60 * int(t[1]) + int(t[2])), text)
        text = re.sub(r"(?<=\d),(?=\d{3})", "", text).translate(_SIGNS).strip()
        if len(expression) > _LONGEST_EXPRESSION or not re.fullmatch(r"[-+*/(). \d]+", text):
            return None
        return float(_value(ast.parse(text, mode="eval").body))
    except (ValueError, TypeError, SyntaxError, ArithmeticError, RecursionError):
        return None


def comes_out(equation: str) -> bool | None:
    """For "260*3=780", or "4870~5000" for roughly. None if it cannot be read."""
    left, sign, right = [*re.split("([=~≈])", equation, maxsplit=1), "", ""][:3]
    ours, theirs = evaluate(left), evaluate(right)
    if ours is None or theirs is None:
        return None
    if sign != "=":
        return abs(ours - theirs) <= max(_ROUGHLY * abs(ours), 1.0)
    if ":" in right:
        return (ours - theirs) % _DAY == 0
    stated = figures_in(right)
    step = stated[0].step if len(stated) == 1 else 0.0
    # A quotient may be rounded either way. A fall is stated without its sign, a share in percent.
    slack = (step if "/" in left else step / 2) + 1e-9 * abs(theirs)
    scales = (1, 100, 0.01) if re.search("[*/×x÷]", left) else (1,)
    return any(abs(abs(ours) * scale - abs(theirs)) <= slack for scale in scales)


def equations_in(sentence: str) -> Iterator[str]:
    """Those that it writes out, as in "3 × $260 = $780", unless they change the unit."""
    numbers = [one for one in figures_in(sentence) if one.kind == "number"]
    chain: list[Figure] = []
    signs: list[str] = []
    for one, following in pairwise(numbers):
        between = _BETWEEN.fullmatch(sentence, one.end, following.start)
        chain.append(one)
        signs.append(between["sign"] if between else "")
        if signs[-1] == "=" and len(chain) > 1 and _is_whole(sentence, chain, following, signs):
            left = "".join(f"{f.values[0]:f}{s}" for f, s in zip(chain, signs, strict=True))
            yield left + sentence[following.start : following.end]
        if signs[-1] in ("", "="):
            chain, signs = [], []


def derived_from(stated: Sequence[float]) -> Array:
    """What a reply might have worked out from any two of these numbers, or from a column."""
    listed = np.array(stated[-_MOST_OPERANDS:], dtype=float)
    distinct = np.unique(listed)
    found = [_combined(distinct, distinct)]
    for width in range(1, _WIDEST_TABLE + 1):
        for column in (np.cumsum(np.append(0, listed[at::width])) for at in range(width)):
            found.append(np.abs(np.subtract.outer(column, column)).ravel())
    return np.concatenate(found)


def derived_with(near: Sequence[float], stated: Sequence[float]) -> Array:
    """What its own numbers add to that: each with any other, or three of them together."""
    own = np.array(list(dict.fromkeys(near))[:_MOST_NEAR_OPERANDS], dtype=float)
    every = np.unique(np.append(own, np.array(stated[-_MOST_OPERANDS:], dtype=float)))
    # With every operation twice over, almost any small number would come out.
    of_three = _summed(_summed(own, own), own)
    return np.concatenate([_combined(own, every), _combined(every, own), of_three, np.cumsum(own)])


def _summed(first: Array, second: Array) -> Array:
    a, b = first[:, None], second[None, :]
    with np.errstate(all="ignore"):
        values: Array = np.abs(np.concatenate([a + b, a - b, a * b], axis=None))
    return values


def _combined(first: Array, second: Array) -> Array:
    a, b = first[:, None], second[None, :]
    with np.errstate(all="ignore"):
        parts = (a + b, a - b, a * b, a / b, b / a, 100 * a / b, 100 * (a - b) / b, a * b / 100)
        values = np.abs(np.concatenate([*parts, a * (1 + b / 100), a * (1 - b / 100)], axis=None))
    finite: Array = values[np.isfinite(values)]
    return finite


def _is_whole(sentence: str, chain: Sequence[Figure], result: Figure, signs: Sequence[str]) -> bool:
    before = sentence[: chain[0].start][-8:]
    if _RUNS_ON.search(before.removesuffix("(")) or _GOES_ON.match(sentence, result.end):
        return False
    *units, last = (_unit(sentence, one) for one in (*chain, result))
    if any(len(one.values) > 1 and "." in sentence[one.start : one.end] for one in chain):
        return False
    if "+" in signs or "-" in signs or "−" in signs:
        return len(set(units) - {""}) < 2 and (not any(units) or last in ("", *units))
    return not any(units) or last in ("", "%", *units)


def _unit(sentence: str, figure: Figure) -> str:
    sign = sentence[max(0, figure.start - 1) : figure.start]
    word = re.compile(r"%| ?(?!x )[a-z]{1,12}\b").match(sentence, figure.end)
    return sign if sign and sign in "$€£" else word[0].strip().rstrip("s") if word else ""


def _days(match: re.Match[str]) -> str:
    return str(date.fromisoformat(match[0]).toordinal())


def _value(node: ast.expr) -> float:
    if isinstance(node, ast.Constant):
        return float(str(node.value))
    if isinstance(node, ast.UnaryOp):
        return -_value(node.operand) if isinstance(node.op, ast.USub) else _value(node.operand)
    if not isinstance(node, ast.BinOp) or type(node.op) not in _OPERATORS:
        raise ValueError("no plain arithmetic")
    left, right = _value(node.left), _value(node.right)
    if isinstance(node.op, ast.Pow) and abs(right) > _HIGHEST_POWER:
        raise ValueError("too large")
    return _OPERATORS[type(node.op)](left, right)
