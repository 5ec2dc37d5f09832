"""Decides whether a reply still means the same without its doubtful claims.

Whoever read a claim says whether the rest needs it. Unless that was a language model, the claim's
place and wording may forbid the cut too, and can never allow it.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from uncertainty_guard.claims.ruled import JUDGE
from uncertainty_guard.core.verdict import Claim, Reason
from uncertainty_guard.text.cutting import Cut, overlap
from uncertainty_guard.text.outline import Line

_LEAST_LEFT, _LEAST_LEFT_ONCE_READ = 0.4, 0.2
"""The share of the claims' text that must be left."""
_RESTRICTS = re.compile(
    r"(?i)\b(?:warning|caution|danger\w*|beware|unsafe|toxic|fatal|overdos\w+|allerg\w+|"
    r"irreversibl\w+|permanently|unless|except|only|provided that|must|should not|shouldn['’]t|"
    r"yet|be careful|achtung|warnung|vorsicht|advertencia|avertissement)\b|警告|注意|⚠|"
    r"\b(?:than|most|least|up to|max\w*|min\w*|limit\w*)\b\D{0,12}\d|"
    r"(?:\A\W*|[,:] |\b(?:please|but|and) )(?:do not|don['’]t|never|avoid)\b|"
    r"\A\W*(?:(?:first|second|third)(?:ly)?,|then\b|next,|after that|finally,|step \d)"
)
_MARKUP = re.compile(r"</?[a-z]\w*(?: [^<>]*)?>")

_MAIN_ANSWER = Reason("main_answer", "The main answer is in doubt, or too little would be left.")
_NEEDED = Reason("needed_by_the_rest", "A limit, a condition, a warning or a step cannot be cut.")
_NOT_PROSE = Reason("needed_by_the_rest", "Code, HTML and data are never edited.")


def obstacle_to_cut(
    cut: Cut, claims: Sequence[Claim], doubtful: Sequence[Claim], only_marks: bool
) -> Reason | None:
    """The claims are the verdict's, with offsets into the cut's text."""
    touched = [line for line in cut.lines if not cut.gone.isdisjoint(line.sentences)]
    has_data = any(line.form == "field" for line in cut.lines)
    if has_data or any(_is_not_prose(cut, line) for line in touched):
        return _NOT_PROSE
    stated = [claim for claim in claims if claim.kind == "claim"]
    lost = [claim for claim in stated if cut.removes((claim.start, claim.end))]
    cleared = [one for one in doubtful if one.source == JUDGE and one.needed is False]
    unread = [one for one in lost if one not in cleared]
    is_read = len(cleared) == len(doubtful)
    least = _LEAST_LEFT_ONCE_READ if is_read else _LEAST_LEFT
    loses_the_answer = not is_read and any(one.role == "answer" for one in unread)
    if loses_the_answer or _size(lost) > (1 - least) * _size(stated):
        return _MAIN_ANSWER
    if only_marks:
        return None
    if any(one.needed or _RESTRICTS.search(cut.text[one.start : one.end]) for one in unread):
        return _NEEDED
    unjudged = [one for one in unread if one in doubtful]
    return _NEEDED if any(_is_numbered(cut, one) for one in unjudged) else None


def _is_not_prose(cut: Cut, line: Line) -> bool:
    return line.form == "code" or _MARKUP.search(cut.text, line.start, line.end) is not None


def _size(claims: Sequence[Claim]) -> int:
    return sum(claim.end - claim.start for claim in claims)


def _is_numbered(cut: Cut, claim: Claim) -> bool:
    """Unless a reader has said otherwise, a numbered item is taken for a step."""
    opens = (line.sentences[0] for line in cut.lines if line.number)
    return claim.needed is None and any(overlap(one, (claim.start, claim.end)) for one in opens)
