"""Whether the user, the system or a tool has given a value, or a model has made it up."""

from __future__ import annotations

import re
from decimal import Decimal
from functools import cached_property
from statistics import fmean
from typing import Any

from uncertainty_guard.claims.index import PassageIndex
from uncertainty_guard.claims.passages import read_passages
from uncertainty_guard.claims.statements import Statement, language_of
from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.text.scripts import encodable
from uncertainty_guard.text.words.values import Quantity

_NUMBER = re.compile(r"\d+(?:\.\d+)?(?:e[+-]?\d{1,2}\b)?")
_THOUSANDS = re.compile(r"(?<=\d)[,' ](?=\d{3}\b)")
_WORD = re.compile(r"[^\W_]+")
_MOST_READ = 20_000
"""Only so much of the prompt's end is read for values in other words, such as "three dozen"."""


class StatedValues:
    """The assistant's own earlier words state nothing."""

    def __init__(self, evidence: Evidence) -> None:
        texts = [one["content"] for one in evidence.prompt if one["role"] != "assistant"]
        declared = evidence.context if isinstance(evidence.context, tuple) else ()
        self._text = encodable("\n".join([*declared, *(texts or [evidence.question])]))

    def lacks(self, value: Any, description: str = "") -> float:
        """From 0, for a value that was given, to 1. The argument's `description` counts too."""
        if isinstance(value, list | dict):
            items = value.values() if isinstance(value, dict) else value
            return max((self.lacks(item, description) for item in items), default=0.0)
        written = _plain(str(value))
        if not written.strip() or written in self._words or written in _plain(description):
            return 0.0
        if isinstance(value, int | float):
            return self._lacks_number(abs(value))
        text = encodable(str(value))[:_MOST_READ]
        words = Statement(text, language_of(text)).words
        return fmean([not self._index.holds(word) for word in words] or [0])

    def _lacks_number(self, number: float) -> float:
        if _rounded(number) in self._numbers:
            return 0.0
        # A percentage as a fraction, or an amount in cents, is half given.
        scaled = {_rounded(str(Decimal(number).scaleb(power))) for power in (2, -2)}
        return 0.5 if scaled & self._numbers else 1.0

    @cached_property
    def _words(self) -> str:
        return _plain(self._text)

    @cached_property
    def _numbers(self) -> set[str]:
        in_digits = _NUMBER.findall(f"{self._text} {_THOUSANDS.sub('', self._text)}".lower())
        values = (word.term.value for one in self._index.passages for word in one.words)
        in_words = [abs(value.amount) for value in values if isinstance(value, Quantity)]
        return set(map(_rounded, [*in_digits, *in_words]))

    @cached_property
    def _index(self) -> PassageIndex:
        return PassageIndex(read_passages(self._text[-_MOST_READ:]))


def _plain(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def _rounded(number: Any) -> str:
    """Through a Decimal, since a whole number may be too large for a float."""
    exact = Decimal(number if isinstance(number, int | str) else float(number))
    return f"{exact:.12e}" if exact else "0"
