"""Marks each term with its clause, and whether it is denied, an aside or the question's echo."""

from __future__ import annotations

from itertools import groupby

from uncertainty_guard.similarity.answers.read.question import ECHO, ROOT, Question, letter_pairs
from uncertainty_guard.text.words.languages import is_unspaced
from uncertainty_guard.text.words.terms import Term

_DERIVED = 0.3
"""The novelty of a word that is only another form of one in the question."""
_BREAKS = frozenset(",;:—–()、。!?")


def mark(terms: list[Term], question: Question) -> list[Term]:
    _mark_echoes(terms, question)
    _mark_clauses(terms)
    _mark_heading(terms)
    for clause in clauses(terms):
        _mark_negation(clause)
    return terms


def clauses(terms: list[Term]) -> list[list[Term]]:
    return [list(clause) for _, clause in groupby(terms, lambda term: term.clause)]


def restates(terms: list[Term], question: Question) -> float:
    """The share of the question's words that these terms repeat."""
    asked = {term.key for term in question.terms if term.is_content}
    repeated = {term.key for term in terms if term.is_content and term.novelty == ECHO}
    return min(1.0, len(repeated) / max(1, len(asked)))


def _mark_echoes(terms: list[Term], question: Question) -> None:
    for term in terms:
        term.novelty = question.novelty.get(
            term.key, question.novelty.get(term.key.removesuffix("s"), 1.0)
        )
        if term.novelty == 1 and len(term.key) > ROOT and term.key[:ROOT] in question.roots:
            term.novelty = _DERIVED
    for index, pair in enumerate(letter_pairs(terms)):
        if is_unspaced(pair) and pair in question.novelty:
            for term in terms[index : index + 2]:
                term.novelty = min(term.novelty, question.novelty[pair])


def _mark_clauses(terms: list[Term]) -> None:
    clause = depth = 0
    aside = _sets_scene(terms)
    in_subject = True
    for index, term in enumerate(terms):
        turns = "turn" in term.roles
        is_break = term.kind == "mark" and term.text in _BREAKS and not term.quoted
        if is_break and term.text in "()":
            depth = max(0, depth + (1 if term.text == "(" else -1))
        elif is_break or turns:
            aside = False
        if "aside" in term.roles:
            aside = is_break = True
            in_subject = in_subject and index > 0 and terms[index - 1].is_content
        elif (
            "copula" in term.roles
            and in_subject
            and index
            and "aside" not in terms[index - 1].roles
        ):
            # "The man who wrote it is X" returns to the answer without a comma.
            is_break, aside, in_subject = aside, False, False
        clause += is_break or turns
        term.clause, term.aside = clause, aside or depth > 0


def _sets_scene(terms: list[Term]) -> bool:
    """Whether a sentence opens with a phrase like "In 1999," that comes before the answer."""
    if not any(term.text == "," for term in terms[1:]):
        return False
    is_participle = terms[0].text.endswith("ed") and terms[1].kind == "small"
    return "fronting" in terms[0].roles or (is_participle and "copula" not in terms[1].roles)


def _mark_heading(terms: list[Term]) -> None:
    """Mark as an echo a heading that repeats the question, as in "Capital of Peru: Lima"."""
    colon = next((i for i, term in enumerate(terms) if term.text == ":" and not term.quoted), 0)
    heading = [term for term in terms[:colon] if term.is_content]
    repeated = sum(term.novelty == ECHO for term in heading)
    if repeated >= len(heading) / 2 and not any("copula" in t.roles for t in terms[:colon]):
        for term in heading:
            term.novelty = ECHO


def _mark_negation(clause: list[Term]) -> None:
    """Mark as denied the terms after a negator, or the whole clause if the negator comes last."""
    negated = reached = False
    for term, following in zip(clause, [*clause[1:], None], strict=True):
        next_roles = following.roles if following else frozenset()
        if ("negator" in term.roles and "only" not in next_roles) or (
            "fails" in term.roles and "direction" in next_roles
        ):
            negated, reached = True, False
        elif reached and term.roles & {"and", "copula"}:
            negated = False
        elif negated and term.is_content:
            term.negated = reached = True
    if negated and not reached:
        for term in clause:
            term.negated = True
