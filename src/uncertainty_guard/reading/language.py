"""Tells English from other languages, by how rare its pieces are in an English vocabulary."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_SAMPLE = 800
_CODE = re.compile(r"(?<![!-~])[!-~]*?[_/\\=@<>{}\d][!-~]*")
_WORD = re.compile(r"[^\W\d_]+")
_SURPRISE_A_LETTER = 1.65
"""English has about 1.25, and its nearest neighbours 2.3."""
_MARGIN = 14
"""A rare word or two must not load a second model."""


def is_foreign(tokenizer: Tokenizer, text: str) -> bool:
    """Names, units and code say nothing of a language, and are left out."""
    words = _WORD.findall(_CODE.sub(" ", text[:_SAMPLE]))
    said = " ".join(word for word in words if _is_telling(word))
    ids = tokenizer.encode(said, add_special_tokens=False).ids
    # A vocabulary is in order of frequency.
    surprise = sum(map(math.log1p, ids)) + 3 * sum(not letter.isascii() for letter in said)
    return surprise - _SURPRISE_A_LETTER * len(said) > _MARGIN


def _is_telling(word: str) -> bool:
    return not word[0].isupper() and (len(word) > 2 or not word.isascii())
