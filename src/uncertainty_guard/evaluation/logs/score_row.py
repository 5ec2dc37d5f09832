"""Scores recorded answers, or a log again. Only a judge that is named is called."""

from __future__ import annotations

import uuid
from dataclasses import replace
from os.path import isdir
from typing import TYPE_CHECKING

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.evidence import READER, Answer, Evidence
from uncertainty_guard.core.old_scale import is_on_old_scale
from uncertainty_guard.core.record import (
    SCORING_REVISION,
    Record,
    ScoringSetup,
    context_setting,
    kept_metadata,
    prompt_hash,
)
from uncertainty_guard.core.verdict import Reason, Verdict
from uncertainty_guard.evaluation.logs.recorded import Row
from uncertainty_guard.reading.catalog import BUILT_IN
from uncertainty_guard.reading.words import WordReader
from uncertainty_guard.scoring.adaptive import is_sure, replay, stopping_thresholds
from uncertainty_guard.scoring.best_sample import Choice, choose_answer
from uncertainty_guard.scoring.compare import Comparer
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
    names_reader: bool = False,
) -> Record:
    """Score one row of recorded answers, or one log record again, and return the new record.

    With `waves`, only the answers that adaptive sampling would have asked for are scored. With a
    `policy`, the row is decided as a guard with that policy would decide it. With a `panel`, its
    judges rule on the draft first. What a reader that is a function has logged still counts, unless
    the user `names_reader`.
    """
    if isinstance(row, Record) and row.verdict.status == "skipped":
        return row
    function = row.settings.reader if isinstance(row, Record) and _read_by_function(row) else None
    if function and not names_reader:
        scorer = replace(scorer, reader=WordReader())
    record = (
        _rescored(row, scorer, answer) if isinstance(row, Record) else _new(row, scorer, answer)
    )
    evidence, settings = record.evidence, record.settings
    if function and names_reader:
        evidence = replace(
            evidence, rulings=tuple(r for r in evidence.rulings if r.judge != READER)
        )
    elif function:
        settings = replace(settings, reader=function)
    certified = policy.settings if policy and not policy.stale else None
    if certified and certified.judge is None and settings.judge:
        evidence = _unjudged(evidence)
        settings = replace(settings, judge=None, judges_all=False)
    comparer = scorer.comparer(evidence)
    if waves and settings.adaptive:
        raise InputError("it was sampled adaptively already, so it lacks the answers to replay")
    if waves:
        stops_at = stopping_thresholds(scorer, bool(evidence.peers), bool(evidence.samples))
        stops_at = (certified and certified.stops_at) or stops_at
        settings = replace(settings, adaptive="waves", stops_at=stops_at)
        if not (panel and evidence.is_declared and not evidence.actions):
            evidence = replay(replace(scorer, thresholds=stops_at), evidence, comparer)[0]
    judges_all = certified.judges_all if certified else True
    unasked: tuple[str, ...] = ()
    if panel:
        from uncertainty_guard.evaluation.logs.judge_row import judged

        settings = replace(settings, judge=panel.id, judges_all=judges_all)
        evidence = evidence if record.settings.judge == panel.id else _unjudged(evidence)
        if is_for_a_judge(scorer, evidence, comparer, judges_all, waves):
            evidence = judged(panel, evidence, record.verdict)
    elif certified and certified.judge and not settings.judge:
        # A policy never has a model called, so without --judge its judge has given no ruling.
        is_wanted = is_for_a_judge(scorer, evidence, comparer, judges_all, waves)
        unasked = (certified.judge,) if is_wanted else ()
    if policy:
        scorer = policy.deciding(scorer, record.tags, record.metadata)
    scored = replace(evidence, judges=unasked) if unasked else evidence
    verdict = scorer.score(scored, record.verdict.id, comparer)
    record = replace(record, settings=settings, evidence=evidence, verdict=verdict)
    return _under(policy, record) if policy else record


def _read_by_function(record: Record) -> bool:
    """A function is logged by its name, which is neither built in nor a model's or a folder's."""
    name = record.settings.reader
    if any(one.judge == READER for one in record.evidence.rulings):
        return True
    return name is not None and name not in BUILT_IN and "/" not in name and not isdir(name)


def _unjudged(evidence: Evidence) -> Evidence:
    from uncertainty_guard.judging.panel import without_rulings

    return without_rulings(evidence, tuple(r for r in evidence.rulings if r.judge in ("", READER)))


def is_for_a_judge(
    scorer: Scorer, evidence: Evidence, comparer: Comparer, judges_all: bool, waves: bool
) -> bool:
    """Whether a live guard would ask its judge."""
    from uncertainty_guard.check.check import needs_second_look

    is_judged = judges_all or evidence.is_declared
    if is_judged and not waves:
        return True
    verdict = scorer.score(evidence, None, comparer)
    return not is_sure(verdict, evidence) if is_judged else needs_second_look(verdict, evidence)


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
        # Rulings of that time name no judge, and decide nothing.
        judge=None if is_on_old_scale(record.settings) else record.settings.judge,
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
        settings = replace(settings, answer=answer, judge=None, judges_all=False)
        evidence = replace(_unjudged(evidence), rulings=())
        verdict_id = f"{verdict_id}:{answer}"
    verdict = _to_be_scored(verdict_id)
    return replace(
        record, settings=settings, evidence=evidence, verdict=verdict, attempts=(), reply=None
    )


def _to_be_scored(verdict_id: str) -> Verdict:
    return Verdict(verdict_id, "unscored", None, "", None, "", "abstain")
