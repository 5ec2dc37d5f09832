"""Counts words in any script."""

from __future__ import annotations

import re

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Scripts that are written without spaces, as the inside of a character class."""

_UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")


def word_count(text: str) -> int:
    """The number of words. Two letters of a script without spaces count as one."""
    spaced, letters = _UNSPACED_LETTER.subn(" ", text)
    return sum(any(map(str.isalnum, word)) for word in spaced.split()) + (letters + 1) // 2


def encodable(text: str) -> str:
    """The text with "?" for each lone surrogate, which no tokenizer takes. Offsets are kept."""
    return text if text.isascii() else text.encode(errors="replace").decode()
