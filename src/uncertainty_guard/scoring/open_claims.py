"""Says whether a declared context settles a draft, so that no other model need be asked."""

from __future__ import annotations

from uncertainty_guard.claims.draft import Draft
from uncertainty_guard.claims.weights import weights_for
from uncertainty_guard.core.verdict import Verdict
from uncertainty_guard.estimators import claims
from uncertainty_guard.scoring.thresholds import claim_threshold

_CLEARLY = 0.5
"""A claim is clearly supported below this share of the threshold."""


def is_settled_by_context(verdict: Verdict, draft: Draft, has_models: bool) -> bool:
    """`verdict` is the one from the context alone."""
    threshold, scale = verdict.threshold or 0.0, claim_threshold(verdict.similarity)
    groundings = [one for one in draft.groundings if one]
    # Only other answers can show that a reply which seems to assert nothing should have done so.
    if not groundings or len(groundings) < len(draft.claims):
        return False
    # Peers can only make up for words that the context lacks, so this is the least that they leave.
    least = [
        claims.from_the_context({**one.signals, "lone_words": 0.0}, weights_for(has_models))[0]
        for one in groundings
    ]
    if claims.as_score(claims.of_draft(least), scale) > threshold:
        return True
    # The wrong name stands in the context too, so finding a short answer there settles nothing.
    is_short = any(claim.is_short for claim in draft.claims)
    return not is_short and (verdict.score or 0.0) <= _CLEARLY * threshold
