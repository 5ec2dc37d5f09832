"""Scores a draft claim by claim, for the claim_* methods."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np

from uncertainty_guard.claims.checker import ClaimChecker
from uncertainty_guard.claims.finding import CONTEXT, Finding
from uncertainty_guard.claims.grounds import Grounds
from uncertainty_guard.claims.joined import Joiner, Role, roles_of
from uncertainty_guard.claims.others import Others, Voice
from uncertainty_guard.claims.proofs import with_proofs
from uncertainty_guard.claims.ruled import addresses_a_judge, of_rulings
from uncertainty_guard.claims.sources import answers_of
from uncertainty_guard.claims.statements import Key, key_of, statements_of, whole_claims
from uncertainty_guard.core.evidence import MODEL, READER, Answer, Evidence, Ruling
from uncertainty_guard.core.pacing import paced
from uncertainty_guard.core.verdict import Claim, Reason
from uncertainty_guard.estimators import claims, likelihood
from uncertainty_guard.estimators.inputs import Array, Inputs
from uncertainty_guard.reading.index import Witness
from uncertainty_guard.reading.split import Statement
from uncertainty_guard.scoring.compare import Comparer, is_special
from uncertainty_guard.scoring.explain import listed
from uncertainty_guard.scoring.screen import Screened
from uncertainty_guard.scoring.thresholds import scale_for
from uncertainty_guard.text.conclusion import conclusion_span
from uncertainty_guard.text.sentences import Span

DECLINED = "declined"
"""The reason's code for a draft that declines, and whose own words may go to the user."""

_NO_CLAIM = Reason("no_claim", "The draft makes no claim, and no other answer does.")
_UNCOMPARED = Reason(
    "missing_evidence", "Code and calls need other answers, since no context holds them."
)
_NO_WITNESS = Reason("missing_evidence", "A claim needs a declared context, or other answers.")
_QUOTED_CHARS = 120
_NOT_OF_A_WORD = re.compile(r"[\s▁ĠĊ]")


@dataclass(frozen=True)
class ByClaims:
    doubts: Sequence[float] = ()
    claims: tuple[Claim, ...] = ()
    findings: Sequence[Finding] = field(default=(), repr=False)
    note: Reason | None = None
    obstacle: Reason | None = None
    dispute: float | None = None
    """For calls, the doubt from the other answers alone. It is 0 if they all make the same."""

    @property
    def declines(self) -> bool:
        """Whether it opens by declining, and adds no more than a remark that does not answer."""
        said = [one for one in self.findings if one.status != "no_claim"]
        return bool(said) and said[0].status == "declines" and sum(one.asserts for one in said) < 2


