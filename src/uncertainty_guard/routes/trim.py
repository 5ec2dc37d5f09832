"""Deliver the draft without its doubtful claims."""

from __future__ import annotations

from dataclasses import replace

from langchain_core.messages import AIMessage

from uncertainty_guard.check.check import Check, ScoredReply
from uncertainty_guard.check.request import Request
from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.evidence import Answer
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.routes.abstain import in_place_of
from uncertainty_guard.routes.base import CheckState, Route, RouteResult
from uncertainty_guard.scoring.trimmed import trimmed

LEFT_OUT = "(I left out some details that I could not confirm.)"
_ALREADY_SHOWN = Reason(
    "already_shown", "The part that would have to change has already been streamed."
)


class Trim(Route):
    """Deliver the draft without its doubtful claims. It makes no call.

    The next route is tried if the rest would mislead without them, or if too little would be left.

    Args:
        note: The text that ends a trimmed reply.
        mark: Keep each doubtful claim instead, and write this after it. True is "[unconfirmed]".

    Example:
        ```python
        UncertaintyGuard(model, context=True, on_uncertain=[Trim(), Abstain()])
        ```
    """

    name = "trim"
    needs_claims = True

    def __init__(self, note: str = LEFT_OUT, *, mark: str | bool = False) -> None:
        if not isinstance(note, str) or not isinstance(mark, str | bool):
            raise SettingsError(
                "Trim takes a string as its note, and a string or True as its mark."
            )
        self.note = note
        self.mark = "[unconfirmed]" if mark is True else mark or None

    async def attempt(self, check: Check, request: Request, state: CheckState) -> RouteResult:
        verdict = replace(state.verdict, claims=state.claims)
        found = await check.io.offload(
            trimmed, verdict, state.evidence, self.mark, check.scorer.fitted
        )
        if isinstance(found, Reason):
            return RouteResult(None, (found,))
        claims = found.claims
        text = found.text if self.mark else f"{found.text}\n\n{self.note}".rstrip()
        if not text.startswith(state.shown):
            return RouteResult(None, (_ALREADY_SHOWN,))
        reply = in_place_of(state.draft, AIMessage(text))
        if self.mark:
            return RouteResult(reply, claims=claims)
        # What is left was scored claim by claim, and its score is that of its worst claim.
        score = max(claim["score"] for claim in claims if claim["delivered"])
        evidence = replace(
            state.evidence,
            draft=Answer(text, model=state.evidence.draft.model),
            rulings=(),
            judges=(),
        )
        return RouteResult(
            ScoredReply(reply, evidence, replace(verdict, score=score)), claims=claims
        )
