"""Finds the few words by which two sentences differ, where they are otherwise the same."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from uncertainty_guard.similarity.answers.read.matching import spellings, term_agreement
from uncertainty_guard.text.words.languages import is_unspaced
from uncertainty_guard.text.words.terms import Term

_SIGNS = frozenset({"<", ">", "<=", ">=", "==", "!=", "+", "*"})
_MOST_WORDS = 2
_MOST_TRIED = 12


@dataclass(frozen=True)
class Edit:
    ours: list[Term]
    theirs: list[Term]

    @property
    def replaces(self) -> bool:
        """Whether each side has words of its own. Otherwise one only says more."""
        return bool(self.ours and self.theirs)

    @property
    def trades_operator(self) -> bool:
        """Whether "and" became "or", or ">=" became "<", and nothing else changed."""
        if not len(self.ours) == len(self.theirs) == 1:
            return False
        ours, theirs = _operator(self.ours[0]), _operator(self.theirs[0])
        return bool(ours and theirs) and ours != theirs


def _operator(term: Term) -> str:
    return term.text if term.text in _SIGNS else min(term.roles & {"and", "or"}, default="")


def small_edit(first: list[Term], second: list[Term]) -> Edit | None:
    """The words that each sentence has and the other lacks, or None if there are many.

    Both sides of the edit are empty if the sentences differ in no word.
    """
    ours, theirs = _lacking(first, second), _lacking(second, first)
    if max(len(ours), len(theirs)) > _MOST_TRIED:
        return None
    edit = Edit(
        [term for term in ours if not any(term_agreement(term, other) for other in theirs)],
        [other for other in theirs if not any(term_agreement(term, other) for term in ours)],
    )
    if not any(term.is_content for term in edit.ours + edit.theirs) and not edit.replaces:
        return Edit([], [])
    return edit if max(_words(edit.ours), _words(edit.theirs)) <= _MOST_WORDS else None


def _lacking(terms: list[Term], others: list[Term]) -> list[Term]:
    held = Counter(key for other in others for key in set(spellings(other)))
    lacking = []
    for term in terms:
        counts = term.is_content or "modal" in term.roles or _operator(term)
        if counts and all(held[key] <= 0 for key in spellings(term)):
            lacking.append(term)
        # A letter is less than a word, so each use of it needs its own match.
        held[term.key] -= is_unspaced(term.text)
    return lacking


def _words(terms: list[Term]) -> float:
    return sum(0.4 if is_unspaced(term.text) else term.is_content for term in terms)
