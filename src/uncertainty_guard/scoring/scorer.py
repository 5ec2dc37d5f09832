"""The one scorer behind live checks, logs and recorded answers."""

from __future__ import annotations

import math
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

from uncertainty_guard.claims.sources import unread_in
from uncertainty_guard.claims.statements import statements_of, whole_claims
from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.evidence import MAX_CONTEXT_CHARS, MODEL, Evidence, ToolCall
from uncertainty_guard.core.pacing import pause_point
from uncertainty_guard.core.remembered import remembered
from uncertainty_guard.core.secrets import describe_error
from uncertainty_guard.core.verdict import Claim, Reason, Verdict
from uncertainty_guard.estimators.inputs import FROM_PEERS, Need
from uncertainty_guard.estimators.methods import (
    CLAIM_METHODS,
    METHODS,
    auto_methods,
    require_method,
)
from uncertainty_guard.reading.base import Reader
from uncertainty_guard.reading.catalog import resolve_reader
from uncertainty_guard.scoring import explain
from uncertainty_guard.scoring.by_claims import DECLINED, ByClaims, ClaimScoring
from uncertainty_guard.scoring.compare import Comparer, measure
from uncertainty_guard.scoring.fitted import FittedScore
from uncertainty_guard.scoring.measures import CALL_DISPUTE, measures_of
from uncertainty_guard.scoring.screen import Screened, count_usable, draft_reason, screen
from uncertainty_guard.scoring.thresholds import DEFAULTS, defaults_for
from uncertainty_guard.similarity.base import Similarity
from uncertainty_guard.similarity.catalog import model_revisions

_PAIRS = {Need.DRAFT_TO_SAMPLES, Need.DRAFT_TO_PEERS, Need.AMONG_SAMPLES, Need.SAMPLES_TO_PEERS}
_FROM_THE_DRAFT = {Need.CONTEXT, Need.LOGPROBS, Need.ENTROPIES, Need.RELEVANCE}
_NEVER_FREE = {Need.RELEVANCE, Need.SAMPLE_RELEVANCE, Need.WORD_OVERLAP, Need.CLAIMS}
_TOO_MUCH_CONTEXT = Reason(
    "too_large", f"The context is over {MAX_CONTEXT_CHARS:,} characters, and was not read."
)
_NO_RULING = Reason("no_ruling", "The policy was certified with a judge, and no judge has ruled.")
_MAY_BE_SHOWN = Reason(
    DECLINED, "It holds no doubtful claim, so its own words may be shown.", MODEL
)


