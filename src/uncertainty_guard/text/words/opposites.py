"""Words at opposite ends of one scale, such as "over" and "under". Encoders see them as alike."""

from __future__ import annotations

from functools import cache

from uncertainty_guard.text.words.languages import Language, stem
from uncertainty_guard.text.words.terms import Term

Pole = tuple[int, int]
"""A scale, and a place on it."""


@cache
def poles(language: Language) -> dict[str, Pole]:
    return {
        key: (scale, place)
        for scale, line in enumerate(language.opposites)
        for place, words in enumerate(line.split("|"))
        for word in words.split()
        for key in (word, stem(word, language))
    }


def pole_of(term: Term, language: Language) -> Pole | None:
    return None if term.kind == "name" or term.negated else poles(language).get(term.key)


def places(terms: list[Term], language: Language) -> dict[int, set[int]]:
    """For each scale, the places on it that these terms name."""
    found: dict[int, set[int]] = {}
    for term in terms:
        if pole := pole_of(term, language):
            found.setdefault(pole[0], set()).add(pole[1])
    return found


def are_opposed(first: dict[int, set[int]], second: dict[int, set[int]]) -> bool:
    return any(scale in second and not found & second[scale] for scale, found in first.items())
