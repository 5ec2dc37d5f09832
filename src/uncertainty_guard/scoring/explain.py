"""Shows where a score comes from: by claim, by field and by group of answers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np

from uncertainty_guard.claims.finding import Finding
from uncertainty_guard.claims.joined import Role
from uncertainty_guard.claims.statements import Key, key_of
from uncertainty_guard.core.evidence import MODEL, Answer
from uncertainty_guard.core.verdict import Claim
from uncertainty_guard.estimators.cross_model import draft_distance
from uncertainty_guard.estimators.diversity import classes
from uncertainty_guard.reading.split import Statement
from uncertainty_guard.scoring.compare import Comparer
from uncertainty_guard.scoring.screen import Screened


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


def field_scores(screened: Screened, comparer: Comparer) -> dict[str, float]:
    if len(screened.answers) == 1:
        return {}
    rows = comparer.fields(screened.draft, screened.answers[1:])
    paths = dict.fromkeys(path for row in rows for path in row)
    return {path: _by_model(screened, [row.get(path, 0.0) for row in rows]) for path in paths}


def groups(screened: Screened, comparer: Comparer, same_above: float) -> list[dict[str, Any]]:
    """The answers that say the same, with who gave each. The draft's group is first."""
    answers = screened.answers
    sources = ["draft", *[MODEL] * len(screened.samples)]
    sources += [name for name, given in screened.peers.items() for _ in given]
    same = comparer.matrix(answers, combinations(range(len(answers)), 2)) > same_above
    return [
        {"answers": [{"source": sources[i], **shown(answers[i])} for i in members]}
        for members in classes(same)
    ]


def sentences(claims: Sequence[Claim]) -> list[dict[str, Any]]:
    keys = ("start", "end", "text", "score")
    return [{key: claim[key] for key in keys} for claim in claims if not claim.field]


def shown(answer: Answer) -> dict[str, Any]:
    return {"text": answer.text, "calls": [asdict(call) for call in answer.calls]}


def _by_model(screened: Screened, distances: Sequence[float]) -> float:
    sizes = [len(screened.samples), *map(len, screened.peers.values())]
    return draft_distance(np.split(1 - np.asarray(distances), np.cumsum(sizes)))
