"""The reader that needs no model: it asks whether the passages hold a claim's words."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from uncertainty_guard.core.pacing import paced
from uncertainty_guard.reading.base import Reader, Reading
from uncertainty_guard.reading.index import Witness, words_of
from uncertainty_guard.reading.split import Statement
from uncertainty_guard.text.phrases import asserts_nothing, only_declines

_SMALL_WORDS = words_of(
    "a an the and or but of in on at to for from by with as is are was were be been it its this "
    "that these those they their there you your we our i my he she his her has have had do does "
    "did will would can could also so then than very what which who how when where yes no not s t "
    "me der die das und ist ein eine für mit von le la les de des et est un une el los y en que por"
)
_DENIAL = re.compile(r"(?i)\b(?:no|not|never|cannot|nicht|kein\w*|pas|não)\b|n['’]t\b|[不没未]")
_READ_CHARS = 300
_SAME_MATTER = 0.6
"""The share of a claim's words that a passage must hold to be able to contradict it."""
_DOUBT_OF_LACKING = (0.0, 0.3, 1.0), (0.02, 0.5, 0.95)
_CONFLICT = 0.9


def content_words(text: str) -> frozenset[str]:
    return words_of(text) - _SMALL_WORDS


class WordReader(Reader):
    """It withholds many replies that only reword their passages, and misses most small edits."""

    name = "words"

    def read(self, question: str, claims: Sequence[Statement], witness: Witness) -> list[Reading]:
        return [_reading(claim, question, witness) for claim in paced(claims)]


def _reading(claim: Statement, question: str, witness: Witness) -> Reading:
    said = claim.plain
    if asserts_nothing(said, question):
        return Reading(no_claim=1.0)
    if only_declines(said, question):
        return Reading(declines=1.0)
    # A bare yes or no has no words of its own, and stands for the question's.
    words = content_words(said) or content_words(question)
    passages = tuple(witness.nearest(said, f"{claim.heading} {question}", _READ_CHARS))
    if not passages or not words:
        return Reading(unsupported=1.0, passages=passages)
    if _conflicts(said, words, passages[0].text, content_words(passages[0].in_full)):
        return Reading(1 - _CONFLICT, contradicted=_CONFLICT, passages=passages)
    lacking = words.difference(*(words_of(one.in_full) for one in passages))
    has_new_number = any(word[0].isdigit() for word in lacking)
    share = max(len(lacking) / len(words), _SAME_MATTER if has_new_number else 0.0)
    doubt = float(np.interp(share, *_DOUBT_OF_LACKING))
    return Reading(1 - doubt, unsupported=doubt, passages=passages)


def _conflicts(said: str, ours: frozenset[str], passage: str, theirs: frozenset[str]) -> bool:
    """Whether the passage is on the same matter, with another number or the opposite sign."""
    matter, other = ({word for word in side if not word[0].isdigit()} for side in (ours, theirs))
    if (other and not matter) or len(matter & other) < _SAME_MATTER * len(matter):
        return False
    sides = (ours - theirs, theirs - ours)
    has_rival = all(any(word[0].isdigit() for word in side) for side in sides)
    return has_rival or bool(_DENIAL.search(said)) != bool(_DENIAL.search(passage))
