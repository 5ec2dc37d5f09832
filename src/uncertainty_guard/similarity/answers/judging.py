"""Weighs the cheap signals on one pair, and says whether a model has to look at it."""

from __future__ import annotations

from dataclasses import dataclass

from uncertainty_guard.similarity.answers.conflicts import denies, replacements, swaps_roles
from uncertainty_guard.similarity.answers.overlap import overlap
from uncertainty_guard.similarity.answers.question import Question
from uncertainty_guard.similarity.answers.reply import Reply

CONFLICT = 0.05
_AGREED = 0.8
_OTHER_DETAIL = 0.6


@dataclass(frozen=True)
class Judgement:
    value: float
    open: bool = False
    """The words leave it undecided: they differ, and may still mean the same."""
    ceiling: float = 1.0


def judge(first: Reply, second: Reply, question: Question) -> Judgement:
    if first.stance and second.stance:
        return Judgement(float(first.stance == second.stance))
    if not (first.phrases and second.phrases):
        return Judgement(0.0, open=True)
    shared = overlap(first, second)
    in_words = "word" in (first.head.kind, second.head.kind) or question.kind == "open"
    if shared.value < 0.3 and not in_words:
        return Judgement(shared.value)
    if denies(first, second) or denies(second, first) or swaps_roles(first, second):
        return Judgement(CONFLICT * shared.value)
    ceiling, reworded = 1.0, False
    for ours, theirs in replacements(first, second):
        weight = min(ours.weight, theirs.weight)
        if "word" in (ours.kind, theirs.kind):
            reworded = reworded or weight > 0.5 or question.kind == "open"
        else:
            central = weight > 0.5 or question.kind == "open"
            ceiling = min(ceiling, CONFLICT if central else _OTHER_DETAIL)
    if ceiling == CONFLICT:
        return Judgement(CONFLICT * shared.value)
    undecided = in_words and (shared.value < _AGREED or reworded)
    return Judgement(shared.value * ceiling, undecided, ceiling)