@dataclass(frozen=True)
class ClaimScoring:
    """One draft, scored by one claim method."""

    method: str
    evidence: Evidence
    screened: Screened
    inputs: Inputs | None
    """None if the other answers are not to be read."""
    comparer: Comparer
    similarity: str

    def scored(self) -> ByClaims:
        voices, evidence = self._voices(), self.evidence
        has_others = any(one.answers for one in voices)
        if evidence.actions and not has_others:
            return ByClaims(obstacle=_UNCOMPARED)
        found = self._of_statements(voices if has_others else [])
        if found.obstacle or not has_others:
            return found
        if evidence.draft.calls:
            invented = self.comparer.calls.invented(evidence.draft.calls)
            doubts = [self._of_calls(voices, invented, self._token_term()), *found.doubts]
            return replace(
                found, doubts=doubts, note=None, dispute=self._of_calls(voices, {}, None)
            )
        acting = [np.array([float(bool(one.calls)) for one in voice.answers]) for voice in voices]
        if not any(voice.any() for voice in acting):
            return found
        # To call a tool is to dispute that the time has come to answer, whatever the answer says.
        scale = scale_for(self.similarity, "claim_tu", is_call=True)
        return replace(found, doubts=[*found.doubts, claims.vote(acting, scale)], note=None)

    @property
    def _checker(self) -> ClaimChecker:
        return self.comparer.claims

    def _voices(self) -> list[Voice]:
        """The answers that the method reads, by model. The samples come first."""
        if self.inputs is None or self.method == "claim_context":
            return []
        peers = self.screened.peers if self.method == "claim_tu" else {}
        # A recorded peer may bear the name that stands for the samples.
        named = {f"{name}#2" if name == MODEL else name: given for name, given in peers.items()}
        given = {MODEL: self.screened.samples, **named}
        return [self._checker.voice(Voice(name, answers)) for name, answers in given.items()]

    def _of_statements(self, voices: Sequence[Voice]) -> ByClaims:
        evidence, grounds = self.evidence, self._checker.grounds
        statements = statements_of(evidence)
        ruled = _ruled_findings(whole_claims(statements), evidence, grounds, evidence.judges)
        if voices and not evidence.is_declared:
            # Two programs are compared exactly, which a judge cannot do by eye.
            code = {key_of(one) for one in statements if one.form == "code"}
            ruled = {key: one for key, one in ruled.items() if key not in code or one.is_doubtful}
        unruled = [one for one in statements if key_of(one) not in ruled]
        read, roles = self._read_locally(unruled, voices) if unruled else ({}, [])
        found = {one: ruled.get(key_of(one)) or read[one] for one in statements}
        if any(finding is None and not (voices and one.field) for one, finding in found.items()):
            return ByClaims(obstacle=_UNCOMPARED if evidence.is_declared else _NO_WITNESS)
        known = {one: finding for one, finding in found.items() if finding}
        if ruled:
            asserting = {one for one, finding in known.items() if finding.asserts}
            roles = roles_of(statements, None, asserting.__contains__)
        entries = ((s, r, known[s]) for s, r in zip(statements, roles, strict=True) if s in known)
        # A claim that is repeated is one claim.
        doubts: dict[str, float] = {}
        for one, finding in known.items():
            doubts[one.text] = max(finding.doubt, doubts.get(one.text, 0.0))
        note = None if any(one.asserts for one in known.values()) else _NO_CLAIM
        claims = listed(entries, evidence.draft)
        return ByClaims(list(doubts.values()), claims, list(known.values()), note)

    def _read_locally(
        self, statements: Sequence[Statement], voices: Sequence[Voice]
    ) -> tuple[dict[Statement, Finding | None], list[Role]]:
        evidence, checker, reply = self.evidence, self._checker, self.evidence.draft.text
        others, whole = None, None
        if voices and self.inputs:
            scale = scale_for(self.similarity, self.method, is_call=False)
            question, unasked = checker.grounds.question, self.screened.unasked_samples
            others = Others(voices, question, checker.read, checker.read_program, scale, unasked)
            distances = [np.clip(1 - one, 0, 1) for one in self.inputs.to_each_model[: len(voices)]]
            whole = None if evidence.draft.calls else distances
        of_context, by_function = self._of_context(statements)
        conclusion = conclusion_span(reply) if others else None
        joiner = Joiner(
            statements, of_context, checker, others, whole, conclusion, self._token_term
        )
        found: dict[Statement, Finding | None] = {}
        for one, finding in zip(paced(statements), joiner.findings(), strict=True):
            if (own := by_function.get(one)) and own.is_doubtful:
                finding = max(own, finding or own, key=lambda some: some.doubt)
            found[one] = finding and with_proofs(
                finding, one, reply, checker.grounds, (), evidence.actions
            )
        return found, joiner.roles

    def _of_context(
        self, statements: Sequence[Statement]
    ) -> tuple[list[Finding | None], dict[Statement, Finding]]:
        """With them, the findings of a reader that is a function, which may have ruled already."""
        evidence, checker, reply = self.evidence, self._checker, self.evidence.draft.text
        ruled = _ruled_findings(whole_claims(statements), evidence, checker.grounds, (READER,))
        by_function = {
            one: replace(found, witness=CONTEXT, reason="The reader doubts this.")
            for one in statements
            if (found := ruled.get(key_of(one)))
        }
        settled = by_function if evidence.is_declared else {}
        rest = [one for one in statements if one not in settled]
        read = dict(zip(rest, checker.of_context(rest, reply, evidence.actions), strict=True))
        return [settled.get(one) or read[one] for one in statements], by_function

    def _token_term(self, statement: Statement | None = None) -> float | None:
        if self.method != "claim_cocoa":
            return None
        draft = self.screened.draft
        span = (statement.start, statement.end) if statement else (0, len(draft.text))
        return likelihood.ppl(_own_logprobs(draft, span))

    def _of_calls(
        self, voices: Sequence[Voice], invented: Mapping[str, float], token_term: float | None
    ) -> float:
        """Each field is compared with the same field of the other answers."""
        draft, comparer, unasked = self.screened.draft, self.comparer, self.screened.unasked_samples
        rows = [comparer.fields(draft, voice.answers) for voice in voices]
        method = "claim_au" if token_term is None and self.method == "claim_cocoa" else self.method
        scale = scale_for(self.similarity, method, is_call=True)

        def distances(path: str) -> list[Array]:
            return [np.array([row.get(path, 0.0) for row in voice]) for voice in rows]

        by_field = [
            claims.of_field(distances(path), invented.get(path, 0.0), token_term, scale, unasked)
            for path in dict.fromkeys(path for voice in rows for row in voice for path in row)
        ]
        whole = claims.softened([np.array([max(row.values()) for row in voice]) for voice in rows])
        return claims.of_call(by_field, claims.of_answer(whole, token_term, scale, unasked))


