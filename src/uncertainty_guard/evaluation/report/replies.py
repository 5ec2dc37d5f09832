"""The replies that the report lists, each with its marked claims and their evidence."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from uncertainty_guard.claims.finding import CONTEXT
from uncertainty_guard.claims.material import question_of
from uncertainty_guard.claims.ruled import JUDGE
from uncertainty_guard.claims.sources import MOVED, sources_of
from uncertainty_guard.core.evidence import MODEL, Evidence
from uncertainty_guard.core.record import Record
from uncertainty_guard.core.verdict import Claim
from uncertainty_guard.evaluation.logs.entries import answer_text
from uncertainty_guard.evaluation.logs.frames import Log
from uncertainty_guard.evaluation.report.chart_data import kinds_of, passes_from
from uncertainty_guard.evaluation.report.tables import cut
from uncertainty_guard.text.cutting import overlap
from uncertainty_guard.text.sentences import Span

_MOST_SCORED, _MOST_UNSCORED = 100, 20
_CHARACTERS_A_REPLY = 7_000
"""On average. Where replies are longer, a list holds fewer."""
_MOST_CLAIMS = 8
_MOST_TEXTS = 100
_LONGEST_TITLE = 140
_LONGEST_QUOTE = 600
_LONGEST_TEXT = 10_000
_WITNESSES = {CONTEXT: "The sources", JUDGE: "What the judge cited", MODEL: "A sample"}
_STANDS_FOR_THE_DRAFT = (
    "This sentence stands for the whole reply, so the difference may lie elsewhere in it."
)


@dataclass(frozen=True)
class Listing:
    name: str
    kind: str
    """Whether its replies are "right", "wrong" or "all"."""
    are_accepted: bool
    total: int
    """How many belong in it at the threshold in use."""
    entries: list[dict[str, Any]]


def listings(log: Log, drafts: pd.DataFrame) -> list[Listing]:
    kinds, drafts = kinds_of(drafts), drafts.assign(passes_from=passes_from(drafts))
    wanted = [("errors", "wrong", True), ("withheld", "right", False)]
    if drafts["correct"].isna().all():
        wanted = [("withheld", "all", False)]
    found = []
    for name, kind, are_accepted in wanted:
        own = drafts[kinds[kind]]
        can_pass = own["passes_from"].notna()
        # Those of the threshold in use come first, even where a log has several.
        ranked = own[can_pass].sort_values(
            ["accepted", "score"], ascending=[not are_accepted, are_accepted], kind="stable"
        )
        parts = [(ranked, _MOST_SCORED)]
        if not are_accepted:
            parts.append((own[~can_pass], _MOST_UNSCORED))
        entries = [one for rows, most in parts for one in _fitting(log, rows, most, are_accepted)]
        total = int((own["accepted"] == are_accepted).sum())
        found.append(Listing(name, kind, are_accepted, total, entries))
    return found


def _fitting(
    log: Log, drafts: pd.DataFrame, most: int, are_accepted: bool
) -> Iterator[dict[str, Any]]:
    rows = {row.Index: row for row in drafts.head(most).itertuples()}
    entries = {at: _entry_for(record, rows[at], are_accepted) for at, record in log.records(rows)}
    room = most * _CHARACTERS_A_REPLY
    for at in rows:
        if room > 0:
            yield entries[at]
            room -= len(str(entries[at]))


def _entry_for(record: Record, row: Any, is_accepted: bool) -> dict[str, Any]:
    """`is_accepted` says in which list it stands, whatever the threshold in use made of it."""
    evidence, is_dropped = record.evidence, record.texts == "dropped"
    question = "" if is_dropped else question_of(evidence)
    stated = [one for one in record.verdict.claims if one.status != "no_claim"]
    stated.sort(key=lambda claim: -claim.score)
    notable = _missed(stated, row.wrong_spans or ()) if is_accepted else _doubted(stated)
    has_more = len(record.verdict.claims) > 1
    claims = [_described(claim, kind, has_more) for claim, kind in notable[:_MOST_CLAIMS]]
    return {
        "id": cut(record.verdict.id),
        "score": "no score" if math.isnan(row.score) else f"{row.score:.3f}",
        "passes_from": "Infinity" if math.isnan(row.passes_from) else repr(row.passes_from),
        "accepted": bool(row.accepted),
        "limit": math.inf if row.limit is None else row.limit,
        "dropped": is_dropped,
        "title": _title(question),
        "question": question,
        "draft": _marked(record, claims),
        "reference": cut(" | ".join(record.gold or ()), _LONGEST_QUOTE),
        "reasons": _reasons(record, row),
        "claims": claims,
        "sources": _within_limits(_conversation(evidence, question)),
        "answers": _within_limits(_answers(evidence)),
    }


def _title(question: str) -> str:
    """It is cut between two words, in a script that has spaces."""
    line = " ".join(question.split())
    if len(line) <= _LONGEST_TITLE:
        return line
    return f"{line[:_LONGEST_TITLE].rsplit(' ', 1)[0]} …"


def _missed(claims: Sequence[Claim], wrong_spans: Sequence[Span]) -> list[tuple[Claim, str]]:
    """Those that are labelled wrong. Failing any, the one nearest to being doubted."""
    wrong = [c for c in claims if any(overlap((c.start, c.end), span) for span in wrong_spans)]
    return [(one, "missed") for one in wrong] or [(one, "weakest") for one in claims[:1]]


def _doubted(claims: Sequence[Claim]) -> list[tuple[Claim, str]]:
    """The page shows the worst always, and each other while it is above the threshold."""
    return [(one, "doubtful" if order else "worst") for order, one in enumerate(claims)]


def _described(claim: Claim, kind: str, has_more: bool) -> dict[str, Any]:
    reason = cut(claim.reason or "", _LONGEST_QUOTE)
    if reason and has_more and claim.role == "answer" and claim.source not in (CONTEXT, JUDGE):
        reason = f"{reason} {_STANDS_FOR_THE_DRAFT}"
    return {
        **{key: claim.get(key) for key in ("start", "end", "score")},
        "kind": kind,
        "field": cut(claim.field or ""),
        "text": cut(claim.text or "", _LONGEST_QUOTE),
        "reason": reason or f"It was read as {cut(claim.status)}.",
        "witness": cut(_WITNESSES.get(claim.source or CONTEXT) or f"The answer of {claim.source}"),
        "quotes": cut(claim.evidence, _LONGEST_QUOTE).split(" … ") if claim.evidence else [],
    }


def _reasons(record: Record, row: Any) -> list[str]:
    said = [reason.message for reason in record.verdict.reasons]
    if math.isnan(row.passes_from) and not math.isnan(row.score):
        said.insert(0, "Its score is within the threshold, but it failed another condition.")
    return [cut(one, _LONGEST_QUOTE) for one in list(dict.fromkeys(said))[:_MOST_CLAIMS]]


def _marked(record: Record, claims: Sequence[dict[str, Any]]) -> list[tuple[str, Any]]:
    """The draft in pieces, each with its claim or None. Redaction moves the offsets."""
    draft = record.evidence.draft
    text, reached = cut(answer_text(draft), _LONGEST_TEXT), 0
    pieces: list[tuple[str, Any]] = []
    placed = [one for one in claims if not one["field"] and record.texts == "kept"]
    for claim in sorted(placed, key=lambda one: one["start"]):
        start, end = claim["start"] - draft.offset, claim["end"] - draft.offset
        if reached <= start < end <= _LONGEST_TEXT:
            pieces += [(text[reached:start], None), (text[start:end], claim)]
            reached = end
    return [*pieces, (text[reached:], None)]


def _conversation(evidence: Evidence, question: str) -> list[tuple[str, str]]:
    """Nothing, if it holds no more than the question."""
    texts = [
        (
            one.place if one.kind == "passage" else f"{one.place} ({one.kind})",
            "\n".join(filter(None, [one.label, one.call, MOVED.sub("[a passage]", one.text)])),
        )
        for one in sources_of(evidence)
    ]
    return texts if any(text != question for _, text in texts) else []


def _answers(evidence: Evidence) -> list[tuple[str, str]]:
    voices = [("Sample", evidence.samples), *evidence.peers.items()]
    return [(name, answer_text(one)) for name, answers in voices for one in answers]


def _within_limits(texts: Sequence[tuple[str, str]]) -> dict[str, Any]:
    shown = texts[:_MOST_TEXTS]
    return {
        "count": len(texts),
        "texts": [(cut(name), cut(text, _LONGEST_TEXT // len(shown))) for name, text in shown],
    }
