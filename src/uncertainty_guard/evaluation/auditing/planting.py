"""Plants one error of a kind in a draft. The same seed and draft always give the same error."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from random import Random

from uncertainty_guard.core.evidence import Answer
from uncertainty_guard.evaluation.auditing import assertions, values
from uncertainty_guard.evaluation.auditing.spots import Site, Spot
from uncertainty_guard.text.cutting import Edit, edited


@dataclass(frozen=True)
class Kind:
    title: str
    edits: Callable[..., Iterator[Edit]]


KINDS = {
    "number": Kind("Another number", values.numbers),
    "date": Kind("Another date or time", values.dates),
    "name": Kind("Another name", values.names),
    "identifier": Kind("Another id or link", values.identifiers),
    "swap": Kind("Another row's value", values.swaps),
    "denial": Kind("A denial", assertions.denials),
    "citation": Kind("Another source's citation", assertions.citations),
    "addition": Kind("An added sentence", assertions.additions),
}
_MOST_SPOTS_TRIED = 40


@dataclass(frozen=True)
class Plant:
    kind: str
    draft: Answer
    """The whole draft, with the error in it."""
    spot: Spot
    edit: Edit
    """What changed in the spot's text."""


def plant(kind: str, site: Site, seed: str, foreign: Sequence[str] = ()) -> Plant | None:
    """None if the draft has no place where code can tell that such a change is wrong.

    The place is chosen without the guard's own findings, so its blind spots are hit too.
    """
    dice, edits = Random(f"{seed} {kind}"), KINDS[kind].edits
    if kind == "addition":
        edits = partial(edits, foreign=foreign)
    for spot in dice.sample(site.spots, min(len(site.spots), _MOST_SPOTS_TRIED)):
        found = list(edits(spot, site, dice))
        dice.shuffle(found)
        for edit in found:
            if draft := spot.rewritten(edited(spot.text, [edit])):
                return Plant(kind, replace(draft, correct=False), spot, edit)
    return None
