"""Labels an answer by whether it holds a reference answer. Crude, free, and the same each time."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

from uncertainty_guard.text.scripts import UNSPACED

_FINAL_ANSWER = re.compile(r"^\W*(?:final )?answer\W*?:", re.IGNORECASE | re.MULTILINE)
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_TRAILING_ZEROS = re.compile(r"(?<=\d)\.0+\b")
# Scripts that are written without spaces are compared a character at a time.
_WORD = re.compile(rf"(?:(?<!\w)-)?\d+(?:\.\d+)*|[{UNSPACED}]|[^\W\d_{UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f]")
_ARTICLES = {"an", "the"}
"""Words that matching ignores. "A" is not one, as it may be the answer: "Vitamin A"."""


def matches(answer: str, references: Sequence[str]) -> bool:
    """Whether the answer holds the words of any reference.

    If a line starts with "Answer:", only what follows the last such mark counts.
    """
    final = _FINAL_ANSWER.split(answer)[-1].strip()
    words = _words(final)
    return any(
        f" {wanted} " in f" {words} "
        if (wanted := f"{_words(reference)} ".removeprefix("a ").strip())
        else reference.strip().casefold() == final.removesuffix(".").casefold() != ""
        for reference in references
    )


def _words(text: str) -> str:
    plain = _ACCENT.sub("", unicodedata.normalize("NFKD", text.casefold()))
    plain = _TRAILING_ZEROS.sub("", _THOUSANDS.sub("", plain))
    # \w leaves out vowel signs, without which different words of an Indian script look alike.
    plain = "".join(f"{ord(c):x}".translate(_AS_LETTERS) if _is_sign(c) else c for c in plain)
    return " ".join(word for word in _WORD.findall(plain) if word not in _ARTICLES)


_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")


def _is_sign(character: str) -> bool:
    return unicodedata.category(character).startswith("M")
