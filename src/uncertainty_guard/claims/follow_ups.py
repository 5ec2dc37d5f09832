"""Whether a user's message needs the turns before it to be understood."""

from __future__ import annotations

import re

from uncertainty_guard.reading.words import content_words
from uncertainty_guard.text.phrases import asserts_nothing
from uncertainty_guard.text.scripts import word_count

_POINTS_BACK = re.compile(
    r"^\W*(and|also|what about|how about|und|et|y|e)\b"
    r"|\b(it|its|they|them|their|he|she|him|his|her|that|this|those|these|the same)\b",
    re.IGNORECASE,
)
_NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]")
_FEW_WORDS = 4
_BARE_REPLY = 3


def is_follow_up(text: str) -> bool:
    words, pointer, has_name = content_words(text), _POINTS_BACK.search(text), _NAME.search(text)
    if pointer and len(words) <= _FEW_WORDS and (pointer[1] or not has_name):
        return True
    is_bare = len(words) <= 1 or word_count(text) <= _BARE_REPLY or asserts_nothing(text)
    return is_bare and not (has_name and "?" in text)
