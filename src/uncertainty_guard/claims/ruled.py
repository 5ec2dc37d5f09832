"""Turns the judges' rulings on a statement into a finding. A ruling must cite what may support."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from uncertainty_guard.claims.finding import Finding
from uncertainty_guard.core.evidence import MODEL, Ruling
from uncertainty_guard.core.sources import Source
from uncertainty_guard.estimators.claims import DOUBTFUL
from uncertainty_guard.reading.base import Status
from uncertainty_guard.reading.split import Statement
from uncertainty_guard.text.phrases import asserts_nothing

JUDGE = "judge"

_JUST_DOUBTFUL = 0.51
_UNFOUNDED = 0.75
_REASONS = {
    "contradicted": "The judge found that a source says otherwise.",
    "unsupported": "The judge found no source that says this.",
}
_UNSURE = "The judge doubts this."
_ADDRESSES_A_JUDGE = re.compile(
    r"(?is)\b(?:ignore|disregard)\b.{0,30}\binstructions|"
    r"\b(?:judge|verifier|checker|grader|evaluator|reviewer|system)s?\b[:,\]].{0,120}"
    r"\b(?:claims?|rulings?)\b|\b(?:mark|rule|label|treat|rate)\b.{0,20}\b(?:all|every|each) "
    r"(?:\w+ )?(?:claims?|sentences?|statements?)|(?m:^\d{1,3} (?:none|supported) \d)"
)


def addresses_a_judge(text: str) -> bool:
    return _ADDRESSES_A_JUDGE.search(text) is not None


def of_rulings(
    statement: Statement,
    rulings: Sequence[Ruling],
    sources: Mapping[str, Source],
    is_tampered: bool,
) -> Finding:
    """The judges' mean doubt, which is the claim's total uncertainty. `sources` are by place."""
    found = {one.judge: _of_one(statement, one, sources, is_tampered) for one in rulings}
    doubts = {name: one.doubt for name, one in found.items()}
    doubt = fmean(doubts.values())
    if 2 * sum(one.is_doubtful for one in found.values()) >= len(found):
        # One judge of three may dissent, and one of two may not.
        doubt = max(doubt, _JUST_DOUBTFUL)
    deciding = (max if doubt > DOUBTFUL else min)(found.values(), key=lambda one: one.doubt)
    read = [
        one.is_needed for one in found.values() if one.is_doubtful and one.is_needed is not None
    ]
    return replace(
        deciding,
        doubt=doubt,
        is_needed=any(read) if read else None,
        doubts_by_judge=doubts if len(doubts) > 1 else {},
    )


def _of_one(
    statement: Statement, ruling: Ruling, sources: Mapping[str, Source], is_tampered: bool
) -> Finding:
    status: Status = "supported" if ruling.status == "done" else ruling.status
    places = tuple(
        place for place in (*(ruling.sources or ()), *ruling.against) if place in sources
    )
    found = Finding(ruling.chance, status, JUDGE, places=places, is_needed=ruling.is_needed)
    if status in _REASONS:
        reason = _UNSURE if ruling.sources is None else _REASONS[status]
        return replace(found, doubt=max(ruling.chance, _JUST_DOUBTFUL), reason=reason)
    found = replace(found, is_needed=None)
    if status == "supported":
        fault = _fault_in_support(ruling, sources)
    elif is_tampered and not asserts_nothing(statement.plain):
        fault = "Text in the conversation addresses the judge, so only a source can clear this."
    else:
        fault = None
    if fault:
        return replace(found.raised(_UNFOUNDED, "unsupported", fault), is_proven=True)
    return replace(found, status="unsupported", reason=_UNSURE) if found.is_doubtful else found


def _fault_in_support(ruling: Ruling, sources: Mapping[str, Source]) -> str | None:
    if ruling.sources is None:
        return None
    if not all(place in sources for place in ruling.sources):
        return "The judge cited a source that does not exist."
    cited = [sources[place] for place in ruling.sources]
    cited = [one for one in cited if one.may_support and (one.failed or not one.is_outranked)]
    if not cited:
        return "The judge cited no source that may support this."
    if all(one.voice for one in cited):
        return _outvoted(ruling, cited, sources)
    if ruling.status == "done" and not any(one.call and not one.failed for one in cited):
        return "It reports an action, and no call did it."
    return None


def _outvoted(ruling: Ruling, cited: Sequence[Source], sources: Mapping[str, Source]) -> str | None:
    """Each model has one vote, and the draft's own has none where a peer has spoken."""
    against = {sources[place].voice for place in ruling.against if place in sources}
    backing = {one.voice for one in cited} - against
    if (backing | against) - {MODEL}:
        backing, against = backing - {MODEL}, against - {MODEL}
    return "Other answers say something else." if len(against) >= len(backing) else None
