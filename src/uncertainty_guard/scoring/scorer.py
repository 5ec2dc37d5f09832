"""The one scorer behind live checks, logs and recorded answers."""

from __future__ import annotations

import math
import uuid
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.evidence import MAX_CONTEXT_CHARS, MODEL, Evidence, ToolCall
from uncertainty_guard.core.secrets import describe_error
from uncertainty_guard.core.verdict import Reason, Verdict
from uncertainty_guard.estimators.inputs import FROM_PEERS, Need
from uncertainty_guard.estimators.methods import (
    CLAIM_METHODS,
    METHODS,
    auto_methods,
    require_method,
)
from uncertainty_guard.scoring import explain
from uncertainty_guard.scoring.by_claims import DECLINED, ByClaims, score_claims
from uncertainty_guard.scoring.compare import Comparer, measure
from uncertainty_guard.scoring.fitted import FittedScore
from uncertainty_guard.scoring.measures import measures_of
from uncertainty_guard.scoring.screen import Screened, count_usable, draft_reason, screen
from uncertainty_guard.scoring.thresholds import DEFAULTS, claim_threshold, defaults_for
from uncertainty_guard.similarity.base import Similarity

_PAIRS = {Need.DRAFT_TO_SAMPLES, Need.DRAFT_TO_PEERS, Need.AMONG_SAMPLES, Need.SAMPLES_TO_PEERS}
_FROM_THE_DRAFT = {Need.CONTEXT, Need.LOGPROBS, Need.ENTROPIES, Need.RELEVANCE}
_NEVER_FREE = {Need.RELEVANCE, Need.SAMPLE_RELEVANCE, Need.WORD_OVERLAP, Need.CLAIMS}
_TOO_MUCH_CONTEXT = Reason(
    "too_large", f"The context is over {MAX_CONTEXT_CHARS:,} characters, and was not read."
)
_MAY_BE_SHOWN = Reason(
    DECLINED, "It holds no doubtful claim, so its own words may be shown.", MODEL
)


