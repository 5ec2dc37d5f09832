"""The one scorer behind live checks, logs and recorded answers."""

from __future__ import annotations

import math
import uuid
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

from uncertainty_guard.errors import SettingsError
from uncertainty_guard.estimators.inputs import Need
from uncertainty_guard.estimators.methods import METHODS, auto_methods, require_method
from uncertainty_guard.evidence import MODEL, Evidence, ToolCall
from uncertainty_guard.failures import describe_error
from uncertainty_guard.scoring import explaining
from uncertainty_guard.scoring.comparing import Comparer, measure
from uncertainty_guard.scoring.screening import Screened, count_usable, draft_reason, screen
from uncertainty_guard.similarity.base import Similarity
from uncertainty_guard.thresholds import DEFAULTS, defaults_for
from uncertainty_guard.verdict import Reason, Verdict

_PAIRS = {Need.DRAFT_TO_SAMPLES, Need.DRAFT_TO_PEERS, Need.AMONG_SAMPLES, Need.SAMPLES_TO_PEERS}
_NEVER_FREE = {Need.RELEVANCE, Need.SAMPLE_RELEVANCE, Need.WORD_OVERLAP}


@dataclass(frozen=True)
class Scorer:
    similarity: Similarity
    method: str = "auto"
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """The user's own, by method. Other methods have their built-in default, if there is one."""
    min_peers: int = 1
    also_score: Sequence[str] = ()
    explain: bool = False
    tool_thresholds: Mapping[str, float] = field(default_factory=dict)
    """Stricter thresholds for drafts that call these tools."""

    def __post_init__(self) -> None:
        for name in (*self.candidates(has_peers=True), *self.thresholds, *self.also_score):
            require_method(name)

    def candidates(self, has_peers: bool) -> tuple[str, ...]:
        return auto_methods(has_peers) if self.method == "auto" else (self.method,)

    def threshold(self, method: str, calls: Sequence[ToolCall] = ()) -> float | None:
        defaults = defaults_for(self.similarity.name).thresholds
        if (usual := self.thresholds.get(method, defaults.get(method))) is None:
            return None
        return min([usual, *(self.tool_thresholds.get(call.name, usual) for call in calls)])

    def score(
        self, evidence: Evidence, verdict_id: str | None = None, comparer: Comparer | None = None
    ) -> Verdict:
        """The action is `accept` or `abstain`; routes may change it afterwards."""
        screened = screen(evidence)
        provided = screened.provides()
        method = self._method_for(evidence, provided)
        obstacles = self._obstacles(evidence, screened, method, provided)
        verdict = Verdict(
            id=verdict_id or str(uuid.uuid4()),
            status="unscored",
            score=None,
            method=method,
            threshold=self.threshold(method, evidence.draft.calls),
            similarity=self.similarity.name,
            action="abstain",
            reasons=(*obstacles, *screened.losses, *evidence.notes, *_stopped_early(evidence)),
            counts={
                "samples": screened.sample_count,
                "peers": {n: count_usable(screened.peers.get(n, ())) for n in evidence.peers},
            },
        )
        try:
            comparer = comparer or Comparer(self.similarity, evidence)
            if not obstacles:
                verdict = self._scored(verdict, screened, provided, comparer)
            if self.explain:
                verdict = replace(verdict, explanation=self.explanation(evidence, comparer))
        except SettingsError:
            raise
        except Exception as error:
            failed = Reason("similarity_failed", f"Comparing failed: {describe_error(error)}")
            reasons = (failed, *verdict.reasons)
            verdict = replace(verdict, status="unscored", score=None, reasons=reasons)
        return replace(verdict, action="accept" if verdict.confident else "abstain")

    def skipped(self, has_peers: bool, reason: Reason) -> Verdict:
        method = self.candidates(has_peers)[-1]
        return Verdict(
            id=str(uuid.uuid4()),
            status="skipped",
            score=None,
            method=method,
            threshold=self.threshold(method),
            similarity=self.similarity.name,
            action="abstain",
            reasons=(reason,),
        )

    def explanation(self, evidence: Evidence, comparer: Comparer | None = None) -> dict[str, Any]:
        screened, comparer = screen(evidence), comparer or Comparer(self.similarity, evidence)
        return {
            "draft": explaining.shown(evidence.draft),
            "groups": explaining.groups(screened, comparer, self._same_above),
            "sentences": explaining.sentences(screened, self.similarity, evidence.question),
        }

    @property
    def _same_above(self) -> float:
        return 1 - defaults_for(self.similarity.name).contradiction

    def _method_for(self, evidence: Evidence, provided: Set[Need]) -> str:
        *preferred, last = self.candidates(bool(evidence.peers))
        # In a call or an object, most tokens are syntax and would dilute the token term.
        if evidence.draft.calls or Need.LOGPROBS not in provided:
            return last
        return [*preferred, last][0]

    def _obstacles(
        self, evidence: Evidence, screened: Screened, method: str, provided: Set[Need]
    ) -> list[Reason]:
        if screened.draft.flaw:
            return [draft_reason(screened.draft.flaw)]
        if evidence.peers and screened.peer_count < self.min_peers:
            message = f"{screened.peer_count} peers answered, and min_peers is {self.min_peers}."
            return [Reason("too_few_peers", message)]
        return _missing(method, provided)

    def _scored(
        self, verdict: Verdict, screened: Screened, provided: Set[Need], comparer: Comparer
    ) -> Verdict:
        possible = [name for name, method in METHODS.items() if provided >= set(method.needs)]
        wanted = [name for name in (verdict.method, *self.also_score) if name in possible]
        needs = {need for name in wanted for need in METHODS[name].reads}
        if self.similarity.cheap and needs & _PAIRS:
            needs |= _PAIRS
        inputs = measure(screened, needs, comparer, self._same_above)
        unpaid = (_PAIRS | _NEVER_FREE) - needs
        estimates = {
            name: METHODS[name].estimate(inputs)
            for name in possible
            if not METHODS[name].reads & unpaid
        }
        scores = {name: value for name, value in estimates.items() if math.isfinite(value)}
        if verdict.method not in scores:
            reason = Reason("not_finite", f"{verdict.method} did not come out as a number.")
            return replace(verdict, reasons=(reason, *verdict.reasons))
        field_scores = explaining.field_scores(screened, comparer) if needs & _PAIRS else {}
        notes = self._notes(verdict, screened, provided)
        return replace(
            verdict,
            status="degraded" if screened.losses or comparer.losses else "scored",
            score=scores[verdict.method],
            scores=scores,
            field_scores=field_scores,
            reasons=(*verdict.reasons, *comparer.losses, *notes),
        )

    def _notes(self, verdict: Verdict, screened: Screened, provided: Set[Need]) -> list[Reason]:
        notes = [reason for name in self.also_score for reason in _missing(name, provided)]
        if screened.draft.top_k and screened.draft.entropies:
            message = f"MTE comes from the top {screened.draft.top_k} logprobs alone, and is low."
            notes.append(Reason("top_k_entropy", message, MODEL))
        if verdict.threshold is None:
            notes.append(Reason("no_threshold", f"{verdict.method} has no default threshold."))
        elif verdict.method not in self.thresholds and self.similarity.name not in DEFAULTS:
            message = (
                f"The threshold was made for cosine, not {self.similarity.name}: set your own."
            )
            notes.append(Reason("borrowed_threshold", message))
        return notes


def _stopped_early(evidence: Evidence) -> list[Reason]:
    message = f"{sum(evidence.unasked.values())} more answers were unlikely to change the decision."
    return [Reason("stopped_early", message)] if evidence.unasked else []


def _missing(method: str, provided: Set[Need]) -> list[Reason]:
    lacking = [need for need in METHODS[method].needs if need not in provided]
    return [Reason("missing_evidence", f"{method} needs {need.value}.") for need in lacking[:1]]
