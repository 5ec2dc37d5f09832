"""Compares two free-text arguments, such as tickets, by reading each against the other."""

from __future__ import annotations

import re

import numpy as np

from uncertainty_guard.claims.checker import ClaimChecker
from uncertainty_guard.core.sources import Source
from uncertainty_guard.estimators.claims import DOUBTFUL
from uncertainty_guard.reading.index import Witness, words_of
from uncertainty_guard.reading.split import Statement, bounded_sentences
from uncertainty_guard.reading.words import WordReader, content_words
from uncertainty_guard.text.phrases import asserts_nothing
from uncertainty_guard.text.scripts import encodable

_UNSAID = (0.0, 0.5, 0.8), (0.0, 0.25, 1.0)
"""How much of a text the other lacks, and the distance that this makes."""
_SAYING_LESS = 0.5
"""What it counts for if the other side only says more."""
_MOST_CLAIMS = 40


def distance_of_free_text(ours: str, theirs: str, checker: ClaimChecker) -> float:
    ours, theirs = encodable(ours), encodable(theirs)
    if _is_turned_round(ours, theirs):
        return 1.0
    mine, other = words_of(ours), words_of(theirs)
    if isinstance(checker.reader, WordReader) and mine - other and other - mine:
        # It takes a model to tell a synonym from "production" in place of "staging".
        return 1.0
    lacking, added = _doubt_of(ours, theirs, checker), _doubt_of(theirs, ours, checker)
    return max(*lacking, added[0], _SAYING_LESS * added[1])


def _doubt_of(text: str, other: str, checker: ClaimChecker) -> tuple[float, float]:
    """How far `other` contradicts the text, and how far it fails to say it."""
    said = [Statement(start, end, text[start:end]) for start, end in bounded_sentences(text)]
    said = [one for one in said if not asserts_nothing(one.text)] or said
    # An answer would be read with the user's request, which supports what it mentions.
    witness = Witness.of([Source("passage", other)])
    readings = checker.read(said[:_MOST_CLAIMS], witness)
    supports = []
    for number, one in enumerate(said):
        words = content_words(one.text)
        held = sum(map(witness.holds, words)) / len(words) if words else 1.0
        # A question or an order asserts nothing, and is still part of the argument.
        supports.append(max(held, readings[number].supported if number < _MOST_CLAIMS else 0.0))
    worst = max(one.contradicted for one in readings)
    return worst if worst > DOUBTFUL else 0.0, float(np.interp(1 - min(supports), *_UNSAID))


def _is_turned_round(ours: str, theirs: str) -> bool:
    """Whether two words have traded places, as in "from Paris to Rome". Models overlook that."""
    mine, other = (re.findall(r"\w+", text.casefold()) for text in (ours, theirs))
    moved = [n for n, pair in enumerate(zip(mine, other, strict=False)) if len(set(pair)) > 1]
    if len(mine) != len(other) or len(moved) != 2 or sorted(mine) != sorted(other):
        return False
    return mine[moved[0] + 1 : moved[1]] not in ([], ["and"], ["or"])
