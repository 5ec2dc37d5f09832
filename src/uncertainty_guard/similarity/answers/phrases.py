"""Groups terms into phrases, and weighs how likely each is to be the answer."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from uncertainty_guard.similarity.answers.question import ECHO, Question
from uncertainty_guard.similarity.answers.terms import Kind, Term
from uncertainty_guard.similarity.answers.values import Date, Quantity, is_year

_PLAIN_WORDS = 0.4
"""The weight of common words, where a name or a value weighs 1."""
_WRONG_KIND = 0.3
"""A date where a person was asked for, and the like."""
_ASIDE = 0.3
_NEXT_OF_ITS_KIND = 0.6
_NEXT_SENTENCE = 0.35
_DENIED = 0.3
_PARTLY_ECHO = 0.6
_NOT_STATED = 0.7
"""For a phrase that is not one side of "X is Y"."""


@dataclass(slots=True, eq=False)
class Phrase:
    kind: Kind
    terms: list[Term]
    before: list[Term]
    """What stands between the last phrase and this one."""
    weight: float = 0.0
    series: int = 0
    """The same for the members of one list."""
    sentence: int = 0

    @property
    def negated(self) -> bool:
        return self.terms[-1].negated

    @property
    def novelty(self) -> float:
        return max(term.novelty for term in self.terms)


def weighed_phrases(sentences: list[list[Term]], question: Question) -> list[Phrase]:
    """The likeliest answer weighs 1."""
    found: list[Phrase] = []
    seen: Counter[str] = Counter()
    fade = 1.0
    for number, terms in enumerate(sentences):
        phrases = list(_split(terms))
        listed = _listed(phrases)
        for index, phrase in enumerate(phrases):
            phrase.sentence = number
            following = phrases[index + 1] if index + 1 < len(phrases) else None
            if listed[index] or (index == 0 and found and _is_item(phrase, found)):
                first = found[-1] if listed[index] else _last_item(found)
                phrase.series = first.series
                phrase.weight = first.weight * phrase.novelty / first.novelty
            else:
                phrase.series = len(found)
                weight = _weight(phrase, following, question)
                phrase.weight = fade * weight * _NEXT_OF_ITS_KIND ** min(6, seen[_sort(phrase)])
                seen[_sort(phrase)] += phrase.kind != "word" and weight > _ASIDE
            found.append(phrase)
        introduces = bool(terms) and terms[-1].text in (":", "?")
        if not introduces and any(phrase.novelty > ECHO for phrase in phrases):
            fade = max(0.02, fade * _NEXT_SENTENCE)
        elif introduces:
            for phrase in phrases:
                phrase.weight *= _ASIDE
    top = max((phrase.weight for phrase in found), default=1.0)
    for phrase in found:
        phrase.weight /= top
    return found


def _sort(phrase: Phrase) -> str:
    return "date" if is_date(phrase.terms[0]) else phrase.kind


def is_date(term: Term) -> bool:
    value = term.value
    return isinstance(value, Date) or (isinstance(value, Quantity) and is_year(value))


def _weight(phrase: Phrase, following: Phrase | None, question: Question) -> float:
    weight = phrase.novelty * (_PLAIN_WORDS if phrase.kind == "word" else 1.0)
    wanted = {"name": "name", "place": "name", "number": "value", "date": "date"}.get(question.kind)
    sort = _sort(phrase)
    if wanted and sort != wanted:
        weight *= _NOT_STATED if {sort, wanted} == {"value", "date"} else _WRONG_KIND
    elif not wanted and sort == "date":
        weight *= _PLAIN_WORDS
    if phrase.terms[0].aside and not (sort == wanted == "date"):
        weight *= _ASIDE
    if phrase.negated:
        weight *= _DENIED
    if phrase.novelty > ECHO and any(term.novelty == ECHO for term in phrase.terms):
        weight *= _PARTLY_ECHO
    opens = not any(term.kind == "small" and "article" not in term.roles for term in phrase.before)
    stated = _equates(phrase.before) or (
        opens and (following is None or _equates(following.before))
    )
    return weight if stated else weight * _NOT_STATED


def _equates(between: list[Term]) -> bool:
    return any(term.roles & {"copula", "passive"} or term.text in ":=" for term in between)


def _split(terms: list[Term]) -> Iterator[Phrase]:
    phrase: Phrase | None = None
    gap: list[Term] = []
    for term in terms:
        if not term.is_content:
            gap.append(term)
            continue
        if phrase and _continues(phrase, gap, term):
            phrase.terms.append(term)
        else:
            if phrase:
                yield phrase
            phrase = Phrase(term.kind, [term], gap)
        gap = []
    if phrase:
        yield phrase


def _continues(phrase: Phrase, gap: list[Term], term: Term) -> bool:
    last = phrase.terms[-1]
    if term.kind != phrase.kind or term.kind in ("value", "literal"):
        return False
    if term.kind == "word":
        return all(t.text == "-" for t in gap) and (term.novelty == ECHO) == (last.novelty == ECHO)
    return not gap or (len(gap) == 1 and gap[0].text in "-.")


def _listed(phrases: list[Phrase]) -> list[bool]:
    """Whether each phrase carries on a list. Commas alone make one only from three members up."""
    listed = [False] * len(phrases)
    commas: list[int] = []
    for index in range(1, len(phrases)):
        phrase, last = phrases[index], phrases[index - 1]
        between = [term for term in phrase.before if "article" not in term.roles]
        joins = [term for term in between if term.roles & {"and", "or"} or term.text == "、"]
        alike = phrase.kind == last.kind or "value" not in (phrase.kind, last.kind)
        if not (alike and between) or any(t.text != "," and t not in joins for t in between):
            commas = []
        elif joins:
            for member in (*commas, index):
                listed[member] = True
            commas = []
        else:
            commas.append(index)
    if len(commas) > 1 and len(commas) == len(phrases) - 1:
        listed[1:] = [True] * len(commas)
    return [is_member and phrases[i - 1].novelty > ECHO for i, is_member in enumerate(listed)]


def _is_bullet(phrase: Phrase) -> bool:
    return bool(phrase.before) and phrase.before[0].text == "•"


def _last_item(found: list[Phrase]) -> Phrase:
    return next((phrase for phrase in found[:-60:-1] if _is_bullet(phrase)), found[-1])


def _is_item(phrase: Phrase, found: list[Phrase]) -> bool:
    return _is_bullet(phrase) and _is_bullet(last := _last_item(found)) and last.novelty > ECHO
