"""Recognises an answer that declines to answer."""

from __future__ import annotations

import re

_DECLINES = re.compile(r"\W*(sorry\W+)?i (do not|don['’]t) know\W*", re.IGNORECASE)


def is_refusal(text: str, question: str) -> bool:
    return _DECLINES.fullmatch(text) is not None
