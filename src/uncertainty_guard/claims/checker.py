"""Puts each claim of a draft to its witnesses: the context, the samples and the peers."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from uncertainty_guard.claims.answer_support import (
    Compare,
    Support,
    Witness,
    against_inline_code,
    as_an_aside,
    by_words,
    in_other_words,
    of_code,
    of_part,
    settled,
)
from uncertainty_guard.claims.beside_calls import with_announcements_marked
from uncertainty_guard.claims.draft import INCOMPLETE, Draft, read_draft
from uncertainty_guard.claims.extract import Claim
from uncertainty_guard.claims.findings import Findings, findings_for
from uncertainty_guard.claims.free_text import claims_of_free_text, doubt_of_free_text
from uncertainty_guard.claims.index import PassageIndex
from uncertainty_guard.claims.nli import NliReader
from uncertainty_guard.claims.passages import read_passages
from uncertainty_guard.claims.prompt import asked_in, context_of
from uncertainty_guard.claims.reply_kind import ReplyKind, as_claims, reply_kind
from uncertainty_guard.claims.sets import asks_for_a_set, lacks_an_item
from uncertainty_guard.claims.statements import Statement, language_of
from uncertainty_guard.core.evidence import Answer, Evidence
from uncertainty_guard.estimators.inputs import Array
from uncertainty_guard.programs.reading import read_program
from uncertainty_guard.similarity.answers.read.reply import read_reply
from uncertainty_guard.similarity.base import ClaimModels
from uncertainty_guard.text.scripts import encodable

_SAYING_LESS = 0.5
"""What it counts for if the other side only says more."""


class ClaimChecker:
    """Serves one check, and reads each of its texts once."""

    def __init__(self, models: ClaimModels | None, compare: Compare) -> None:
        self._models, self._compare = models, compare
        self._nli = NliReader(models) if models else None
        self._source = cache(self._read_source)
        self._witness = cache(self._read_witness)
        self._by_words = cache(by_words)
        self.read_program = cache(read_program)
        self._free_claims = cache(claims_of_free_text)
        self._drafts: dict[str, Draft] = {}
        # A draft is also read ahead of time, in another thread.
        self._reading = threading.Lock()

    def kind_of(self, text: str, evidence: Evidence) -> ReplyKind:
        return reply_kind(encodable(text), encodable(asked_in(evidence)[0]), self._models)

    def read(self, evidence: Evidence) -> Draft:
        """The draft cut into claims, each looked up in the context."""
        with self._reading:
            if (text := evidence.draft.text) not in self._drafts:
                account = self.kind_of(text, evidence)
                self._drafts[text] = read_draft(evidence, account, self._source, self._nli)
            return self._drafts[text]

    def read_start(self, evidence: Evidence) -> None:
        """Read a draft that is still growing. Only the models' answers about it are kept."""
        with self._reading:
            read_draft(
                evidence, self.kind_of(evidence.draft.text, evidence), self._source, self._nli
            )

    def prepare(self, evidence: Evidence) -> None:
        """Index the context now, while the draft is still being written."""
        with self._reading:
            self._source(tuple(context_of(evidence)))
        if self._models and evidence.context and language_of(evidence.question[-500:]).is_english:
            self._models.english_nli()

    def as_one_claim(self, evidence: Evidence) -> Draft:
        """For a draft that makes no claim where others do. The context has no say in that."""
        account = as_claims(encodable(evidence.draft.text))
        return read_draft(replace(evidence, context=False), account, self._source, self._nli)

    def beside_calls(self, evidence: Evidence) -> Draft:
        """The text beside a draft's calls. It answers nothing, so each claim is a detail."""
        account = self.kind_of(evidence.draft.text, evidence)
        account = replace(account, segments=with_announcements_marked(account.segments, evidence))
        draft = read_draft(evidence, account, self._source, self._nli)
        details = [
            replace(
                one,
                role="code" if one.role == "code" else "detail",
                is_short=False,
                is_whole_answer=False,
            )
            for one in draft.claims
        ]
        return replace(draft, claims=details)

    def examine(
        self,
        draft: Draft,
        evidence: Evidence,
        voices: Sequence[Sequence[Answer]],
        distances: Sequence[Array],
    ) -> list[Findings]:
        """`voices` are the samples and then each peer's answers, with their whole `distances`."""
        asked = asked_in(evidence)[0]
        witnesses = [[self._witness(one.text, asked, bool(one.flaw)) for one in v] for v in voices]
        table = self._supports(draft, evidence, witnesses)
        return [
            findings_for(claim, grounding, draft, witnesses, table, distances)
            for claim, grounding in zip(draft.claims, draft.groundings, strict=True)
        ]

    def distance_of_free_text(self, ours: str, theirs: str) -> float:
        """For an argument such as a ticket or a search: each side's claims, put to the other."""
        lacking, added = (self._doubt_of(*pair) for pair in ((ours, theirs), (theirs, ours)))
        return max(lacking[0], added[0], lacking[1], _SAYING_LESS * added[1])

    def _doubt_of(self, text: str, other: str) -> tuple[float, float]:
        claims = self._free_claims(text)
        witness = Witness(
            other, PassageIndex(one.statement for one in self._free_claims(other)), ()
        )
        return doubt_of_free_text(claims, witness, self._nli)

    def _read_source(self, texts: tuple[str, ...]) -> PassageIndex:
        return PassageIndex(passage for text in texts for passage in read_passages(encodable(text)))

    def _read_witness(self, text: str, asked: str, is_flawed: bool) -> Witness:
        text = encodable(text)
        account = reply_kind(text, encodable(asked)) if text.strip() else ReplyKind([], "declines")
        stated = [] if is_flawed else [one for one in account.segments if one.kind == "claim"]
        language = language_of(text, asked)
        passages = (
            Statement(
                one.text, language, one.label * (one.form != "field"), is_item=one.form == "item"
            )
            for one in stated
        )
        return Witness(text, PassageIndex(passages), stated, is_flawed or account.act == "declines")

    def _supports(
        self, draft: Draft, evidence: Evidence, voices: Sequence[Sequence[Witness]]
    ) -> dict[tuple[Claim, Witness], Support]:
        witnesses = list(dict.fromkeys(witness for voice in voices for witness in voice))
        table: dict[tuple[Claim, Witness], Support] = {}
        open_cases = []
        for claim, grounding in zip(draft.claims, draft.groundings, strict=True):
            row = {witness: self._support(claim, witness) for witness in witnesses}
            if claim.role == "code" and claim is not draft.main_code:
                row = as_an_aside(row)
            if grounding is None and len(draft.claims) == 1 and claim.role == "answer":
                row = {w: _unless_swapped(claim, draft, w, one) for w, one in row.items()}
            # Beside a context only a unanimous contradiction counts, which one answer can rule out.
            deciding = [w for voice in voices[1:] for w in voice] or voices[0]
            may_count = grounding is None or all(row[witness].is_suspect for witness in deciding)
            open_cases += [
                (claim, w, one) for w, one in row.items() if one.is_suspect and may_count
            ]
            table |= {(claim, witness): one for witness, one in row.items()}
        if self._nli and open_cases:
            results = settled(open_cases, self._nli)
            table |= {case[:2]: one for case, one in zip(open_cases, results, strict=True)}
        if self._nli and len(draft.claims) > 1:
            pairs = zip(draft.claims, draft.groundings, strict=True)
            for claim in (claim for claim, grounding in pairs if grounding is None):
                table |= in_other_words(claim, witnesses, table, self._nli)
        for claim, witness in table:
            table[claim, witness] = (
                against_inline_code(claim, witness, self.read_program) or table[claim, witness]
            )
        for witness in witnesses if draft.claims else ():
            if objection := self._objection(draft, encodable(evidence.draft.text), witness):
                table[draft.lead, witness] = objection
        return table

    def _support(self, claim: Claim, witness: Witness) -> Support:
        if claim.role == "code":
            return of_code(claim, witness, self.read_program)
        found = self._by_words(claim, witness)
        return of_part(claim, witness, found, self._compare) if claim.role == "part" else found

    def _objection(self, draft: Draft, text: str, witness: Witness) -> Support | None:
        """To the reply as a whole: the witness takes the other side, or lists other items."""
        question, passages = draft.question, witness.source.passages
        if witness.declines or not passages:
            return None
        if question.yes_or_no or question.options:
            sides = {read_reply(one, question).stance for one in (text, witness.text)}
            if len(sides - {None}) == 2:
                return Support(0.0, 1.0, passages[0])
        if asks_for_a_set(question.text):
            ours = self._source((text,))
            more = lacks_an_item(ours, passages, draft.asked)
            if more or lacks_an_item(witness.source, ours.passages, draft.asked):
                return Support(0.0, INCOMPLETE, more or passages[0])
        return None


def _unless_swapped(claim: Claim, draft: Draft, witness: Witness, said: Support) -> Support:
    """The similarity has compared a lone claim whole, and misses only facts that trade places."""
    words = claim.statement.words
    has_several = sum(word.is_value for word in words) > 1 and not draft.question.numbers
    is_swap = has_several and said.is_suspect and all(map(witness.source.holds, words))
    return said if is_swap else Support(said.support, 0.0, said.passage)
