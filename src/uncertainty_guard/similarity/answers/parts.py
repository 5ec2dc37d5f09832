"""Splits a pair into the parts that must each agree."""

from __future__ import annotations

import re

from uncertainty_guard.similarity.answers.reply import Reply
from uncertainty_guard.similarity.base import Pair

_LONG_PREAMBLE = 250
"""Characters. Two replies that open alike for this long are told apart by how they go on."""
_PREAMBLE_SENTENCES = 3
_CONTEXT = 80


def field_pairs(first: Reply, second: Reply) -> list[Pair] | None:
    """The values of two objects by name. Those whose names differ are compared together."""
    names = sorted(first.fields.keys() & second.fields.keys())
    if not names:
        return None
    ours, theirs = (
        "; ".join(value for name, value in reply.fields.items() if name not in names)
        for reply in (first, second)
    )
    return [(ours, theirs), *((first.fields[name], second.fields[name]) for name in names)]


def endings(first: Reply, second: Reply) -> Pair | None:
    """What is left of each after a long opening that they share, from the sentence it ends in."""
    ours, theirs = "\n".join(first.texts), "\n".join(second.texts)
    differ = (at for at, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b)
    shared = ours[: next(differ, min(len(ours), len(theirs)))]
    if len(shared) < _LONG_PREAMBLE and shared.count("\n") < _PREAMBLE_SENTENCES:
        return None
    if len(shared) == min(len(ours), len(theirs)):
        return None
    start = shared.rfind("\n") + 1
    if len(shared) - start > _LONG_PREAMBLE:
        space = re.search(r"\s", shared[-_CONTEXT:])
        start = len(shared) - _CONTEXT + (space.end() if space else 0)
    return ours[start:], theirs[start:]
