"""Says which claims a judge is asked about, and what its ruling does to a claim's doubt."""

from __future__ import annotations

from typing import Any

from uncertainty_guard.core.verdict import Verdict
from uncertainty_guard.estimators.methods import CLAIM_METHODS
from uncertainty_guard.scoring.thresholds import claim_threshold

_CLEARLY_SOUND = 0.6
"""A claim that scores below this share of the built-in threshold needs no further witness."""
_IF_SUPPORTED = 0.3
_LEAST_DOUBT = {"unsupported": 0.6, "contradicted": 0.8}
_REASONS = {
    "unsupported": "The judge found no support for this.",
    "contradicted": "The judge found that this is contradicted.",
}


def open_claims(verdict: Verdict) -> list[dict[str, Any]]:
    """Those that are neither clearly sound nor proven wrong. A program cannot be judged by eye."""
    if verdict.score is None or verdict.method not in CLAIM_METHODS:
        return []
    # Not by the guard's own threshold, or a policy would change the scores that it was tested on.
    least = _CLEARLY_SOUND * claim_threshold(verdict.similarity)
    return [
        claim
        for claim in verdict.claims
        if claim["status"] in ("supported", "unsupported") and claim.get("role") != "code"
        if claim["status"] == "unsupported" or claim["score"] > least
    ]


def with_ruling(
    doubt: float, entry: dict[str, Any], status: str | None
) -> tuple[float, dict[str, Any]]:
    """The judge settles what was open, and cannot overrule a contradiction."""
    if status is None or entry["status"] == "contradicted":
        return doubt, entry
    ruled = {**entry, "status": status, "source": "judge", "reason": _REASONS.get(status)}
    if status == "supported":
        return doubt * _IF_SUPPORTED, ruled
    return max(doubt, _LEAST_DOUBT[status]), ruled
