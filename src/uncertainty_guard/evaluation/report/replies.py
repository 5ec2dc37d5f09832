"""The drafts that the guard misjudged worst, with their claims and all their answers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from uncertainty_guard.core.record import Record
from uncertainty_guard.evaluation.logs.entries import answer_text
from uncertainty_guard.evaluation.logs.frames import Log
from uncertainty_guard.evaluation.report.tables import cut
from uncertainty_guard.text.cutting import overlap
from uncertainty_guard.text.sentences import Span

_MOST_DRAFTS = 10
_MOST_CLAIMS = 30
_LONGEST_QUOTE = 600
_MOST_ANSWERS = 100
_CHARACTERS_A_DRAFT = 20_000
_LONGEST_TEXT = 10_000
_SAID_OF_A_CLAIM = ("text", "status", "source", "evidence", "reason")


def misjudged(log: Log, drafts: pd.DataFrame) -> list[list[dict[str, Any]]]:
    """The wrong drafts that were accepted, and the right ones that were withheld."""
    errors = drafts[drafts["accepted"] & (drafts["correct"] == 0)].nsmallest(_MOST_DRAFTS, "score")
    withheld = drafts[~drafts["accepted"] & (drafts["correct"] == 1)].nlargest(
        _MOST_DRAFTS, "score"
    )
    records = dict(log.records([*errors.index, *withheld.index]))
    return [
        [_shown(records[row.Index], row) for row in some.itertuples()]
        for some in (errors, withheld)
    ]


def _shown(record: Record, row: Any) -> dict[str, Any]:
    evidence = record.evidence
    answers = [
        *([("Reference", " | ".join(record.gold))] if record.gold else []),
        *(("Sample", answer_text(sample)) for sample in evidence.samples),
        *((name, answer_text(one)) for name, some in evidence.peers.items() for one in some),
    ]
    shown = answers[:_MOST_ANSWERS]
    claims = _notable_claims(record, row.limit, row.wrong_spans or ())
    return {
        "id": cut(record.verdict.id),
        "score": "no score" if math.isnan(row.score) else f"{row.score:.3f}",
        "dropped": record.texts == "dropped",
        "heading": " ".join(evidence.question[-2_000:].split())[-160:],
        "question": cut(evidence.question, _LONGEST_TEXT),
        "draft": _marked(record, claims),
        "claims": claims,
        "answers": [
            (cut(who), cut(text, _CHARACTERS_A_DRAFT // len(shown))) for who, text in shown
        ],
        "more": len(answers) - len(shown),
    }


def _notable_claims(
    record: Record, threshold: float, wrong_spans: Sequence[Span]
) -> list[dict[str, Any]]:
    """Those that are doubtful or labelled wrong. Failing any, the one nearest to being doubted."""
    stated = [claim for claim in record.verdict.claims if claim["status"] != "no_claim"]
    kinds = [
        "doubtful"
        if claim["score"] > threshold
        else "missed"
        if any(overlap((claim["start"], claim["end"]), span) for span in wrong_spans)
        else ""
        for claim in stated
    ]
    notable = [(claim, kind) for claim, kind in zip(stated, kinds, strict=True) if kind]
    if stated and not notable:
        notable = [(max(stated, key=lambda claim: claim["score"]), "weakest")]
    return [
        {
            **{key: claim[key] for key in ("start", "end", "score")},
            **{key: cut(str(claim.get(key) or ""), _LONGEST_QUOTE) for key in _SAID_OF_A_CLAIM},
            "kind": kind,
        }
        for claim, kind in notable[:_MOST_CLAIMS]
    ]


def _marked(record: Record, claims: Sequence[dict[str, Any]]) -> list[tuple[str, str]]:
    """The draft in pieces, each with the kind of its mark. Redaction moves the offsets."""
    draft = record.evidence.draft
    text, pieces, reached = cut(answer_text(draft), _LONGEST_TEXT), [], 0
    for claim in claims if record.texts == "kept" else ():
        start, end = claim["start"] - draft.offset, claim["end"] - draft.offset
        if reached <= start < end <= _LONGEST_TEXT:
            pieces += [(text[reached:start], ""), (text[start:end], claim["kind"])]
            reached = end
    return [*pieces, (text[reached:], "")]
