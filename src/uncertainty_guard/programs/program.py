"""A program in a form from which layout, comments and local names are gone."""

from __future__ import annotations

from dataclasses import dataclass

from rapidfuzz.distance import Indel

LEAST_DISPUTE = 0.7
"""The distance of two programs that differ at all. One changed operator can do any harm."""


@dataclass(frozen=True)
class Program:
    language: str
    tokens: tuple[str, ...]
    """Equal for two programs that are the same."""
    parts: tuple[str, ...] = ()
    """What the size of a difference is measured on, if not the tokens."""
    owners: tuple[str, ...] = ()
    """In SQL, the table of each column in turn, or "" where the query need not say."""


def distance(ours: Program, theirs: Program) -> float:
    """0 for the same program. Any other is a dispute, and a larger change is a larger one."""
    owners = zip(ours.owners, theirs.owners, strict=False)
    if ours.tokens == theirs.tokens and all(a == b or not (a and b) for a, b in owners):
        return 0.0
    changed = Indel.normalized_distance(ours.parts or ours.tokens, theirs.parts or theirs.tokens)
    return LEAST_DISPUTE + (1 - LEAST_DISPUTE) * changed
