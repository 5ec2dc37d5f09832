"""Finds the tool calls that failed, and the claims which say that they succeeded."""

from __future__ import annotations

import re
from collections.abc import Sequence

from uncertainty_guard.claims.extract import Claim
from uncertainty_guard.claims.nli import NliReader
from uncertainty_guard.claims.prompt import tool_results
from uncertainty_guard.claims.statements import Statement, Word
from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.text.fields import in_words, is_data, read_fields

_NOT_DONE = r"error|fail(?:ed|ure)?|denied|declined|rejected|pending\w*"
_SAYS_NOT_DONE = re.compile(
    rf"(?i)\A\W{{0,3}}(?:[a-z]+ ){{0,2}}(?:{_NOT_DONE})\b|"
    rf"\A(?:[^\n]{{0,80}}[,;] )?(?:status|result|state|outcome) ?[:=] ?(?:{_NOT_DONE})"
)
_OPENS_WITH_ERROR = re.compile(r"""\s*\{\s*["']errors?["']\s*:\s*(?:\[\s*)?[{"']\s*["'\w]""")
_REPORTS_TROUBLE = re.compile(
    r"(?i)\b(?:fail|unable|error|declin|denied|reject|pending|tried|attempt|problem|could ?n[o']t|"
    r"(?:was|did|has|have|is) ?n[o']t)"
)
_DENIED = 0.5


def failed_steps(evidence: Evidence) -> list[str]:
    """The tools whose latest call did not go through, by their names in words."""
    if evidence.context not in (None, True):
        return []
    latest = {name: result for name, result in tool_results(evidence.prompt) if name}
    return [in_words(name) for name, result in latest.items() if _is_failure(name, result)]


def _is_failure(tool: str, result: str) -> bool:
    if not is_data(result):
        return _SAYS_NOT_DONE.search(result[:500]) is not None
    # A failed record among those that were looked up is no failure of the call.
    start = len(result) - len(result.lstrip())
    own = {f.name.lower(): f.value.lower() for f in read_fields(result[:5000]) if f.owner == start}
    if own.get("error", "null") not in ("null", "none", "false", ""):
        return True
    outcomes = ("success", "ok", in_words(tool).lower().partition(" ")[0][:5])
    return bool(_OPENS_WITH_ERROR.match(result)) or any(
        _SAYS_NOT_DONE.search(f"{name}: {value}")
        or (value == "false" and name.startswith(outcomes))
        for name, value in own.items()
        if name != "error"
    )


def claiming_success(
    claims: Sequence[Claim], failure: Statement, nli: NliReader | None
) -> list[Claim]:
    """The claims that say a tool call succeeded, although `failure` says that it did not.

    Claims that open with a denial or speak of trouble are left out, as they may report the failure.
    """
    affirming = [
        claim
        for claim in claims
        for words in [claim.statement.words]
        if words and not (words[0].term.negated or _REPORTS_TROUBLE.search(claim.statement.text))
    ]
    done = {key for word in failure.words if word.term.negated for key in word.keys}
    read = nli.infer([(claim, [failure]) for claim in affirming]) if nli else []
    denied = {c for c, found in zip(affirming, read, strict=False) if found.contradicts > _DENIED}
    return [
        c for c in affirming if c in denied or any(_is_done(w, done) for w in c.statement.words)
    ]


def _is_done(word: Word, actions: set[str]) -> bool:
    return word.term.text.endswith("ed") and not (
        word.term.negated or actions.isdisjoint(word.keys)
    )
