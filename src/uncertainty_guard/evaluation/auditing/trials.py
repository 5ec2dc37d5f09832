"""Plants errors in accepted replies, and has each checked. A seed always gives the same errors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random

from uncertainty_guard.core.evidence import Answer
from uncertainty_guard.core.record import Record
from uncertainty_guard.core.verdict import Verdict
from uncertainty_guard.evaluation.auditing import assertions, values
from uncertainty_guard.evaluation.auditing.checking import Checker
from uncertainty_guard.evaluation.auditing.spots import Site, Spot
from uncertainty_guard.judging.panel import FAILED
from uncertainty_guard.reading.split import split_reply
from uncertainty_guard.scoring.by_claims import DECLINED
from uncertainty_guard.text.cutting import Edit, edited

OnProgress = Callable[[str, int, int], None]
"""Takes the stage, how much of it is done, and how much there is."""

_FAILURES = (FAILED, "similarity_failed")
_MOST_FAILURES_IN_A_ROW = 3
_FOREIGN_REPLIES = 200
_FOREIGN_SENTENCES = 60
_JUDGED_AT_ONCE = 4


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


@dataclass
class Trial:
    """One accepted reply, and the errors that are planted in it, each in a copy of its own."""

    record: Record
    plants: list[Plant]
    needs_control: bool
    """Whether the check is not the logged one, and so must first accept the reply as it was."""
    verdicts: list[Verdict] = field(default_factory=list)
    """For the plants that were checked."""
    is_doubted_anyway: bool = False
    failure: str | None = None


def plan(
    sample: Mapping[str, Record], per_kind: int, checker: Checker, on_progress: OnProgress
) -> list[Trial]:
    records = sorted(sample.items())
    sentences = [one for _, record in records[:_FOREIGN_REPLIES] for one in _facts_in(record)]
    trials, counts = [], Counter[str]()
    for done, (key, record) in enumerate(records):
        on_progress("Planting", done, len(records))
        if not (kinds := [kind for kind in KINDS if counts[kind] < per_kind]):
            break
        site = Site(record.evidence)
        foreign = Random(key).sample(sentences, min(len(sentences), _FOREIGN_SENTENCES))
        if plants := [one for kind in kinds if (one := plant(kind, site, key, foreign))]:
            counts.update(one.kind for one in plants)
            trials.append(Trial(record, plants, any(checker.departures(record))))
    return trials


def run(trials: Sequence[Trial], checker: Checker, on_progress: OnProgress) -> None:
    """It stops early if the checks keep failing, as with a wrong key."""
    total, done, failures = sum(len(one.plants) for one in trials), 0, 0
    on_progress("Checking", 0, total)
    # Only a model's calls are worth a thread each. Ctrl-C then waits for those in flight alone.
    size = _JUDGED_AT_ONCE if checker.panel and checker.panel.calls else 1
    with ThreadPoolExecutor(size) as pool:
        apply = pool.map if size > 1 else map
        for start in range(0, len(trials), size):
            for trial in apply(lambda one: _tried(one, checker), trials[start : start + size]):
                failures = failures + 1 if trial.failure else 0
                on_progress("Checking", done := done + len(trial.plants), total)
            if failures >= _MOST_FAILURES_IN_A_ROW:
                return


def is_caught(verdict: Verdict) -> bool:
    """A draft that declines is routed, and its words may still be shown."""
    return not verdict.confident and all(one.code != DECLINED for one in verdict.reasons)


def _tried(trial: Trial, checker: Checker) -> Trial:
    record = trial.record
    if trial.needs_control:
        control = checker.check(record, record.evidence.draft)
        trial.failure = _failure_in(control)
        trial.is_doubted_anyway = not (trial.failure or control.confident)
        if trial.failure or trial.is_doubted_anyway:
            return trial
    for one in trial.plants:
        verdict = checker.check(record, one.draft)
        if failure := _failure_in(verdict):
            trial.failure = failure
            break
        trial.verdicts.append(verdict)
    return trial


def _failure_in(verdict: Verdict) -> str | None:
    return next((one.message for one in verdict.reasons if one.code in _FAILURES), None)


def _facts_in(record: Record) -> list[str]:
    """Its sentences that were found to assert something, where a courtesy would be no error."""
    draft = record.evidence.draft
    starts = {one.start for one in record.verdict.claims if one.status == "supported"}
    return [
        one.plain
        for one in split_reply(draft.text)
        if one.form == "prose" and one.plain.endswith((".", "。"))
        if record.texts == "kept" and one.start + draft.offset in starts
    ]
