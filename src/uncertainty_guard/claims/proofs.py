"""What code can prove about a statement. It overrules every reader, and only ever adds doubt."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from uncertainty_guard.claims.actions import failed_call_reported, reports_an_action_without_a_call
from uncertainty_guard.claims.arithmetic import comes_out, equations_in, evaluate
from uncertainty_guard.claims.finding import CONTEXT, Finding
from uncertainty_guard.claims.grounds import Grounds
from uncertainty_guard.claims.ruled import JUDGE
from uncertainty_guard.claims.sources import spelled_call
from uncertainty_guard.claims.stated_values import StatedValues
from uncertainty_guard.core.evidence import ToolCall
from uncertainty_guard.reading.base import Status
from uncertainty_guard.reading.split import Statement
from uncertainty_guard.text.figures import Figure, figures_in, identifiers_in, with_digits

_PROVEN = 0.9
_LIKELY = 0.6
_LARGEST_COUNT = 12
"""A whole number up to this is often the reply's own count, so it is left to the reader."""
_LEAST_TOTAL = 20
_TOTALS = re.compile(
    r"(?i)\b(?:total\w*|sum|altogether|together|combined|in all|(?:comes?|adds? up) to|"
    r"insgesamt|zusammen)\b|="
)
_HEDGED = re.compile(
    r"(?i)(?:\b(?:about|around|roughly|nearly|almost|approximately|over|under|than|between|"
    r"above|below|least|most|within)|~)\W{0,4}(?:[\d.,]+\W{0,3}\w{0,9} and\W{1,3})?\Z"
)


def with_proofs(
    found: Finding,
    statement: Statement,
    reply: str,
    grounds: Grounds,
    sums: Sequence[str],
    calls: Sequence[ToolCall],
) -> Finding:
    """`sums` are the equations by which a judge explained the statement's figures.

    `calls` are the draft's own, whose arguments the text beside them may name.
    """
    if statement.form == "code":
        return found

    def proven(status: Status, reason: str) -> Finding:
        proof = replace(found.raised(_PROVEN, status, reason), witness=CONTEXT, is_proven=True)
        if found.witness == CONTEXT or (found.witness == JUDGE and grounds.is_declared):
            return proof
        # Another model's words would pass for the context's.
        return replace(proof, quote="", places=())

    said = statement.plain
    written = () if grounds.may_quote(said) else equations_in(said)
    if any(comes_out(equation) is False for equation in (*written, *sums)):
        return proven("contradicted", "Its arithmetic does not come out.")
    if call := failed_call_reported(said, reply, grounds.calls_and_turns):
        reason = "It reports as done what a failed call did not do."
        return replace(proven("contradicted", reason), quote=call.text[:500], places=(call.place,))
    labels = grounds.citations.labels_of(statement, reply)
    if labels and grounds.has_documents and not all(map(grounds.citations.exists, labels)):
        return proven("unsupported", "It cites a source that does not exist.")
    if grounds.citations.belongs_elsewhere(statement, labels):
        return proven("unsupported", "It cites another source than the one that says this.")
    if not grounds.is_declared:
        return found
    if grounds.has_tools and reports_an_action_without_a_call(said, grounds.material):
        return proven("unsupported", "It reports an action, and no call did it.")
    own = StatedValues(map(spelled_call, calls))
    identifiers = (one for one in identifiers_in(statement.text) if not own.has_identifier(one))
    if not all(map(grounds.values.has_identifier, identifiers)):
        return proven("unsupported", "It holds an identifier or a link that is in no source.")
    if (sums or _TOTALS.search(said)) and _has_false_total(said, reply, grounds, sums):
        return proven("unsupported", "Its figure cannot be worked out from the sources.")
    return found


def with_exact_figures(
    found: Finding, statement: Statement, reply: str, grounds: Grounds, calls: Sequence[ToolCall]
) -> Finding:
    """A small model passes near misses, so each figure must be stated or follow from those read."""
    said = statement.plain
    lacking = [one for one in _to_account_for(said, grounds.values) if not _is_count(one)]
    near = StatedValues([found.quote, grounds.question, *map(spelled_call, calls)])
    beside = _beside(said, grounds.figures_in(reply), grounds.values) if lacking else []
    if all(near.holds(one) or near.may_derive(one, beside) for one in lacking):
        return found
    reason = "It holds a number or date that the source does not give."
    if found.status == "contradicted":
        reason = "The source gives another number or date for this."
    return found.raised(_LIKELY, "unsupported", reason)


def _has_false_total(said: str, reply: str, grounds: Grounds, sums: Sequence[str]) -> bool:
    values, of_reply = grounds.values, grounds.figures_in(reply)
    results = [evaluate(re.split("[=~≈]", equation)[-1]) for equation in sums]
    beside = [*_beside(said, of_reply, values), *of_reply]
    return any(
        one.kind == "number"
        and one.values[0] >= _LEAST_TOTAL
        and not any(result is not None and one.is_near(abs(result)) for result in results)
        and not values.may_derive(
            _exact(one, said), [other for other in beside if other.values != one.values]
        )
        for one in _to_account_for(said, values)
    )


def _exact(total: Figure, said: str) -> Figure:
    """Among so many ways to combine numbers, one would come near any round figure."""
    return replace(total, step=min(total.step, 1)) if said[total.end - 1].isdigit() else total


def _to_account_for(said: str, values: StatedValues) -> list[Figure]:
    return [
        one
        for one in figures_in(said)
        if not (values.holds(one) or _HEDGED.search(said, max(0, one.start - 40), one.start))
    ]


def _beside(said: str, of_reply: Sequence[Figure], values: StatedValues) -> list[Figure]:
    """The figures that the reply may have worked with, those of the same sentence first."""
    figures = [*figures_in(with_digits(said)), *of_reply[:100]]
    return [one for one in figures if _is_count(one) or values.holds(one)]


def _is_count(figure: Figure) -> bool:
    return figure.kind == "number" and figure.step == 1 and figure.values[0] <= _LARGEST_COUNT
