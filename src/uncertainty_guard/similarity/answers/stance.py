"""Which side a reply takes, where the question offers sides: an option, or yes or no."""

from __future__ import annotations

import re

from uncertainty_guard.similarity.answers.clauses import clauses
from uncertainty_guard.similarity.answers.matching import term_agreement
from uncertainty_guard.similarity.answers.question import ECHO, Question
from uncertainty_guard.similarity.answers.terms import Term

_BARE_LETTER = re.compile(r"\W{0,3}([A-Ja-j])(?:\W{0,3}$|[).:]|\s[-–(])")
_NAMED_LETTER = re.compile(
    r"\(([A-Ja-j])\)|(?i:option|choice|answer|letter) \(?([A-Ja-j])\b(?! [a-z]{4})|"
    r"(?<![A-Za-z\d'°-])(?:([B-H])(?![A-Za-z\d'-])|(A)(?= is\b|[^\sA-Za-z\d'-]|$))"
)
_LEADING_SENTENCES = 3


def stance(texts: list[str], sentences: list[list[Term]], question: Question) -> str | None:
    if not sentences:
        return None
    if question.options:
        leading = zip(texts[:_LEADING_SENTENCES], sentences, strict=False)
        return next(filter(None, (_option(text, terms, question) for text, terms in leading)), None)
    said = _yes_or_no(sentences[0], question) or _yes_or_no(sentences[-1][-2:], question)
    return said or (_restated(sentences[0], question) if question.yes_or_no else None)


def _yes_or_no(terms: list[Term], question: Question) -> str | None:
    """ "No, ..." answers, and "No fee is due" does not."""
    for clause in clauses(terms)[:2]:
        words = [term for term in clause if term.kind != "mark"]
        said = {role for term in words for role in term.roles & {"yes", "no"}}
        alone = all(not t.is_content or t.roles & {"yes", "no"} for t in words)
        if said and alone and (question.yes_or_no or len(words) == 1):
            denied = any("negator" in t.roles and "no" not in t.roles for t in words)
            return "no" if ("no" in said) != denied else "yes"
        if words and question.yes_or_no and words[0].text.lower() == "yes":
            return "yes"
    return None


def _restated(terms: list[Term], question: Question) -> str | None:
    """A reply that repeats the question as a statement says yes, or no if it denies it."""
    main = next((clause for clause in clauses(terms) if not clause[0].aside), [])
    content = [term for term in main if term.is_content]
    asked = [term.key for term in question.terms if term.is_content]
    echoed = [term.key for term in content if term.novelty == ECHO]
    if content and not (asked and asked[-1] in echoed):
        return None
    # New words, or the same in another order, may say anything.
    if len(echoed) < len(content) or echoed != [key for key in asked if key in echoed]:
        return None
    if not content and not any("auxiliary" in term.roles for term in main):
        return None
    return "no" if any("negator" in term.roles for term in main) else "yes"


def _option(text: str, terms: list[Term], question: Question) -> str | None:
    if question.lettered and (bare := _BARE_LETTER.match(text)):
        if bare[1].upper() in question.options:
            named = _by_text(terms[1:], question) if len(terms) < 12 else None
            # A letter with another option's text is neither of them.
            return bare[1].upper() + (named if named and named != bare[1].upper() else "")
    if question.lettered and not any("negator" in term.roles for term in terms):
        letters = {match[match.lastindex or 0].upper() for match in _NAMED_LETTER.finditer(text)}
        if letters and letters <= question.options.keys():
            return "".join(sorted(letters))
    if question.lettered and "negator" not in terms[0].roles if terms else False:
        opening = re.split(r",|;| not\b|n't", text, maxsplit=1)
        match = _NAMED_LETTER.search(opening[0])
        if match and len(opening) > 1 and text[len(opening[0])] in ",;":
            return match[match.lastindex or 0].upper()
    return _by_text(terms, question)


def _by_text(terms: list[Term], question: Question) -> str | None:
    """The one option that is affirmed. If there are several, the rest of the reply must decide."""
    named: dict[str, int] = {}
    for clause in clauses(terms):
        keys = {t.key for t in clause if t.is_content and not t.negated and not t.aside}
        values = [t for t in clause if t.value and t.key in keys]
        # In "X is not the answer" the denial comes after the option.
        if any("negator" in t.roles for t in clause) and not any(
            t.negated and t.novelty == 1 and _in_options(t, question) for t in clause
        ):
            continue
        for name, option in question.options.items():
            if option and all(
                want.key in keys or any(term_agreement(want, value) for value in values)
                for want in option
            ):
                named[name] = len(option)
    longest = max(named, key=named.__getitem__, default=None)
    if longest is None:
        return None
    whole = {term.key for term in question.options[longest]}
    others = [name for name in named if not {t.key for t in question.options[name]} < whole]
    return longest if others == [longest] else None


def _in_options(term: Term, question: Question) -> bool:
    return any(term.key == want.key for option in question.options.values() for want in option)
