"""Writes each part of a draft as the verdict lists it: its status, and who decided it."""

from __future__ import annotations

from collections.abc import Iterable

from uncertainty_guard.claims.finding import Finding
from uncertainty_guard.claims.joined import Role
from uncertainty_guard.claims.statements import Key, key_of
from uncertainty_guard.core.claim import Claim
from uncertainty_guard.core.evidence import Answer
from uncertainty_guard.reading.split import Statement


def listed(found: Iterable[tuple[Statement, Role, Finding]], draft: Answer) -> tuple[Claim, ...]:
    """Where a long row or value was read in pieces, its worst stands for it."""
    claims: dict[Key, Claim] = {}
    for statement, role, finding in found:
        claim, known = _claim(statement, role, finding, draft), claims.get(key_of(statement))
        if known is None or claim.score > known.score:
            claims[key_of(statement)] = claim
    return tuple(claims.values())


def _claim(statement: Statement, role: Role, found: Finding, draft: Answer) -> Claim:
    claim = Claim(
        start=draft.offset + statement.start,
        end=draft.offset + statement.end,
        score=round(found.doubt, 12),
        status=found.status if found.asserts else "no_claim",
        kind=_kind(statement, role, found),
        source=found.witness if found.asserts else None,
        text=statement.text if statement.field else draft.text[statement.start : statement.end],
    )
    if statement.field:
        claim["field"] = statement.field
    if found.asserts:
        claim["role"] = "detail" if role == "step" else role
        claim["reason"] = found.reason if found.is_doubtful else None
        claim |= {"evidence": found.quote, "sources": list(found.places)}
    if found.is_needed is not None:
        claim["needed"] = found.is_needed
    if doubts := found.doubts_by_judge:
        spread = max(doubts.values()) - min(doubts.values())
        claim |= {"judges": doubts, "disagreement": round(spread, 12)}
    return claim


def _kind(statement: Statement, role: Role, found: Finding) -> str:
    """Only a label. A reader has already decided whether the statement asserts anything."""
    if found.asserts:
        return "reasoning" if role == "step" and not found.witness else "claim"
    if found.status == "declines":
        return "decline"
    if statement.plain.endswith(("?", "？", "؟")):
        return "question"
    introduces = statement.form == "heading" or statement.plain.endswith((":", "："))
    return "lead_in" if introduces else "citation" if statement.form == "sources" else "courtesy"
