"""Joins what the context and the other answers say of each statement, where no judge has ruled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from rapidfuzz import fuzz

from uncertainty_guard.claims.checker import NO_WITNESS, ClaimChecker
from uncertainty_guard.claims.finding import Finding
from uncertainty_guard.claims.others import Others
from uncertainty_guard.core.pacing import paced
from uncertainty_guard.core.remembered import remembered
from uncertainty_guard.estimators.claims import DOUBTFUL
from uncertainty_guard.estimators.inputs import Array
from uncertainty_guard.reading.base import Reading
from uncertainty_guard.reading.index import Witness
from uncertainty_guard.reading.split import Statement, split_reply
from uncertainty_guard.reading.words import WordReader
from uncertainty_guard.text.phrases import asserts_nothing
from uncertainty_guard.text.scripts import word_count
from uncertainty_guard.text.sentences import Span, split_sentences

Role = Literal["answer", "part", "detail", "step", "code"]

_LONG = 5
"""The number of statements from which a reply is long."""
_LONE, _ALIKE, _SURELY_IDLE = 0.8, 60, 0.02
_CLEAR_CONFLICT = 0.75
_MOST_WORDS_OF_A_PHRASE = 8
_MOST_WORDS_OF_AN_ITEM = 4


def roles_of(
    statements: Sequence[Statement], conclusion: Span | None, asserts: Callable[[Statement], bool]
) -> list[Role]:
    """The answer is the conclusion, or else the first statement that asserts something."""
    start, end = conclusion or (0, 0)
    prose = [one for one in statements if one.form != "code" and not one.field]
    concluding = next((one for one in prose if one.start < end and start < one.end), None)
    has_code = len(prose) < len([one for one in statements if not one.field])
    opening = (
        one for one in prose if not has_code and not _is_part(one) and _says(one, statements)
    )
    lead = concluding or next(filter(asserts, opening), None)

    def role(one: Statement) -> Role:
        if one is lead:
            return "answer"
        if concluding and one.start < concluding.start:
            return "step"
        return "code" if one.form == "code" else "part" if _is_part(one) else "detail"

    return list(map(role, statements))


def is_a_phrase(reply: str) -> bool:
    """A few words, or a fragment that opens without a capital, as a copied span does."""
    is_fragment = word_count(reply) <= _MOST_WORDS_OF_A_PHRASE or reply[:1].islower()
    return is_fragment and len(split_sentences(reply)) == 1


def _is_part(statement: Statement) -> bool:
    is_short_item = (
        statement.form == "item" and word_count(statement.text) <= _MOST_WORDS_OF_AN_ITEM
    )
    return is_short_item or statement.form in ("row", "field")


def _says(statement: Statement, statements: Sequence[Statement]) -> bool:
    """A heading or a lead-in is checked as a detail, and the answer is what follows it."""
    introduces = statement.form in ("heading", "reasoning") or statement.plain.endswith((":", "："))
    return not introduces or statement is statements[-1]


@dataclass(frozen=True)
class Joiner:
    statements: Sequence[Statement]
    of_context: Sequence[Finding | None]
    checker: ClaimChecker
    others: Others | None
    whole: Sequence[Array] | None
    """Each other answer's distance from the whole draft, by voice. None for text beside a call."""
    conclusion: Span | None
    token_term: Callable[[Statement], float | None]

    @remembered
    def roles(self) -> list[Role]:
        roles = roles_of(self.statements, self.conclusion, self._asserts)
        is_beside_calls = self.others is not None and self.whole is None
        return [role if role == "code" or not is_beside_calls else "detail" for role in roles]

    def findings(self) -> list[Finding | None]:
        """None for a statement that no witness could be asked about."""
        found = [self._joined(number) for number in paced(range(len(self.statements)))]
        # A draft that declines is routed whatever the others say.
        if self.others and self.whole and all(one and one.status == "no_claim" for one in found):
            found[0] = self._unless_others_assert(self.others) or found[0]
        return found

    @remembered
    def _by_statement(self) -> dict[Statement, Finding | None]:
        return dict(zip(self.statements, self.of_context, strict=True))

    @remembered
    def _longest_block(self) -> Statement:
        blocks = (one for one in self.statements if one.form == "code")
        return max(blocks, key=lambda one: len(one.text))

    def _asserts(self, statement: Statement) -> bool:
        context = self._by_statement[statement]
        if context or not self.others:
            return bool(context and context.asserts)
        if len(self.statements) == 1:
            # A lone statement is compared whole, and needs no model unless that leaves a doubt.
            return self._by_words([statement], NO_WITNESS)[0].doubt > 0
        [reading] = self.checker.read([statement], self.others.deciding[0].witness)
        if reading.status == "supported" and is_a_phrase(statement.text):
            # One greeting may seem to bear out another.
            idle = self._unless_it_asserts(statement)
            return not idle or idle.doubt >= _SURELY_IDLE
        return reading.status not in ("no_claim", "declines")

    def _joined(self, number: int) -> Finding | None:
        statement, role, context = (
            self.statements[number],
            self.roles[number],
            self.of_context[number],
        )
        others, is_declared = self.others, self.checker.grounds.is_declared
        is_against = (
            context is not None and context.is_doubtful and (is_declared or self._refutes(context))
        )
        if others is None or statement.field:
            return context if is_declared or is_against else self._unless_it_asserts(statement)
        # The wrong name stands in the context too, so finding a short answer there settles nothing.
        is_short = role == "answer" and len(self.statements) == 1 and is_a_phrase(statement.text)
        # Nor does a problem's own text bear out its solution.
        is_worked = bool(self.conclusion) and not is_declared and role in ("step", "answer")
        if context is None or ((is_short or is_worked) and not is_against):
            return self._of_others(statement, role, others)
        if not context.is_doubtful:
            is_sound = context.asserts and role != "code"
            return (self._unanimous(statement, role, others) if is_sound else None) or context
        if is_against and not is_short:
            return context
        found = self._of_others(statement, role, others)
        chosen = (max if is_against else min)(context, found, key=lambda one: one.doubt)
        return replace(chosen, signals=context.signals | found.signals)

    def _refutes(self, context: Finding) -> bool:
        """The user's own message may be a task and no source, so its conflict must be clear."""
        kinds = {one.kind for one in self.checker.grounds.sources if one.place in context.places}
        conflict = context.signals.get("context:contradicts", context.doubt)
        is_clear = kinds != {"user"} or conflict > _CLEAR_CONFLICT
        return context.status == "contradicted" and is_clear

    def _of_others(self, statement: Statement, role: Role, others: Others) -> Finding:
        token_term = self.token_term(statement)
        if role == "step":
            # Other answers reach the same end by other steps, so their silence does not count.
            return self._unanimous(statement, role, others) or Finding(0.0, "unsupported")
        if role == "code":
            is_main = statement is self._longest_block
            return others.of_answer(others.from_code(statement.text, is_main), token_term)
        if role == "detail" or self.whole is None:
            found = others.of_detail(statement, token_term)
        elif role == "part":
            found = self._of_part(statement, others, self.whole)
        else:
            found = self._of_lead(statement, others, self.whole)
        return max(found, others.of_inline_code(statement) or found, key=lambda one: one.doubt)

    def _of_part(self, statement: Statement, others: Others, whole: Sequence[Array]) -> Finding:
        """An item, a row or a field is owed by every other answer."""
        if statement.form == "field" and not any(voice.any() for voice in whole):
            # Every answer is the same object, but for remarks such as its reasoning.
            return others.of_answer(whole, self.token_term(statement))
        apart = others.lacking(statement)
        pairs = zip(self.statements, self.roles, strict=True)
        if "answer" not in self.roles and statement is next(s for s, r in pairs if r == "part"):
            # Somebody must stand for what the other answers have and the draft lacks.
            is_blamed = any(v.any() for s in self.statements for v in others.lacking(s))
            apart = apart if is_blamed else list(whole)
        found = others.of_answer(apart, self.token_term(statement))
        return found if found.is_doubtful else self._unanimous(statement, "part", others) or found

    def _of_lead(self, lead: Statement, others: Others, whole: Sequence[Array]) -> Finding:
        rest = [one for one in self.statements if one is not lead and one.form != "code"]
        if rest and not self.conclusion:
            whole = others.from_lead(lead, rest, whole, len(self.statements) >= _LONG)
        found = others.of_answer(whole, self.token_term(lead))
        if rest:
            # The answer on which the replies agree may stand in a later sentence.
            is_lone = not self.conclusion and all((v > _LONE).all() for v in others.lacking(lead))
            detail = others.of_detail(lead, self.token_term(lead)) if is_lone else found
            return max(found, detail, key=lambda one: one.doubt)
        # Small talk is worded in many ways. A bare name, or a small edit, is a real dispute.
        is_sentence = not lead.text[-1].isalnum()
        if found.is_doubtful and is_sentence and fuzz.ratio(lead.text, found.quote) < _ALIKE:
            idle = self._unless_it_asserts(lead)
            return idle if idle and idle.doubt < _SURELY_IDLE else found
        return found

    def _unless_it_asserts(self, statement: Statement) -> Finding | None:
        if statement.field or statement.form == "code":
            return None
        [alone] = self.checker.read([statement], NO_WITNESS)
        return None if alone.doubt > DOUBTFUL else Finding(alone.doubt, alone.status)

    def _unanimous(self, statement: Statement, role: Role, others: Others) -> Finding | None:
        """Steps and short items are many, so a model reads those whose words suggest a conflict."""
        is_minor = role == "step" or (role == "part" and statement.form == "item")
        if is_minor and not others.unanimous(statement, self._by_words):
            return None
        return others.unanimous(statement)

    def _by_words(self, statements: Sequence[Statement], witness: Witness) -> list[Reading]:
        return WordReader().read(self.checker.grounds.question, statements, witness)

    def _unless_others_assert(self, others: Others) -> Finding | None:
        """A draft that chats or asks back, where others answer, is disputed by them."""
        question = self.checker.grounds.question

        def asserts(text: str) -> bool:
            said = (one for one in split_reply(text) if not asserts_nothing(one.plain, question))
            return any(self.checker.read([one], NO_WITNESS)[0].doubt > DOUBTFUL for one in said)

        apart = [np.array([float(asserts(text)) for text in one.texts]) for one in others.voices]
        found = others.of_answer(apart, self.token_term(self.statements[0]))
        return found if found.is_doubtful else None
