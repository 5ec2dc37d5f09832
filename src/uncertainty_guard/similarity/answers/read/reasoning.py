"""Finds the conclusion of worked reasoning that does not mark it."""

from __future__ import annotations

from itertools import pairwise, takewhile

from uncertainty_guard.similarity.answers.read.arithmetic import SIGNS, closing_sum
from uncertainty_guard.similarity.answers.read.clauses import restates
from uncertainty_guard.similarity.answers.read.question import Question
from uncertainty_guard.text.words.terms import Term
from uncertainty_guard.text.words.values import is_date

Sentence = list[Term]

_CLOSING_SENTENCES = 3
_OPENING_TERMS = 3


def concluding_part(sentences: list[Sentence], question: Question) -> Sentence | None:
    """The terms that state the result, or None if the reply leads with its answer."""
    if is_calculation(sentences, question):
        return _last_result(sentences)
    if question.kind == "open":
        return None
    closing = sentences[-_CLOSING_SENTENCES:]
    if corrected := _after_last(closing, "correct"):
        return corrected
    if question.code:
        return next((s for s in reversed(closing) if _results(s)), None)
    concluded = _after_last(closing, "conclude")
    if concluded is None:
        return None
    opening = list(takewhile(lambda term: term is not concluded[0], sentences[0]))
    # A reply may list the values that could apply, and then pick one.
    if set() < {t.key for t in _results(concluded)} < {t.key for t in _results(opening)}:
        return concluded
    # A reply that opens with its answer goes on to say "so" about other things.
    is_bare = 0 < sum(term.is_content for term in opening) < 3 and len(sentences) > 1
    leads = restates(opening, question) > restates(concluded, question) + 0.3
    return None if (is_bare and not _opens_with(sentences[-1], "conclude")) or leads else concluded


def _calculates(sentence: Sentence) -> bool:
    return any(
        term.text == "=" and following.kind in ("value", "literal")
        for term, following in pairwise(sentence)
    )


def _has_arithmetic(sentence: Sentence) -> bool:
    return any(sign.text in SIGNS and term.value for sign, term in pairwise(sentence))


def is_calculation(sentences: list[Sentence], question: Question) -> bool:
    if question.kind in ("name", "place") or question.options or question.yes_or_no:
        return False
    if question.kind == "open" and not question.numbers:
        return False
    # Without arithmetic, "retries = 3" is a setting and no result.
    sums = question.kind == "number" or question.code or any(map(_has_arithmetic, sentences))
    if sums and any(map(_calculates, sentences)):
        return True
    # A question that gives numbers and asks for one wants arithmetic, even if it is done in words.
    with_values = sum(any(not is_date(t.value) for t in _results(s)) for s in sentences)
    return question.kind == "number" and question.numbers > 1 and with_values > 1


def _results(sentence: Sentence) -> list[Term]:
    return [
        term
        for term in sentence
        if term.kind in ("value", "literal") and not (term.negated or term.is_determiner)
    ]


def _last_result(sentences: list[Sentence]) -> Sentence | None:
    stated = [sentence for sentence in sentences if _results(sentence)]
    checks = [i for i, s in enumerate(sentences) if i and _opens_with(s, "check")]
    if checks and not _opens_with(stated[-1] if stated else [], "conclude"):
        stated = [s for s in sentences[: checks[-1]] if _results(s)] or stated
    if not stated:
        return None
    *earlier, last = stated
    # A closing remark that only repeats a given number adds nothing.
    while earlier and not _opens_with(last, "conclude") and not _is_new(last):
        last = earlier.pop()
    if solutions := _solutions(last):
        return solutions
    if worked_out := closing_sum(last):
        return [worked_out]
    derived = {term.key: place for place, s in enumerate(earlier) for term in _after_equals(s)}
    derived |= {term.key: len(earlier) for term in _after_equals(last)[-1:]}
    seen = {term.key for sentence in earlier for term in sentence}
    sign = max((i for i, term in enumerate(last) if term.text == "="), default=len(last))
    # In "... = 20, leaving 60" a further step is done in words.
    for term in _results(last[sign + 2 :]):
        if term.novelty == 1 and term.key not in seen and not term.aside:
            derived[term.key] = len(earlier) + 1
    if stated_last := _closing_statement(last):
        derived[stated_last.key] = len(earlier) + 1
    operands = _operands(last)

    def likelihood(term: Term) -> tuple[bool, bool, int, float]:
        place = derived.get(term.key, len(earlier) - 1 if term.novelty == 1 else -1)
        return term not in operands, not term.aside or _calculates(last), place, term.novelty

    result = max(reversed(_results(last)), key=likelihood)
    result.novelty, result.aside = 1.0, False
    return [result]


def _solutions(sentence: Sentence) -> Sentence | None:
    """The values of a closing "x = 2 or x = 3", or None if the sentence does not end so."""
    ending = [term for term in sentence if term.text != "."]
    found: Sentence = []
    while len(ending) > 2 and ending[-2].text == "=" and ending[-1].value:
        found.insert(0, ending[-1])
        if len(ending) < 4 or not ending[-4].roles & {"and", "or"}:
            break
        found.insert(0, Term("small", "and", "and", frozenset({"and"})))
        del ending[-4:]
    if len(found) < 3:
        return None
    for term in found:
        term.novelty = 1.0
    return found[found[0].kind == "small" :]


def _closing_statement(sentence: Sentence) -> Term | None:
    """The value in a closing "... is 40" or "... equals 40 years"."""
    ending = [term for term in sentence if term.kind != "mark"][-3:]
    return next((b for a, b in pairwise(ending) if "copula" in a.roles and b.value), None)


def _is_new(sentence: Sentence) -> bool:
    return (
        _calculates(sentence)
        or bool(_closing_statement(sentence) or closing_sum(sentence))
        or any(term.novelty == 1 for term in _results(sentence))
    )


def _after_equals(sentence: Sentence) -> list[Term]:
    operands = _operands(sentence)
    return [
        term
        for sign, term in pairwise(sentence)
        if sign.text == "=" and term.kind in ("value", "literal") and term not in operands
    ]


def _operands(sentence: Sentence) -> set[Term]:
    found = set()
    for before, sign, after in zip(sentence, sentence[1:], sentence[2:], strict=False):
        if (sign.text in SIGNS or sign.text == "^") and after.kind == "value":
            found |= {before, after}
        elif sign.text == "=":
            found.add(before)
    return found


def _opens_with(sentence: Sentence, role: str) -> bool:
    """Whether a word of this role comes before any other that says something."""
    for term in sentence[:_OPENING_TERMS]:
        if role in term.roles or term.is_content:
            return role in term.roles
    return False


def _after_last(sentences: list[Sentence], role: str) -> Sentence | None:
    """What follows the last word of this role that opens a clause."""
    for sentence in reversed(sentences):
        for index in reversed(range(len(sentence))):
            opens = index == 0 or (
                not sentence[index - 1].is_content
                and (index == 1 or sentence[index - 1].kind == "mark")
            )
            rest = sentence[index + 1 :] if opens and role in sentence[index].roles else []
            if any(term.is_content or term.roles & {"yes", "no"} for term in rest):
                return rest
    return None
