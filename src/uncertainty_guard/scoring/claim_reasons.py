"""Says in plain words why a claim is doubtful. It quotes nothing, so any verdict may hold it."""

from __future__ import annotations

from uncertainty_guard.estimators.claims import DOUBTFUL, Cause, ClaimInputs

_SIGNS = {
    "context_contradicts": (
        ("rival_value", "The source gives another number or date for this."),
        ("rival_name", "The source gives another name for this."),
        ("flipped", "The source says the opposite."),
        ("reversal", "The source says the opposite."),
    ),
    "context_lacks": (
        ("missing_value", "It holds a number or date that the source does not give."),
        ("missing_name", "It holds a name that the source does not give."),
        ("missing_item", "The source lists more than the reply does."),
        (
            "asked_value",
            "It repeats a number from the question, which the source does not confirm.",
        ),
    ),
}


def reason_for(inputs: ClaimInputs, cause: Cause, is_disputed: bool) -> str:
    if cause in _SIGNS:
        signals = inputs.context or {}
        usual = (
            "The source does not agree with this."
            if is_disputed
            else "The source does not say this."
        )
        return next(
            (said for name, said in _SIGNS[cause] if signals.get(name, 0) > DOUBTFUL), usual
        )
    has_peers = any(voice.size for voice in inputs.contradictions[1:])
    others = "Other models" if has_peers else "The model's own further answers"
    return f"{others} {'say something else' if is_disputed else 'do not confirm this'}."
