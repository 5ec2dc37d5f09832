"""Makes the reply go on from the sentences that a checked stream has already shown."""

from __future__ import annotations

from dataclasses import replace

from uncertainty_guard.check.replies import visible_text
from uncertainty_guard.core.verdict import Claim, Reason
from uncertainty_guard.models.messages import with_text
from uncertainty_guard.routes.base import CheckState
from uncertainty_guard.text.sentences import sentence_spans

_DOUBTED_LATER = Reason(
    "shown_too_early",
    "A claim that had passed and was shown is doubtful now that all the evidence is in.",
)


def after_shown(state: CheckState) -> CheckState:
    """Nothing is taken back, so what was shown is the start of the reply, in the log too."""
    reply, shown = state.reply, state.shown
    if reply is None or not shown or (reply is state.draft and reply.text.startswith(shown)):
        return state
    if not reply.text.startswith(shown):
        text = visible_text(reply)
        if not text.startswith(shown):
            text = f"{shown}\n\n{_without_repeats(text, shown)}".rstrip()
        reply = with_text(reply, text)
    claims = state.claims if state.draft.text.startswith(shown) else ()
    early = [claim for claim in claims if claim["end"] <= len(shown)]
    told = Reason(
        "partly_shown",
        f"The first {len(shown)} characters of the reply were streamed from the draft.",
    )
    reasons = (
        *state.verdict.reasons,
        told,
        *[_DOUBTED_LATER] * any(map(state.verdict.doubts, early)),
    )
    marked = tuple(Claim({"delivered": claim in early, **claim}) for claim in state.claims)
    return replace(
        state, reply=reply, claims=marked, verdict=replace(state.verdict, reasons=reasons)
    )


def _without_repeats(text: str, shown: str) -> str:
    said = {shown[start:end] for start, end in sentence_spans(shown)}
    new = (start for start, end in sentence_spans(text) if text[start:end] not in said)
    return text[next(new, len(text)) :]
