"""Reads one cell of a label file as text, as yes or no, or as a number."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.files import NO_LABEL

# Spreadsheets translate TRUE and FALSE when they save a file.
_YES = re.compile(r"1([.,]0+)?|y(es)?|t(rue)?|correct|right|wahr|vrai|verdadero|vero|waar|[✓✔✅👍]")
_NO = re.compile(r"0([.,]0+)?|no?|f(alse)?|incorrect|wrong|falsch|faux|falso|onwaar|[✗✘❌👎]")


def text_in(value: Any) -> str:
    return "" if value is None else str(value).strip()


def yes_or_no_in(value: Any, place: str) -> float:
    word = _word(value)
    for words, meaning in ((_YES, 1.0), (_NO, 0.0), (NO_LABEL, math.nan)):
        if words.fullmatch(word):
            return meaning
    raise InputError(
        f"{place}: {value!r:.60} is not a label. Write yes or no, or leave it empty. "
        "A grade goes in a column named quality."
    )


def number_in(value: Any, place: str) -> float:
    word = text_in(value).casefold()
    if NO_LABEL.fullmatch(word):
        return math.nan
    try:
        number = float(word.removesuffix("%").replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{place}: the quality {value!r:.60} is not a number.")
    return number / 100 if word.endswith("%") else number


def say_yes_and_no(values: Sequence[Any]) -> bool:
    words = list(map(_word, values))
    return any(map(_YES.fullmatch, words)) and any(map(_NO.fullmatch, words))


def _word(value: Any) -> str:
    return text_in(value).casefold().removesuffix("\ufe0f")
