"""Scores recorded answers, or a log again. Only a judge that is named is called."""

from __future__ import annotations

import uuid
from dataclasses import replace
from typing import TYPE_CHECKING

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.evidence import Answer
from uncertainty_guard.core.record import (
    SCORING_REVISION,
    Record,
    ScoringSetup,
    context_setting,
    prompt_hash,
)
from uncertainty_guard.core.segments import kept_metadata
from uncertainty_guard.core.verdict import Reason, Verdict
from uncertainty_guard.evaluation.logs.recorded import Row
from uncertainty_guard.scoring.adaptive import is_sure, replay, stopping_thresholds
from uncertainty_guard.scoring.best_sample import Choice, choose_answer
from uncertainty_guard.scoring.policy import Policy
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.scoring.trimmed import trimmed

if TYPE_CHECKING:
    from uncertainty_guard.judging.panel import Panel

OTHER_SETUP = "other_setup"
_NOT_IN_ROWS = ("model", "model_ids", "sample_temperature", "context", "read_only_tools")
_REDACTED = Reason("redacted", "The texts were redacted, so their differences may be hidden.")


def score_row(
    row: Row | Record,
    scorer: Scorer,
    answer: Choice = "draft",
    waves: bool = False,
    policy: Policy | None = None,
    panel: Panel | None = None,
) -> Record:
    """Score one row of recorded answers, or one log record again, and return the new record.

    With `waves`, only the answers that adaptive sampling would have asked for are scored. With a
    `policy`, the row is decided as a guard with that policy would decide it. With a `panel`, its
    judges rule on the draft first.
    """
    if isinstance(row, Record) and row.verdict.status == "skipped":
        return row
    record = (
        _rescored(row, scorer, answer) if isinstance(row, Record) else _new(row, scorer, answer)
    )
    evidence, settings = record.evidence, record.settings
    comparer = scorer.comparer(evidence)
    if waves and settings.adaptive:
        raise InputError("it was sampled adaptively already, so it lacks the answers to replay")
    if waves:
        stops_at = stopping_thresholds(scorer, bool(evidence.peers), bool(evidence.samples))
        stops_at = (policy and policy.settings.stops_at) or stops_at
        settings = replace(settings, adaptive="waves", stops_at=stops_at)
        if not (panel and evidence.is_declared and not evidence.actions):
            evidence = replay(replace(scorer, thresholds=stops_at), evidence, comparer)[0]
    if panel:
        from uncertainty_guard.evaluation.logs.judge_row import judged

        settings = replace(settings, judge=panel.id)
        if not (waves and is_sure(scorer.score(evidence, None, comparer), evidence)):
            evidence = judged(panel, evidence, record.verdict)
    if policy:
        scorer = policy.deciding(scorer, record.tags, record.metadata)
    verdict = scorer.score(evidence, record.verdict.id, comparer)
    record = replace(record, settings=settings, evidence=evidence, verdict=verdict)
    return _under(policy, record) if policy else record


def _under(policy: Policy, record: Record) -> Record:
    verdict, settings = policy.with_error_probability(record.verdict), record.settings
    if settings.model is None:
        # What recorded answers do not say cannot differ, and they may take turns as peers.
        known = policy.settings
        models = {*settings.peers, record.metadata.get("model")}
        settings = replace(
            settings,
            **{name: getattr(known, name) for name in _NOT_IN_ROWS},
            peers=known.peers if models == set(known.peers) else settings.peers,
        )
    # Scoring again forgets where sampling stopped, and leaves the answers as they were.
    if differences := policy.differences(replace(settings, stops_at=policy.settings.stops_at)):
        reason = Reason(OTHER_SETUP, f"The policy is for another set-up: {'; '.join(differences)}.")
        verdict = replace(verdict, reasons=(*verdict.reasons, reason))
    if policy.trims and not verdict.confident:
        found = trimmed(verdict, record.evidence, fitted=policy.fitted)
        if not isinstance(found, Reason):
            verdict = replace(verdict, action="trim", claims=found.claims)
            record = replace(record, reply=Answer(found.text))
    return replace(record, verdict=verdict)


def _new(row: Row, scorer: Scorer, answer: Choice) -> Record:
    evidence, chosen = choose_answer(row.evidence(), answer)
    return Record(
        settings=ScoringSetup(
            model=None,
            peers=tuple(row.peers),
            samples=len(row.samples),
            peer_samples=max(map(len, row.peers.values()), default=0),
            method=scorer.method,
            similarity=scorer.similarity.name,
            min_peers=scorer.min_peers,
            answer=answer,
            ignore_fields=(),
            similarity_id=scorer.similarity.code_id,
            context=context_setting(evidence.context) if scorer.reads_claims else None,
            scoring_revision=SCORING_REVISION,
            model_revisions=scorer.model_revisions,
            reader=scorer.reader_name,
        ),
        prompt_hash=prompt_hash(evidence),
        evidence=evidence,
        verdict=_to_be_scored(str(uuid.uuid4() if row.id is None else row.id)),
        id=row.id,
        # The row's labels are about its draft, and say nothing of a sample put in its place.
        correct=evidence.draft.correct,
        quality=row.quality if chosen is None else None,
        gold=row.gold,
        stronger=row.stronger.plain() if row.stronger else None,
        wrong_spans=row.wrong_spans if chosen is None else None,
        group=row.group,
        tags=row.tags,
        metadata=kept_metadata({"model": row.model, **row.metadata}),
    )


def _rescored(record: Record, scorer: Scorer, answer: Choice) -> Record:
    if record.texts == "dropped":
        raise InputError("its texts were dropped when it was logged, so it cannot be scored again")
    evidence, chosen = choose_answer(record.evidence, answer)
    if record.texts == "redacted" and _REDACTED not in evidence.failures:
        evidence = replace(evidence, failures=(*evidence.failures, _REDACTED))
    context = record.settings.context or context_setting(evidence.context)
    settings = replace(
        record.settings,
        method=scorer.method,
        similarity=scorer.similarity.name,
        min_peers=scorer.min_peers,
        # These scores are not the ones that decided when to stop.
        stops_at=None,
        ignore_fields=tuple(sorted(set(evidence.ignored_fields))),
        similarity_id=scorer.similarity.code_id,
        context=context if scorer.reads_claims else None,
        scoring_revision=SCORING_REVISION,
        model_revisions=scorer.model_revisions,
        reader=scorer.reader_name,
    )
    verdict_id = record.verdict.id
    if chosen is not None:
        # Another answer is judged now, so neither its labels nor the id they join by carry over.
        record = replace(record, correct=evidence.draft.correct, quality=None, wrong_spans=None)
        settings, verdict_id = replace(settings, answer=answer), f"{verdict_id}:{answer}"
    verdict = _to_be_scored(verdict_id)
    return replace(
        record, settings=settings, evidence=evidence, verdict=verdict, attempts=(), reply=None
    )


def _to_be_scored(verdict_id: str) -> Verdict:
    return Verdict(verdict_id, "unscored", None, "", None, "", "abstain")
