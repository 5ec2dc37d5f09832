"""Checks a draft as the log's guard would. The log picks only among what is built in."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import AIMessage, ChatMessage
from langchain_core.runnables import Runnable

from uncertainty_guard.check.check import is_readable
from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.evidence import READER, Answer, Evidence
from uncertainty_guard.core.old_scale import from_old_scale, is_on_old_scale
from uncertainty_guard.core.record import SCORING_REVISION, Record
from uncertainty_guard.core.verdict import Verdict
from uncertainty_guard.estimators.methods import CLAIM_METHODS, METHODS
from uncertainty_guard.evaluation.logs.judge_row import panel_of
from uncertainty_guard.evaluation.logs.score_row import is_for_a_judge
from uncertainty_guard.judging.case import Case
from uncertainty_guard.judging.judges import FunctionJudge
from uncertainty_guard.judging.panel import Panel, without_rulings
from uncertainty_guard.models.client import CallContext
from uncertainty_guard.models.cost import CostMeter
from uncertainty_guard.models.runtime import BLOCKING, block_on
from uncertainty_guard.reading.base import Reader
from uncertainty_guard.reading.catalog import BUILT_IN, resolve_reader
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.base import Similarity
from uncertainty_guard.similarity.catalog import NAMED, resolve_similarity


@dataclass
class Checker:
    """Its settings are those that the user named, which take the place of the log's."""

    judge: Any = None
    reader: Any = None
    similarity: Any = None
    device: str | None = None
    timeout: float = 120
    meter: CostMeter = field(default_factory=CostMeter)

    def __post_init__(self) -> None:
        self.panel = _panel(self.judge, self.timeout)
        self._function: Panel | None = None
        if _is_function(self.reader):
            self._function = Panel([FunctionJudge(self.reader, READER)], self.timeout, True)
        self._similarities: dict[str, Similarity] = {}
        self._readers: dict[str, Reader] = {}
        # A wrong name is refused now, before the log is read.
        self._reader_for(None, self._similarity_for("jaccard").name)

    def scorer_for(self, record: Record) -> Scorer:
        settings, verdict = record.settings, record.verdict
        method, thresholds = verdict.built_in_method, dict(verdict.conditions)
        if unknown := sorted({method, *thresholds} - METHODS.keys()):
            raise InputError(f"The log's method {unknown[0]!r:.60} is unknown to this release.")
        similarity = self._similarity_for(settings.similarity)
        if verdict.threshold is not None:
            thresholds[method] = verdict.threshold
        if is_on_old_scale(settings):
            old = {name: most for name, most in thresholds.items() if name in CLAIM_METHODS}
            thresholds |= {n: from_old_scale(most, settings.similarity) for n, most in old.items()}
        if similarity.name != settings.similarity:
            # Only the claim methods have one scale for every similarity.
            thresholds = {name: t for name, t in thresholds.items() if name in CLAIM_METHODS}
        reader = self._reader_for(settings.reader, similarity.name)
        return Scorer(similarity, method, thresholds, settings.min_peers, reader=reader)

    def setup_for(self, record: Record) -> dict[str, Any]:
        scorer = self.scorer_for(record)
        return {
            "method": scorer.method,
            "threshold": scorer.threshold(scorer.method),
            "similarity": scorer.similarity.name,
            "reader": self._function.id if self._function else scorer.reader_name,
            "judge": self.panel.id if self.panel and scorer.reads_claims else None,
        }

    def departures(self, record: Record) -> Iterator[str]:
        """Each way in which this check is not the one that was logged."""
        logged, used = record.settings, self.setup_for(record)
        for name in ("judge", "reader", "similarity"):
            theirs, ours = getattr(logged, name), used[name]
            if theirs == ours or (name == "reader" and not (theirs and ours)):
                continue
            instead = f"the {name} {ours}" if ours else "the guard without its judge"
            if not theirs:
                yield f"The log's guard had no {name}. This measures it with {instead}."
            elif getattr(self, name) is not None:
                yield f"The log's {name} was {theirs:.200}. This measures {instead}, as asked."
            else:
                yield (
                    f"The log's {name} was {theirs:.200}, and a log never decides what is run. "
                    f"This measures {instead}. To measure yours, name it with --{name} "
                    f"({name}= in Python)."
                )
        if record.verdict.fitted_from:
            yield f"A fitted score is not in its log. This measures {used['method']} in its place."
        revisions = self.scorer_for(record).model_revisions
        has_moved = any(
            revisions.get(name, old) != old for name, old in logged.model_revisions.items()
        )
        if logged.scoring_revision != SCORING_REVISION or has_moved:
            yield "The log was scored by another release. Planted errors are checked by this one."
        if record.texts == "redacted":
            yield "Some texts were redacted, and errors are planted in what is left of them."

    def evidence_for(self, record: Record, draft: Answer) -> Evidence:
        """The logged rulings are about another draft, or by another judge."""
        return without_rulings(replace(record.evidence, draft=draft))

    def may_ask_judge(self, record: Record, evidence: Evidence) -> bool:
        return bool(self.panel) and is_readable(evidence) and self.scorer_for(record).reads_claims

    def check(self, record: Record, draft: Answer) -> Verdict:
        scorer, evidence = self.scorer_for(record), self.evidence_for(record, draft)
        comparer = scorer.comparer(evidence)
        if self._function and is_readable(evidence):
            evidence = self._ruled(self._function, evidence, record)
        if self.panel and self.may_ask_judge(record, evidence):
            logged = record.settings
            judges_all = logged.judges_all or not logged.judge
            if is_for_a_judge(scorer, evidence, comparer, judges_all, logged.adaptive == "waves"):
                evidence = self._ruled(self.panel, evidence, record)
        return scorer.score(evidence, record.verdict.id, comparer)

    def _ruled(self, panel: Panel, evidence: Evidence, record: Record) -> Evidence:
        messages = [
            ChatMessage(content=one["content"], role=one["role"]) for one in evidence.prompt
        ]
        unscored = Verdict(record.verdict.id, "unscored", None, "", None, "", "abstain")
        case = Case(messages, evidence.question, AIMessage(evidence.draft.text), unscored, evidence)
        return block_on(panel.ruled(CallContext(BLOCKING, {}, self.meter), case))

    def _similarity_for(self, logged: str) -> Similarity:
        name = logged if logged in NAMED else "default"
        key = name if self.similarity is None else ""
        if key not in self._similarities:
            self._similarities[key] = resolve_similarity(key or self.similarity, self.device)
        return self._similarities[key]

    def _reader_for(self, logged: str | None, similarity: str) -> Reader:
        setting = "words" if self._function else self.reader
        if setting is None:
            setting = logged if logged in BUILT_IN else resolve_reader(None, similarity).name
        if (key := str(setting)) not in self._readers:
            self._readers[key] = resolve_reader(setting, similarity, self.device)
        return self._readers[key]


def _is_function(setting: Any) -> bool:
    return callable(setting) and not isinstance(setting, Runnable | type)


def _panel(judge: Any, timeout: float) -> Panel | None:
    if _is_function(judge):
        return Panel([FunctionJudge(judge)], timeout, True)
    models: Sequence[Any] = judge if isinstance(judge, list | tuple) else [judge]
    return panel_of(models, timeout) if judge is not None and models else None
