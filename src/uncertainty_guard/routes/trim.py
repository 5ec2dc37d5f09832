"""Deliver the draft without its doubtful claims."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage

from uncertainty_guard.check.check import Check, ScoredReply
from uncertainty_guard.check.request import Request
from uncertainty_guard.claims.prompt import asked_in
from uncertainty_guard.claims.trimming import obstacle_to_cut
from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.evidence import Answer, Evidence
from uncertainty_guard.core.verdict import Reason, Verdict
from uncertainty_guard.routes.abstain import in_place_of
from uncertainty_guard.routes.base import CheckState, Route, RouteResult
from uncertainty_guard.scoring.parts import obstacle_to_parts
from uncertainty_guard.similarity.answers.read.question import read_question
from uncertainty_guard.text.cutting import Cut, edited

LEFT_OUT = "(I left out some details that I could not confirm.)"
_ALREADY_SHOWN = Reason(
    "already_shown", "The part that would have to change has already been streamed."
)


class Trim(Route):
    """Deliver the draft without its doubtful claims, followed by `note`. It makes no call.

    With `mark`, the doubtful claims stay, and each is followed by that text instead. The next
    route is tried if the main answer is in doubt, or if a cut would change the meaning of the rest.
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
        found = await check.io.offload(self.trimmed, verdict, state.evidence)
        if isinstance(found, Reason):
            return RouteResult(None, (found,))
        text, claims = found
        if not text.startswith(state.shown):
            return RouteResult(None, (_ALREADY_SHOWN,))
        reply = in_place_of(state.draft, AIMessage(text))
        if self.mark:
            return RouteResult(reply, claims=claims)
        # What is left was scored claim by claim, and its score is that of its worst claim.
        score = max(claim["score"] for claim in claims if claim["delivered"])
        evidence = replace(
            state.evidence, draft=Answer(text, model=state.evidence.draft.model), rulings=()
        )
        return RouteResult(
            ScoredReply(reply, evidence, replace(verdict, score=score)), claims=claims
        )

    def trimmed(
        self, verdict: Verdict, evidence: Evidence
    ) -> tuple[str, tuple[dict[str, Any], ...]] | Reason:
        """The new text and the claims with `delivered`, or why the draft cannot be trimmed."""
        if obstacle := obstacle_to_parts(verdict, evidence):
            return obstacle
        text, offset = evidence.draft.text, evidence.draft.offset
        claims = [
            {**one, "start": one["start"] - offset, "end": one["end"] - offset}
            for one in verdict.claims
        ]
        doubtful = [(one["start"], one["end"]) for one in claims if verdict.doubts(one)]
        cut = Cut(text, doubtful)
        if obstacle := obstacle_to_cut(
            cut, claims, read_question(asked_in(evidence)[0]), only_marks=bool(self.mark)
        ):
            return obstacle
        if self.mark:
            places = (len(text[:end].rstrip("| \t")) for _, end in doubtful)
            text = edited(text, [(at, at, f" {self.mark}") for at in sorted(places)])
        else:
            text = f"{edited(text, cut.edits()).rstrip()}\n\n{self.note}".rstrip()
        kept = (bool(self.mark) or not cut.removes((one["start"], one["end"])) for one in claims)
        return text, tuple(
            {**one, "delivered": k} for one, k in zip(verdict.claims, kept, strict=True)
        )