@dataclass(frozen=True)
class Scorer:
    similarity: Similarity
    method: str = "auto"
    thresholds: Mapping[str, float] = field(default_factory=dict)
    """The user's own, by method. One for a method that does not decide is one more condition."""
    min_peers: int = 1
    also_score: Sequence[str] = ()
    explain: bool = False
    tool_thresholds: Mapping[str, float] = field(default_factory=dict)
    """How far other answers may dispute a call of these tools, by their names in lower case."""
    reader: Reader | None = None
    """None for the one that goes with the similarity."""
    needs_rulings: bool = False
    """Whether a draft that a judge failed to read has no score, as under a judge's certificate."""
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
            name in CLAIM_METHODS
            for name in (*self.candidates(True, True), *self.also_score, *self.thresholds)
        )

    @property
    def built_in(self) -> Scorer:
        """This scorer without its fitted score, for what is decided before all inputs are in."""
        return replace(self, fitted=None)

    @remembered
    def local_reader(self) -> Reader:
        return resolve_reader(self.reader, self.similarity.name)

    @property
    def conditions(self) -> dict[str, float]:
        """The thresholds of methods that do not decide. The claim methods share one."""
        shared = CLAIM_METHODS if self.method == "auto" or self.method in CLAIM_METHODS else ()
        return {n: most for n, most in self.thresholds.items() if n not in (self.method, *shared)}

    @property
    def other_methods(self) -> list[str]:
        """Those that are scored beside the claims, and read the other answers or the tokens."""
        return [name for name in (*self.conditions, *self.also_score) if name not in CLAIM_METHODS]

    @property
    def reader_name(self) -> str | None:
        return self.local_reader.name if self.reads_claims else None

    @property
    def model_revisions(self) -> dict[str, str]:
        own = self.local_reader.revisions if self.reads_claims else {}
        return {**model_revisions(self.similarity.name), **own}

    def comparer(self, evidence: Evidence) -> Comparer:
        return Comparer(self.similarity, self.local_reader, evidence)

    def warm_up(self, english_only: bool = False) -> None:
        """Every model that a check could call for."""
        self.similarity.warm_up(english_only)
        if self.reads_claims:
            self.local_reader.load(english_only)

    def candidates(self, has_peers: bool, has_samples: bool) -> tuple[str, ...]:
        return auto_methods(has_peers, has_samples) if self.method == "auto" else (self.method,)

    def threshold(self, method: str, calls: Sequence[ToolCall] = ()) -> float | None:
        defaults = defaults_for(self.similarity.name).thresholds
        if (usual := self.thresholds.get(method, defaults.get(method))) is None:
            return None
        if method not in CLAIM_METHODS:
            return min([usual, *self._of_tools(calls)])
        # They share one scale, and the evidence may pick another of them than was named.
        return min([usual, *(t for name, t in self.thresholds.items() if name in CLAIM_METHODS)])

    def _of_tools(self, calls: Sequence[ToolCall]) -> list[float]:
        names = (call.name.casefold() for call in calls)
        return [self.tool_thresholds[name] for name in names if name in self.tool_thresholds]

    def score(
        self, evidence: Evidence, verdict_id: str | None = None, comparer: Comparer | None = None
    ) -> Verdict:
        """The action is `accept` or `abstain`; routes may change it afterwards."""
        pause_point()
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
            comparer = comparer or self.comparer(evidence)
            if not obstacles:
                verdict = self._scored(verdict, evidence, screened, provided, comparer)
            if self.explain:
                explanation = self.explanation(evidence, comparer, verdict.claims)
                verdict = replace(verdict, explanation=explanation)
        except SettingsError:
            raise
        except Exception as error:
            failed = Reason("similarity_failed", f"Comparing failed: {describe_error(error)}")
            reasons = (failed, *verdict.reasons)
            verdict = replace(verdict, status="unscored", score=None, reasons=reasons)
        verdict = replace(verdict, reasons=(*verdict.reasons, *self.notes))
        verdict = self.fitted.applied(verdict) if self.fitted else verdict
        if verdict.confident and (no_quorum := lack_of_quorum(method, evidence, screened)):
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

    def explanation(
        self, evidence: Evidence, comparer: Comparer | None = None, claims: Sequence[Claim] = ()
    ) -> dict[str, Any]:
        comparer = comparer or self.comparer(evidence)
        return {
            "draft": explain.shown(evidence.draft),
            "groups": explain.groups(screen(evidence), comparer, self._same_above),
            "sentences": explain.sentences(claims),
        }

    @property
    def _same_above(self) -> float:
        return 1 - defaults_for(self.similarity.name).contradiction

    def _method_for(self, evidence: Evidence, provided: Set[Need]) -> str:
        # Samples that were asked for and lost must not pass for a guard that asks for none.
        lost = any(one.source == MODEL for one in evidence.failures) or MODEL in evidence.unasked
        *preferred, last = self.candidates(bool(evidence.peers), bool(evidence.samples) or lost)
        # In a call or an object, most tokens are syntax and would dilute the token term.
        if evidence.draft.calls or Need.LOGPROBS not in provided:
            return last
        return [*preferred, last][0]

    def _obstacles(
        self, evidence: Evidence, screened: Screened, method: str, provided: Set[Need]
    ) -> list[Reason]:
        by_claims, flaw = method in CLAIM_METHODS, screened.draft.flaw
        # What a draft asserts while it declines is still read. A provider's refusal is not.
        if flaw and not (by_claims and flaw == "refusal" and not evidence.draft.flaw):
            return [draft_reason(flaw)]
        lacking = self._lacking(evidence, screened, method, provided)
        return [draft_reason(flaw), *lacking] if flaw and lacking else lacking

    def _lacking(
        self, evidence: Evidence, screened: Screened, method: str, provided: Set[Need]
    ) -> list[Reason]:
        by_claims = method in CLAIM_METHODS
        if evidence.obstacle:
            return [evidence.obstacle]
        if by_claims and evidence.is_declared and evidence.has_too_much_context:
            return [_TOO_MUCH_CONTEXT]
        if by_claims and evidence.judges and (lack := self._lack_of_rulings(evidence)):
            return [lack]
        # On a turn without a context, a greeting needs none. Any claim will lack a witness.
        if by_claims and (is_left_to_judges(evidence) or method == "claim_context"):
            return []
        # To a claim, a peer that declines is a witness too.
        answered = screened.peers_with_a_vote if by_claims else screened.peer_count
        if evidence.peers and not evidence.rests_on_context and answered < self.min_peers:
            message = f"{answered} peers answered, and min_peers is {self.min_peers}."
            return [Reason("too_few_peers", message)]
        return _missing(method, provided)

    def _lack_of_rulings(self, evidence: Evidence) -> Reason | None:
        fewest = _fewest_rulings(evidence)
        if fewest < self.min_peers <= len(evidence.judges) and self.min_peers > 1:
            message = f"{fewest} peers ruled on every claim, and min_peers is {self.min_peers}."
            return Reason("too_few_peers", message)
        return _NO_RULING if self.needs_rulings and not fewest else None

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
        # A condition on logprobs stands beside one for the replies that come without them.
        conditions = {
            n: most for n, most in self.conditions.items() if not _lacks_tokens(n, provided)
        }
        if lacking := [reason for name in conditions for reason in _missing(name, provided)]:
            return replace(verdict, reasons=(*lacking, *verdict.reasons))
        wanted = [n for n in (verdict.method, *conditions, *self.also_score) if n in possible]
        is_judged = is_left_to_judges(evidence)
        needs = {
            need
            for name in wanted
            for need in (
                {Need.CLAIMS} if is_judged and name in CLAIM_METHODS else METHODS[name].reads
            )
        }
        if self.similarity.cheap and needs & _PAIRS:
            needs |= _PAIRS
        inputs = measure(screened, needs, comparer, self._same_above)
        compared = None if is_judged else inputs
        by_claims = {
            name: ClaimScoring(
                name, evidence, screened, compared, comparer, self.similarity.name
            ).scored()
            for name in wanted
            if name in CLAIM_METHODS
        }
        deciding = by_claims.get(verdict.method) or next(iter(by_claims.values()), ByClaims())
        if deciding.obstacle and verdict.method in by_claims:
            return replace(verdict, reasons=(deciding.obstacle, *verdict.reasons))
        if verdict.method in by_claims and _declines(evidence, screened, deciding):
            return _declined(verdict, deciding)
        doubts = {name: found.doubts for name, found in by_claims.items() if not found.obstacle}
        inputs = replace(inputs, claims=doubts)
        unpaid = (_PAIRS | _NEVER_FREE) - needs
        estimates = {
            name: METHODS[name].estimate(inputs)
            for name in possible
            if name in doubts or not (name in CLAIM_METHODS or METHODS[name].reads & unpaid)
        }
        scores = {name: value for name, value in estimates.items() if math.isfinite(value)}
        for name in (verdict.method, *conditions):
            if name not in scores:
                reason = Reason("not_finite", f"{name} did not come out as a number.")
                return replace(verdict, reasons=(reason, *verdict.reasons))
        has_fields = screened.draft.calls and needs & _PAIRS
        field_scores = explain.field_scores(screened, comparer) if has_fields else {}
        for claim in deciding.claims:
            if claim.field and (claim.field not in field_scores or verdict.doubts(claim)):
                field_scores[claim.field] = max(claim.score, field_scores.get(claim.field, 0.0))
        losses = [*comparer.losses, *(_unread(evidence) if by_claims else ())]
        notes = self._notes(verdict, screened, provided)
        if verdict.method in CLAIM_METHODS and (of_tools := self._of_tools(evidence.actions)):
            conditions[CALL_DISPUTE] = min(of_tools)
        return replace(
            verdict,
            status="degraded" if screened.losses or losses else "scored",
            score=scores[verdict.method],
            scores=scores,
            conditions=conditions,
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
        elif _is_borrowed(self, verdict, screened):
            message = (
                f"The threshold was made for cosine, not {self.similarity.name}: set your own."
            )
            notes.append(Reason("borrowed_threshold", message))
        return notes


def _is_borrowed(scorer: Scorer, verdict: Verdict, screened: Screened) -> bool:
    is_compared = len(screened.answers) > 1 and verdict.method not in scorer.thresholds
    return is_compared and scorer.similarity.name not in DEFAULTS


def is_left_to_judges(evidence: Evidence) -> bool:
    """Whether a judge has held every claim to a declared context, and no tool would run."""
    is_ruled = evidence.is_declared and bool(evidence.judges) and _fewest_rulings(evidence) > 0
    return is_ruled and not evidence.actions


def _fewest_rulings(evidence: Evidence) -> int:
    """How many judges ruled on the claim that fewest ruled on."""
    counts = Counter(one.key for one in evidence.rulings if one.judge in evidence.judges)
    keys = whole_claims(statements_of(evidence))
    return min((counts[key] for key in keys), default=len(evidence.judges))


def _declines(evidence: Evidence, screened: Screened, found: ByClaims) -> bool:
    """Its wording is enough, unless a language model has read it."""
    is_read = any(one.sources is not None for one in evidence.rulings if one.judge)
    by_wording = screened.draft.flaw == "refusal" and not is_read
    return not evidence.draft.calls and (by_wording or found.declines)


def _declined(verdict: Verdict, found: ByClaims) -> Verdict:
    """It has no score and is routed. Its own words may be shown only if all its claims passed."""
    reasons = [draft_reason("refusal"), *verdict.reasons]
    if not any(map(verdict.doubts, found.claims)):
        reasons.append(_MAY_BE_SHOWN)
    return replace(verdict, claims=found.claims, reasons=tuple(reasons))


def _lacks_tokens(method: str, provided: Set[Need]) -> bool:
    return bool(set(METHODS[method].needs) & _FROM_THE_DRAFT - provided)


def _unread(evidence: Evidence) -> list[Reason]:
    if evidence.has_too_much_context:
        return [_TOO_MUCH_CONTEXT]
    causes = dict.fromkeys(unread_in(evidence) if evidence.is_declared else ())
    return [Reason("unread_source", f"An attachment was not read: {cause}.") for cause in causes]


def _stopped_early(evidence: Evidence) -> list[Reason]:
    message = f"{sum(evidence.unasked.values())} more answers were unlikely to change the decision."
    is_spared = evidence.unasked and not (evidence.judges and evidence.rests_on_context)
    return [Reason("stopped_early", message)] if is_spared else []


def _missing(method: str, provided: Set[Need]) -> list[Reason]:
    lacking = [need for need in METHODS[method].needs if need not in provided]
    return [Reason("missing_evidence", f"{method} needs {need.value}.") for need in lacking[:1]]


def lack_of_quorum(method: str, evidence: Evidence, screened: Screened) -> Reason | None:
    """Among the answers that the method rests on."""
    if method in CLAIM_METHODS and is_left_to_judges(evidence):
        return None
    needs = set(METHODS[method].needs) - _FROM_THE_DRAFT
    if needs & FROM_PEERS:
        return screened.too_few_peer_answers
    return screened.too_few_samples if needs else None
