"""Which side a reply takes, where the question offers sides: an option, or yes or no."""

from __future__ import annotations

import re

from uncertainty_guard.similarity.answers.read.clauses import clauses
from uncertainty_guard.similarity.answers.read.matching import term_agreement
from uncertainty_guard.similarity.answers.read.question import ECHO, Question
from uncertainty_guard.text.words.languages import Language
from uncertainty_guard.text.words.opposites import are_opposed, places
from uncertainty_guard.text.words.terms import Term

_OPENING_LETTER = re.compile(r"\W{0,3}([A-Ja-j])(?:\W{0,3}$|[).:]|\s[-–(])")
# Alone in a sentence, "A" and "I" are mostly words.
_LETTER = re.compile(
    r"\(([A-Ja-j])\)|(?i:option|choice|answer|letter) ([A-J])\b|"
    r"(?<![A-Za-z\d'°-])(?:([B-H])(?![A-Za-z\d'-])|(A)(?= is\b|[^\sA-Za-z\d'-]|$))"
)
_CLAUSE_END = re.compile(r"[,;]| (?:because|since|but) ")
_DISMISSES = re.compile(r"\b(?:not|wrong|incorrect|false)\b")
_LEADING_SENTENCES = 4


def stance(
    texts: list[str], sentences: list[list[Term]], question: Question, language: Language
) -> str | None:
    if not sentences:
        return None
    if not question.options:
        said = _yes_or_no(sentences[0], question) or _yes_or_no(sentences[-1][-3:], question, 2)
        return said or (_restated(sentences[0], question) if question.yes_or_no else None)
    picks = [
        (question.lettered and _by_letter(text, terms, question, language))
        or _by_text(terms, question, language)
        for text, terms in zip(texts[:_LEADING_SENTENCES], sentences, strict=False)
    ]
    # A reply that goes through the options one by one has not picked the first of them.
    is_bare = sum(term.is_content and term.novelty > ECHO for term in sentences[0]) < 3
    distinct = set(filter(None, picks))
    return picks[0] if picks[0] and is_bare else distinct.pop() if len(distinct) == 1 else None


def _yes_or_no(terms: list[Term], question: Question, tried: int = 1) -> str | None:
    """The yes or no that stands as a clause by itself: "No, ..." but not "No fee is due"."""
    if terms and terms[0].key == "yes" and terms[0].kind != "name":
        return "yes"
    # The sentence splitter takes "No." before a number for an abbreviation.
    if question.yes_or_no and [term.key for term in terms[:2]] == ["no", "."]:
        return "no"
    for clause in clauses(terms)[:tried]:
        words = [term for term in clause if term.kind != "mark"]
        said = {role for term in words for role in term.roles & {"yes", "no"}}
        alone = all(not term.is_content or term.roles & {"yes", "no"} for term in words)
        if alone and question.yes_or_no and words and words[-1].key == "not":
            return "no"
        if said and alone and (question.yes_or_no or len(words) == 1):
            denied = any("negator" in t.roles and "no" not in t.roles for t in words)
            return "no" if ("no" in said) != denied else "yes"
    return None


def _restated(terms: list[Term], question: Question) -> str | None:
    """Gives "yes" if a sentence repeats the question as a statement, and "no" if it denies it."""
    asked = [term.key for term in question.terms if term.is_content]
    for clause in clauses(terms):
        content = [term for term in clause if term.is_content]
        while content and content[-1].novelty > ECHO and content[0].novelty == ECHO:
            content.pop()
        keys = [term.key if term.key in asked else term.key.removesuffix("s") for term in content]
        # New words inside it, or the same words in another order, may say anything.
        repeats = (
            bool(keys)
            and keys[-1] in asked[max(1, len(asked) - 2) :]
            and keys == [k for k in asked if k in keys]
        )
        is_tag = not any(t.is_content for t in clause) and any(
            "auxiliary" in t.roles for t in clause
        )
        if (repeats or (is_tag and len(clause) == len(terms) - 1)) and not clause[0].aside:
            return "no" if any("negator" in term.roles for term in clause) else "yes"
    return None


def _by_letter(text: str, terms: list[Term], question: Question, language: Language) -> str | None:
    opening = _OPENING_LETTER.match(text)
    if opening and opening[1].upper() in question.options and not _DISMISSES.search(text):
        letter = opening[1].upper()
        named = _by_text(terms[1:], question, language)
        # A letter with another option's text is neither of them.
        return letter if named in (None, letter) else f"{letter} with the text of {named}"
    letters = {
        match[match.lastindex or 0].upper()
        for clause in _CLAUSE_END.split(text)
        if not _DISMISSES.search(clause)
        for match in _LETTER.finditer(clause)
    }
    return "".join(sorted(letters)) if letters <= question.options.keys() else None


def _by_text(terms: list[Term], question: Question, language: Language) -> str | None:
    """The one option that is affirmed, if there is just one."""
    main = [clause for clause in clauses(terms) if not any("negator" in t.roles for t in clause)]
    if any("negator" in term.roles for option in question.options.values() for term in option):
        main = clauses(terms)
    said = [term for clause in main for term in clause if not term.aside]
    than = next((i for i, term in enumerate(said) if "compare" in term.roles), None)
    # Asked which is larger, "X is smaller than Y" picks Y, and "X is smaller" picks nothing.
    plain_words = [term for term in said if term.key not in _option_keys(question)]
    asked = [term for term in question.terms if term.key not in _option_keys(question)]
    if are_opposed(places(plain_words, language), places(asked, language)):
        said = said[than:] if than is not None else []
    elif than is not None:
        said = said[:than]
    keys = {term.key for term in said} | {term.other_key for term in said}
    values = [term for term in said if term.value][:20]
    named = [
        name
        for name, option in question.options.items()
        if (wanted := [term for term in option if term.is_content])
        and all(
            {want.key, want.other_key or want.key} & keys
            or any(term_agreement(want, value) == 1 for value in values)
            for want in wanted
        )
    ]
    words = {name: {term.key for term in question.options[name]} for name in named}
    whole = [name for name in named if not any(words[name] < other for other in words.values())]
    return whole[0] if len(whole) == 1 else None


def _option_keys(question: Question) -> set[str]:
    return {term.key for option in question.options.values() for term in option}
