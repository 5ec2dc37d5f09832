"""Scores recorded answers, or a log again. No language model is called."""

from __future__ import annotations

from dataclasses import replace

from uncertainty_guard.errors import InputError
from uncertainty_guard.evaluation.recorded import Row
from uncertainty_guard.record import Record, Settings, prompt_hash
from uncertainty_guard.scoring.choosing import Choice, choose_answer
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.verdict import Reason

_REDACTED = Reason("redacted", "The texts were redacted, so their differences may be hidden.")


def score_row(row: Row | Record, scorer: Scorer, answer: Choice = "draft") -> Record:
    return _rescore(row, scorer, answer) if isinstance(row, Record) else _score(row, scorer, answer)


def _score(row: Row, scorer: Scorer, answer: Choice) -> Record:
    evidence, chosen = choose_answer(row.evidence(), answer)
    return Record(
        settings=Settings(
            model=None,
            peers=tuple(row.peers),
            samples=len(row.samples),
            peer_samples=max(map(len, row.peers.values()), default=0),
            method=scorer.method,
            similarity=scorer.similarity.name,
            min_peers=scorer.min_peers,
            answer=answer,
        ),
        prompt_hash=prompt_hash(evidence),
        evidence=evidence,
        verdict=scorer.score(evidence, None if row.id is None else str(row.id)),
        id=row.id,
        # The row's labels are about its draft, and say nothing of a sample put in its place.
        correct=evidence.draft.correct,
        quality=row.quality if chosen is None else None,
        gold=row.gold,
        stronger=row.stronger.plain() if row.stronger else None,
    )


def _rescore(record: Record, scorer: Scorer, answer: Choice) -> Record:
    if record.texts == "dropped":
        raise InputError("its texts were dropped when it was logged, so it cannot be scored again")
    evidence, chosen = choose_answer(record.evidence, answer)
    if record.texts == "redacted" and _REDACTED not in evidence.failures:
        evidence = replace(evidence, failures=(*evidence.failures, _REDACTED))
    settings = replace(
        record.settings,
        method=scorer.method,
        similarity=scorer.similarity.name,
        min_peers=scorer.min_peers,
    )
    verdict_id = record.verdict.id
    if chosen is not None:
        # Another answer is judged now, so neither its labels nor the id they join by carry over.
        record = replace(record, correct=evidence.draft.correct, quality=None)
        settings, verdict_id = replace(settings, answer=answer), f"{verdict_id}:{answer}"
    verdict = scorer.score(evidence, verdict_id)
    return replace(
        record, settings=settings, evidence=evidence, verdict=verdict, attempts=(), reply=None
    )
