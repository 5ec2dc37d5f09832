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
_LAST_LATIN = "\u024f"
_SURPRISE_A_LETTER = 1.65
"""English has about 1.25, and its nearest neighbours 2.3."""
_MOST_A_WORD, _MARGIN = 7, 12
"""A borrowed word or two must not load a second model."""


def is_foreign(tokenizer: Tokenizer, text: str) -> bool:
    """Names, units and code say nothing of a language, and are left out."""
    words = list(filter(_is_telling, _WORD.findall(_CODE.sub(" ", text[:_SAMPLE]))))
    encoding = tokenizer.encode(words, is_pretokenized=True, add_special_tokens=False)
    surprises = [-_SURPRISE_A_LETTER * (len(word) + 1) for word in words]
    for id_, place in zip(encoding.ids, encoding.word_ids, strict=True):
        # A vocabulary is in order of frequency.
        surprises[place or 0] += math.log1p(id_)
    of_other_scripts = sum(letter > _LAST_LATIN for word in words for letter in word)
    return sum(min(one, _MOST_A_WORD) for one in surprises) + 3 * of_other_scripts > _MARGIN


def _is_telling(word: str) -> bool:
    return not word[0].isupper() and (len(word) > 2 or not word.isascii())