def auto_reads_claims(threshold: float | Mapping[str, float] | None, has_context: bool) -> bool:
    """A threshold that was chosen for whole answers keeps the method that it was chosen for."""
    if isinstance(threshold, Mapping):
        return not threshold or any(method in CLAIM_METHODS for method in threshold)
    return threshold is None or has_context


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
    """Stricter thresholds for drafts that call these tools, by their names in lower case."""
    by_claims: bool = True
    """Whether `auto` picks a claim_* method, or one that compares whole answers."""
    fitted: FittedScore | None = None
    """It decides in place of the method, and by that method's threshold."""
    notes: tuple[Reason, ...] = ()
    """Added to every verdict."""

    def __post_init__(self) -> None:
        for name in (*self.candidates(True, True), *self.thresholds, *self.also_score):
            require_method(name)

    @property
    def reads_claims(self) -> bool:
        return any(
            name in CLAIM_METHODS for name in (*self.candidates(True, True), *self.also_score)
        )

    @property
    def built_in(self) -> Scorer:
        """This scorer without its fitted score, for what is decided before all inputs are in."""
        return replace(self, fitted=None)

    def load(self) -> None:
        """What every check needs. Any other model loads when a check first calls for it."""
        self.similarity.load()

    def warm_up(self, english_only: bool = False) -> None:
        """Every model that a check could call for."""
        self.load()
        if models := self.similarity.claim_models:
            english = [models.second_nli, *[models.english_nli] * self.reads_claims]
            others = [models.multilingual_encoder, *[models.multilingual_nli] * self.reads_claims]
            for load in english if english_only else english + others:
                load()

    def candidates(self, has_peers: bool, has_samples: bool) -> tuple[str, ...]:
        if self.method != "auto":
            return (self.method,)
        return auto_methods(has_peers, has_samples, self.by_claims)

    def threshold(self, method: str, calls: Sequence[ToolCall] = ()) -> float | None:
        defaults = defaults_for(self.similarity.name).thresholds
        if (usual := self.thresholds.get(method, defaults.get(method))) is None:
            return None
        return min(
            [usual, *(self.tool_thresholds.get(call.name.casefold(), usual) for call in calls)]
        )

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
            signals=evidence.signals,
        )
        try:
            comparer = comparer or Comparer(self.similarity, evidence)
            if method in CLAIM_METHODS and _declines(evidence, screened, comparer):
                verdict = self._declined(verdict, evidence, screened, provided, comparer)
            elif not obstacles or _needs_no_witness(method, evidence, screened, comparer):
                verdict = replace(verdict, reasons=verdict.reasons[len(obstacles) :])
                verdict = self._scored(verdict, evidence, screened, provided, comparer)
            if self.explain:
                verdict = replace(verdict, explanation=self.explanation(evidence, comparer))
        except SettingsError:
            raise
        except Exception as error:
            failed = Reason("similarity_failed", f"Comparing failed: {describe_error(error)}")
            reasons = (failed, *verdict.reasons)
            verdict = replace(verdict, status="unscored", score=None, reasons=reasons)
        verdict = replace(verdict, reasons=(*verdict.reasons, *self.notes))
        verdict = self.fitted.applied(verdict) if self.fitted else verdict
        if verdict.confident and (no_quorum := lack_of_quorum(method, screened)):
            reasons = (no_quorum, *verdict.reasons)
            verdict = replace(verdict, status="unscored", score=None, scores={}, reasons=reasons)
        return replace(verdict, action="accept" if verdict.confident else "abstain")

    def skipped(self, has_peers: bool, has_samples: bool, reason: Reason) -> Verdict:
        method = self.candidates(has_peers, has_samples)[-1]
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
            "draft": explain.shown(evidence.draft),
            "groups": explain.groups(screened, comparer, self._same_above),
            "sentences": explain.sentences(screened, self.similarity, evidence.question),
        }

    @property
    def _same_above(self) -> float:
        return 1 - defaults_for(self.similarity.name).contradiction

    def _method_for(self, evidence: Evidence, provided: Set[Need]) -> str:
        # Samples that were asked for and lost must not pass for a guard that asks for none.
        lost = any(one.source == MODEL for one in evidence.failures) or MODEL in evidence.unasked
        # A tool's own threshold is on the scale of whole answers.
        is_gated = any(
            call.name.casefold() in self.tool_thresholds for call in evidence.draft.calls
        )
        scorer = replace(self, by_claims=False) if is_gated else self
        *preferred, last = scorer.candidates(bool(evidence.peers), bool(evidence.samples) or lost)
        # In a call or an object, most tokens are syntax and would dilute the token term.
        if evidence.draft.calls or Need.LOGPROBS not in provided:
            return last
        return [*preferred, last][0]

    def _obstacles(
        self, evidence: Evidence, screened: Screened, method: str, provided: Set[Need]
    ) -> list[Reason]:
        if screened.draft.flaw:
            return [draft_reason(screened.draft.flaw)]
        return self._lacking(evidence, screened, method, provided)

    def _lacking(
        self, evidence: Evidence, screened: Screened, method: str, provided: Set[Need]
    ) -> list[Reason]:
        if evidence.obstacle:
            return [evidence.obstacle]
        if method in CLAIM_METHODS and evidence.context and evidence.has_too_much_context:
            return [_TOO_MUCH_CONTEXT]
        # To a claim, a peer that declines is a witness too.
        answered = screened.peers_with_a_vote if method in CLAIM_METHODS else screened.peer_count
        if evidence.peers and not evidence.rests_on_context and answered < self.min_peers:
            message = f"{answered} peers answered, and min_peers is {self.min_peers}."
            return [Reason("too_few_peers", message)]
        return _missing(method, provided)

    def _declined(
        self,
        verdict: Verdict,
        evidence: Evidence,
        screened: Screened,
        provided: Set[Need],
        comparer: Comparer,
    ) -> Verdict:
        """It has no score and is routed, but whatever it asserts on the way is still checked."""
        method, draft = verdict.method, comparer.claims.read(evidence)
        refusal = draft_reason("refusal")
        verdict = replace(verdict, reasons=tuple(dict.fromkeys([refusal, *verdict.reasons])))
        if draft.claims and self._lacking(evidence, screened, method, provided):
            return verdict
        inputs = measure(screened, METHODS[method].reads, comparer, 1) if draft.claims else None
        found = score_claims(method, evidence, screened, inputs, comparer, self.similarity)
        worst = max((claim["score"] for claim in found.claims), default=0)
        is_sound = not found.obstacle and worst <= (verdict.threshold or 0)
        reasons = (*verdict.reasons, *[_MAY_BE_SHOWN] * is_sound)
        return replace(verdict, claims=found.claims, reasons=reasons)

    def _scored(
        self,
        verdict: Verdict,
        evidence: Evidence,
        screened: Screened,
        provided: Set[Need],
        comparer: Comparer,
    ) -> Verdict:
        possible = [
            name
            for name, method in METHODS.items()
            if name == verdict.method or provided >= set(method.needs)
        ]
        wanted = [name for name in (verdict.method, *self.also_score) if name in possible]
        needs = {need for name in wanted for need in METHODS[name].reads}
        if self.similarity.cheap and needs & _PAIRS:
            needs |= _PAIRS
        inputs = measure(screened, needs, comparer, self._same_above)
        by_claims = {
            name: score_claims(name, evidence, screened, inputs, comparer, self.similarity)
            for name in wanted
            if name in CLAIM_METHODS
        }
        deciding = by_claims.get(verdict.method) or next(iter(by_claims.values()), ByClaims())
        if deciding.obstacle and verdict.method in by_claims:
            return replace(verdict, reasons=(deciding.obstacle, *verdict.reasons))
        doubts = {name: found.doubts for name, found in by_claims.items() if not found.obstacle}
        inputs = replace(
            inputs, claims=doubts, claim_threshold=claim_threshold(self.similarity.name)
        )
        unpaid = (_PAIRS | _NEVER_FREE) - needs
        estimates = {
            name: METHODS[name].estimate(inputs)
            for name in possible
            if not METHODS[name].reads & unpaid and (name in doubts or name not in CLAIM_METHODS)
        }
        scores = {name: value for name, value in estimates.items() if math.isfinite(value)}
        if verdict.method not in scores:
            reason = Reason("not_finite", f"{verdict.method} did not come out as a number.")
            return replace(verdict, reasons=(reason, *verdict.reasons))
        has_fields = screened.draft.calls and needs & _PAIRS
        field_scores = explain.field_scores(screened, comparer) if has_fields else {}
        notes = self._notes(verdict, screened, provided)
        unread = [_TOO_MUCH_CONTEXT] if by_claims and evidence.has_too_much_context else []
        losses = [*comparer.losses, *unread]
        return replace(
            verdict,
            status="degraded" if screened.losses or losses else "scored",
            score=scores[verdict.method],
            scores=scores,
            field_scores=field_scores,
            reasons=(*filter(None, [deciding.note]), *verdict.reasons, *losses, *notes),
            claims=deciding.claims,
            measures=measures_of(evidence, screened, inputs, deciding, field_scores),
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


def _declines(evidence: Evidence, screened: Screened, comparer: Comparer) -> bool:
    """A provider's own refusal is left out: its text may be an answer that was broken off."""
    if evidence.draft.flaw or screened.draft.calls or screened.draft.flaw not in (None, "refusal"):
        return False
    return bool(screened.draft.flaw) or comparer.claims.read(evidence).account.act == "declines"


def _needs_no_witness(
    method: str, evidence: Evidence, screened: Screened, comparer: Comparer
) -> bool:
    """A greeting passes on a turn for which the context function found nothing."""
    if method != "claim_context" or screened.draft.flaw or screened.draft.calls:
        return False
    return comparer.claims.read(evidence).account.act == "no_claim"


def _stopped_early(evidence: Evidence) -> list[Reason]:
    message = f"{sum(evidence.unasked.values())} more answers were unlikely to change the decision."
    return [Reason("stopped_early", message)] if evidence.unasked else []


def _missing(method: str, provided: Set[Need]) -> list[Reason]:
    lacking = [need for need in METHODS[method].needs if need not in provided]
    return [Reason("missing_evidence", f"{method} needs {need.value}.") for need in lacking[:1]]


def lack_of_quorum(method: str, screened: Screened) -> Reason | None:
    """Among the answers that the method rests on."""
    needs = set(METHODS[method].needs) - _FROM_THE_DRAFT
    if needs & FROM_PEERS:
        return screened.too_few_peer_answers
    return screened.too_few_samples if needs else None
