"""Marks each term of a sentence: its clause, and whether it is denied, an aside or an echo."""

from __future__ import annotations

from itertools import groupby

from uncertainty_guard.similarity.answers.languages import is_unspaced
from uncertainty_guard.similarity.answers.question import Question, letter_pairs
from uncertainty_guard.similarity.answers.terms import Term

_BREAKS = frozenset(",;:—–()、。!?")


def mark(terms: list[Term], question: Question) -> list[Term]:
    _mark_clauses(terms)
    for clause in clauses(terms):
        _mark_negation(clause)
    _mark_echoes(terms, question)
    return terms


def clauses(terms: list[Term]) -> list[list[Term]]:
    return [list(clause) for _, clause in groupby(terms, lambda term: term.clause)]


def _mark_clauses(terms: list[Term]) -> None:
    clause = depth = 0
    # "In 1999, ..." sets the scene, and the answer follows the comma.
    aside = bool(terms) and "fronting" in terms[0].roles and any(t.text == "," for t in terms)
    for index, term in enumerate(terms):
        is_break = term.kind == "mark" and term.text in _BREAKS
        if term.text in ("(", ")"):
            depth = max(0, depth + (1 if term.text == "(" else -1))
        elif is_break or "turn" in term.roles:
            aside = False
        if "aside" in term.roles:
            # "The man who wrote it is X" goes on to the answer without a comma.
            aside = is_break = True
        elif aside and "copula" in term.roles and _ends_subject(terms, index):
            aside = False
        clause += is_break or "turn" in term.roles
        term.clause, term.aside = clause, aside or depth > 0


def _ends_subject(terms: list[Term], index: int) -> bool:
    """Whether this is the sentence's first verb "to be" outside a remark that no comma opened."""
    before = terms[max(0, index - 30) : index]
    return before[-1].is_content and not any(
        term.text == "," or ("copula" in term.roles and not term.aside) for term in before
    )


def _mark_negation(clause: list[Term]) -> None:
    """A negator denies what follows it, or its whole clause where it comes last."""
    negated = False
    reached = False
    for term, following in zip(clause, [*clause[1:], None], strict=True):
        if "negator" in term.roles and not (following and "only" in following.roles):
            negated, reached = True, False
        elif "and" in term.roles and reached:
            negated = False
        elif negated and term.is_content:
            term.negated = reached = True
    if negated and not reached:
        for term in clause:
            term.negated = True


def _mark_echoes(terms: list[Term], question: Question) -> None:
    for term in terms:
        term.novelty = question.novelty.get(term.key, 1.0)
    for index, pair in enumerate(letter_pairs(terms)):
        if is_unspaced(pair) and pair in question.novelty:
            for term in terms[index : index + 2]:
                term.novelty = min(term.novelty, question.novelty[pair])
