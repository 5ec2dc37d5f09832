"""A draft without its doubtful claims, as `Trim` delivers it and `calibrate` tests it."""

from __future__ import annotations

from dataclasses import dataclass

from uncertainty_guard.claims.trimming import obstacle_to_cut
from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.core.verdict import Claim, Reason, Verdict
from uncertainty_guard.estimators.methods import CLAIM_METHODS
from uncertainty_guard.scoring.fitted import FittedScore
from uncertainty_guard.scoring.scorer import lack_of_quorum
from uncertainty_guard.scoring.screen import screen
from uncertainty_guard.text.cutting import Cut, edited
from uncertainty_guard.text.sentences import Span

_STILL_IN_DOUBT = Reason(
    "rest_in_doubt", "The fitted score doubts the draft even without its doubtful claims."
)
_NOT_BY_CLAIMS = Reason("no_claims", "The draft is no text that was scored claim by claim.")
_AS_A_WHOLE = Reason("unmet_condition", "Another method doubts the draft as a whole.")
_OTHERS_ACT = Reason("others_act", "Other answers would call a tool, and not reply yet.")


@dataclass(frozen=True)
class Trimmed:
    text: str
    claims: tuple[Claim, ...]
    """The verdict's, each with `delivered`."""
    kept: list[Span]
    """The sentences that are left, as offsets into the draft."""


def trimmed(
    verdict: Verdict, evidence: Evidence, mark: str | None = None, fitted: FittedScore | None = None
) -> Trimmed | Reason:
    """The trimmed draft, or why there is none. With `mark`, doubtful claims stay, marked."""
    if obstacle := obstacle_to_parts(verdict, evidence):
        return obstacle
    text, offset = evidence.draft.text, evidence.draft.offset
    claims = [Claim(one, start=one.start - offset, end=one.end - offset) for one in verdict.claims]
    doubtful = list(filter(verdict.doubts, claims))
    cut = Cut(text, [(one.start, one.end) for one in doubtful])
    if obstacle := obstacle_to_cut(cut, claims, doubtful, only_marks=bool(mark)):
        return obstacle
    rest = edited(text, cut.edits()).rstrip()
    if fitted and fitted.of_the_rest(verdict, rest) > (verdict.threshold or 0):
        return _STILL_IN_DOUBT
    kept = (bool(mark) or not cut.removes((one["start"], one["end"])) for one in claims)
    listed = tuple(Claim(one, delivered=k) for one, k in zip(verdict.claims, kept, strict=True))
    sentences = (one for line in cut.lines for one in line.sentences if mark or one not in cut.gone)
    left = [(start + offset, end + offset) for start, end in sentences]
    if mark:
        places = sorted(len(text[: one.end].rstrip("| \t")) for one in doubtful)
        return Trimmed(edited(text, [(at, at, f" {mark}") for at in places]), listed, left)
    return Trimmed(rest, listed, left)


def obstacle_to_parts(verdict: Verdict, evidence: Evidence) -> Reason | None:
    """Why the claims that passed may not be delivered without the rest of a doubtful draft."""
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
