"""Holds what one check has read, so that no statement is put to a witness twice."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from uncertainty_guard.claims.finding import CONTEXT, Finding
from uncertainty_guard.claims.grounds import Grounds
from uncertainty_guard.claims.others import Voice
from uncertainty_guard.claims.proofs import with_exact_figures
from uncertainty_guard.claims.statements import is_blank, statements_of
from uncertainty_guard.core.evidence import Evidence, ToolCall
from uncertainty_guard.core.pacing import paced
from uncertainty_guard.core.remembered import remembered
from uncertainty_guard.programs.reading import read_program, unfenced
from uncertainty_guard.programs.recognition import language_of_program
from uncertainty_guard.reading.base import Reader, Reading
from uncertainty_guard.reading.index import Witness
from uncertainty_guard.reading.split import Statement
from uncertainty_guard.reading.words import content_words

NO_WITNESS = Witness(())
_REASONS = {
    "contradicted": "The source does not agree with this.",
    "unsupported": "The source does not say this.",
}
_QUOTED_PASSAGES = 2


class ClaimChecker:
    """Serves one check: one prompt, and the drafts that answer it."""

    def __init__(self, reader: Reader, evidence: Evidence) -> None:
        self.reader, self._evidence = reader, evidence
        self.read_program = cache(read_program)
        self._readings: dict[tuple[Statement, Witness], Reading] = {}
        self._voices: dict[str, Voice] = {}

    @remembered
    def grounds(self) -> Grounds:
        return Grounds(self._evidence)

    def voice(self, given: Voice) -> Voice:
        """The same object for the same answers, so that what was read of them is kept."""
        if self._voices.get(given.name) != given:
            self._voices[given.name] = given
        return self._voices[given.name]

    def read(self, statements: Sequence[Statement], witness: Witness) -> list[Reading]:
        new = [one for one in dict.fromkeys(statements) if (one, witness) not in self._readings]
        readings = self.reader.read(self.grounds.question, new, witness) if new else []
        self._readings |= {(one, witness): r for one, r in zip(new, readings, strict=True)}
        return [self._readings[one, witness] for one in statements]

    def read_ahead(self, evidence: Evidence) -> None:
        """Index the context and read the draft so far, while the rest is still being written."""
        if self.grounds.witness.passages and self.grounds.is_declared:
            self.reader.load()
        self.of_context(statements_of(evidence), evidence.draft.text)

    def of_context(
        self, statements: Sequence[Statement], reply: str, calls: Sequence[ToolCall] = ()
    ) -> list[Finding | None]:
        """None where the sources have no say: an undeclared context on another matter, or code."""
        grounds = self.grounds
        wanted = {one: self._witness_for(one, reply) for one in paced(statements)}
        by_witness: dict[Witness, list[Statement]] = {}
        for one, witness in wanted.items():
            if witness:
                by_witness.setdefault(witness, []).append(one)
        for witness, some in by_witness.items():
            self.read(some, witness)
        found: list[Finding | None] = []
        for one in paced(statements):
            if read_with := wanted[one]:
                finding = self._unless_disputed(one, _finding(self.read([one], read_with)[0]))
                found.append(with_exact_figures(finding, one, reply, grounds, calls))
            elif is_blank(one) and grounds.is_declared:
                found.append(Finding(0.0, "no_claim"))
            elif one.form == "code" and grounds.may_quote(unfenced(one.text)[0]):
                found.append(Finding(0.0, "supported", CONTEXT) if grounds.is_declared else None)
            else:
                found.append(None)
        return found

    def _witness_for(self, statement: Statement, reply: str) -> Witness | None:
        grounds = self.grounds
        is_program = statement.form == "code" and _is_a_program(statement.text)
        if is_program or is_blank(statement):
            return None
        if not grounds.is_declared and not _bears_on(grounds.witness, statement, grounds.question):
            return None
        labels = grounds.citations.labels_of(statement, reply)
        return grounds.citations.cited(labels) or grounds.witness

    def _unless_disputed(self, statement: Statement, found: Finding) -> Finding:
        bystander = self.grounds.bystander
        if found.is_doubtful or not _bears_on(bystander, statement, self.grounds.question):
            return found
        other = _finding(self.read([statement], bystander)[0])
        return replace(other, signals=found.signals) if other.status == "contradicted" else found


def _is_a_program(block: str) -> bool:
    """A fence around plain sentences makes no program of them."""
    code, named = unfenced(block)
    return bool(named or language_of_program(code))


def _bears_on(witness: Witness, statement: Statement, question: str) -> bool:
    return any(map(witness.holds, content_words(f"{statement.plain} {question}")))


def _finding(reading: Reading) -> Finding:
    quoted = reading.passages[:_QUOTED_PASSAGES]
    return Finding(
        reading.doubt,
        reading.status,
        CONTEXT,
        " … ".join(one.in_full for one in quoted),
        _REASONS.get(reading.status),
        tuple(dict.fromkeys(one.source.place for one in quoted)),
        reading.is_needed,
        signals={"context:contradicts": reading.contradicted, "context:lacks": reading.unsupported},
    )