def _ruled_findings(
    claims: Mapping[Key, Statement], evidence: Evidence, grounds: Grounds, judges: tuple[str, ...]
) -> dict[Key, Finding]:
    """For each claim that one of these judges has ruled on. It makes no call."""
    by_claim: dict[Key, list[Ruling]] = {}
    for ruling in evidence.rulings:
        if ruling.judge in judges and ruling.key in claims:
            by_claim.setdefault(ruling.key, []).append(ruling)
    if not by_claim:
        return {}
    answers = [] if evidence.is_declared else answers_of(evidence)
    sources = {one.place: one for one in (*grounds.sources, *answers)}
    reply = evidence.draft.text
    is_tampered = grounds.is_tampered or addresses_a_judge(reply)
    found = {}
    for key, rulings in paced(by_claim.items()):
        finding = of_rulings(claims[key], rulings, sources, is_tampered)
        cited = tuple(sources[place] for place in finding.places)
        finding = replace(finding, quote=_quote(claims[key], grounds.witness_of(cited)))
        sums = [equation for one in rulings for equation in one.sums]
        found[key] = with_proofs(finding, claims[key], reply, grounds, sums, evidence.actions)
    return found


def _quote(claim: Statement, witness: Witness) -> str:
    nearest = witness.nearest(claim.plain, claim.heading, _QUOTED_CHARS)
    return " … ".join(one.in_full for one in nearest[:2])


def _own_logprobs(draft: Answer, span: Span) -> Sequence[float]:
    """Of the tokens that spell one claim. Servers write spaces in many ways, so none counts."""
    logprobs, tokens = draft.logprobs or (), draft.tokens or ()
    start, end, total = (len(_NOT_OF_A_WORD.sub("", draft.text[:at])) for at in (*span, None))
    if end - start == total or len(tokens) != len(logprobs):
        return logprobs
    sizes = [0 if is_special(t, draft.text) else len(_NOT_OF_A_WORD.sub("", t)) for t in tokens]
    # Tokens that hold parts of a character spell more than the text, so their places are scaled.
    ends = [reached * total / max(1, sum(sizes)) for reached in accumulate(sizes)]
    spans = zip([0.0, *ends], ends, logprobs, strict=False)
    return [logprob for first, last, logprob in spans if first < end and last > start] or logprobs
