"""Says when the claims that passed may be delivered without the rest of a doubtful draft."""

from __future__ import annotations

from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.core.verdict import Reason, Verdict
from uncertainty_guard.estimators.methods import CLAIM_METHODS
from uncertainty_guard.scoring.scorer import lack_of_quorum
from uncertainty_guard.scoring.screen import screen

_NOT_BY_CLAIMS = Reason("no_claims", "The draft is no text that was scored claim by claim.")
_AS_A_WHOLE = Reason("unmet_condition", "Another method doubts the draft as a whole.")
_OTHERS_ACT = Reason("others_act", "Other answers would call a tool, and not reply yet.")


def obstacle_to_parts(verdict: Verdict, evidence: Evidence) -> Reason | None:
    is_scored = verdict.score is not None and verdict.built_in_method in CLAIM_METHODS
    if not is_scored or evidence.draft.calls or not any(map(verdict.doubts, verdict.claims)):
        return _NOT_BY_CLAIMS
    if verdict.unmet:
        return _AS_A_WHOLE
    screened = screen(evidence)
    if any(answer.calls for answer in screened.answers):
        return _OTHERS_ACT
    # A few answers are enough to doubt a draft, but not to vouch for any of it.
    return lack_of_quorum(verdict.built_in_method, evidence, screened)
