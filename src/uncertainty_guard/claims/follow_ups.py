"""Whether a user's message needs the turns before it to be understood."""

from __future__ import annotations

import re

from uncertainty_guard.claims.statements import Statement, language_of
from uncertainty_guard.text.scripts import word_count

_POINTS_BACK = re.compile(
    r"^\W*(and|also|what about|how about|und|et|y|e)\b"
    r"|\b(it|its|they|them|their|he|she|him|his|her|that|this|those|these|the same)\b",
    re.IGNORECASE,
)
_LONGEST_FOLLOW_UP = 300
_FEW_WORDS = 4
_BARE_REPLY = 3


def is_follow_up(text: str) -> bool:
    if len(text) > _LONGEST_FOLLOW_UP:
        return False
    # Small words, such as "you" and "sure", have roles. The others may be a subject.
    words = [word for word in Statement(text, language_of(text)).words if not word.term.roles]
    names_something = any(word.is_name for word in words)
    pointer = _POINTS_BACK.search(text)
    if pointer and len(words) <= _FEW_WORDS and (pointer[1] or not names_something):
        return True
    is_bare = sum(word.weight for word in words) <= 1 or word_count(text) <= _BARE_REPLY
    return is_bare and not (names_something and "?" in text)
