"""Weighs how likely each phrase of a reply is to be its answer."""

from __future__ import annotations

from collections import Counter
from functools import cache
from itertools import accumulate

from uncertainty_guard.similarity.answers.read.clauses import restates
from uncertainty_guard.similarity.answers.read.phrases import Phrase, carry_on_lists, split_phrases
from uncertainty_guard.similarity.answers.read.question import ECHO, Question
from uncertainty_guard.text.words.terms import Term, wording

# How well a phrase fits as the answer: by what the question asks for, then by the phrase's sort.
_FIT = {
    "name": {"name": 1.0, "word": 0.2, "value": 0.2, "date": 0.2, "literal": 0.3},
    "place": {"name": 1.0, "word": 0.35, "value": 0.3, "date": 0.2, "literal": 0.3},
    "number": {"name": 0.25, "word": 0.2, "value": 1.0, "date": 0.6, "literal": 1.0},
    "date": {"name": 0.3, "word": 0.2, "value": 0.6, "date": 1.0, "literal": 0.3},
    "thing": {"name": 1.0, "word": 0.6, "value": 0.8, "date": 0.5, "literal": 1.0},
    "open": {"name": 1.0, "word": 1.0, "value": 1.0, "date": 1.0, "literal": 1.0},
}
_AT = frozenset({"at", "in", "on"})
_IN_PASSING = 0.3
"""The factor on the weight of a phrase in an aside, a denial or an introduction."""
_LESSER = 0.65
"""The factor on a phrase's weight for each sign that it only describes the answer."""
_NEXT_OF_ITS_SORT = 0.65
_NEXT_SENTENCE = 0.35
_RESTATES_MORE = 0.4
"""A later sentence is taken as the answer if it repeats this much more of the question."""


def weighed_phrases(sentences: list[list[Term]], question: Question) -> list[Phrase]:
    split = [list(split_phrases(terms, number)) for number, terms in enumerate(sentences)]
    found: list[Phrase] = []
    last_item: Phrase | None = None
    for terms, phrases, prominence in zip(
        sentences, split, _prominence(sentences, split, question), strict=True
    ):
        listed = carry_on_lists(phrases)
        _weigh(phrases, listed, question, prominence)
        is_item = bool(terms) and terms[0].text == "•"
        for index, phrase in enumerate(phrases):
            previous = found[-1] if listed[index] else last_item if is_item and not index else None
            if phrase.kind == "name" and _is_place(phrase, question):
                # A person may go without a first name, but Guinea is not Equatorial Guinea.
                first = phrase.terms[0]
                first.roles = first.roles if "title" in first.roles else first.roles | {"distinct"}
            phrase.series = previous.series if previous else len(found)
            if previous:
                phrase.weight = previous.weight * phrase.novelty / previous.novelty
            if is_item and not index and phrase.novelty > ECHO:
                last_item = phrase
            found.append(phrase)
    top = max((phrase.weight for phrase in found), default=1.0)
    for phrase in found:
        phrase.weight /= top
    return found


def _is_place(phrase: Phrase, question: Question) -> bool:
    if len(phrase.terms) == 1:
        return False
    return question.kind == "place" or wording(phrase.terms) in _countries()


@cache
def _countries() -> frozenset[str]:
    from babel import Locale

    return frozenset(Locale("en").territories.values())


def _weigh(phrases: list[Phrase], listed: list[bool], question: Question, scale: float) -> None:
    # In "it began in 1887 and was finished in 1889", one half repeats the question.
    halves = list(accumulate(_opens_statement(phrase) for phrase in phrases))
    answering = {half for half, p in zip(halves, phrases, strict=True) if p.novelty == ECHO}
    for index, phrase in enumerate(phrases):
        previous = phrases[index - 1] if index else None
        phrase.weight = _weight(phrase, previous, phrases[index + 1 : index + 2], question)
        # The number in "Apollo 11" counts as much as the name.
        if previous and previous.kind == "name" and phrase.sort == "value" and not phrase.before:
            phrase.weight = max(phrase.weight, previous.weight * phrase.novelty)
        if answering and halves[index] not in answering:
            phrase.weight *= _LESSER
    seen: Counter[str] = Counter()
    leaders = [phrase for phrase, follows in zip(phrases, listed, strict=True) if not follows]
    for phrase in sorted(leaders, key=lambda phrase: -phrase.weight):
        phrase.weight *= scale * _NEXT_OF_ITS_SORT ** min(6, seen[phrase.sort])
        seen[phrase.sort] += phrase.kind != "word"


def _opens_statement(phrase: Phrase) -> bool:
    between = phrase.before
    joins = any(term.roles & {"and", "turn"} for term in between)
    has_verb = any(term.roles & {"copula", "auxiliary"} for term in between)
    return any(term.text == ";" for term in between) or (
        joins and (has_verb or phrase.novelty == ECHO)
    )


def _prominence(
    sentences: list[list[Term]], split: list[list[Phrase]], question: Question
) -> list[float]:
    """A weight for each sentence, which is highest for the one that answers.

    That is the first to say something new, unless a later one repeats much more of the question.
    """
    if question.kind == "open":
        return [1.0] * len(sentences)
    says = [
        any(phrase.novelty > ECHO for phrase in phrases) and terms[-1].text not in (":", "?")
        for terms, phrases in zip(sentences, split, strict=True)
    ]
    lead = says.index(True) if any(says) else 0
    if any(says) and len(split[lead]) > 1:
        repeats = [restates(terms, question) for terms in sentences]
        needed = max(repeats[: lead + 1]) + _RESTATES_MORE
        lead = next((i for i, share in enumerate(repeats) if says[i] and share >= needed), lead)
    return [
        _IN_PASSING if number < lead else max(0.02, _NEXT_SENTENCE ** min(9, number - lead))
        for number in range(len(sentences))
    ]


def _weight(
    phrase: Phrase, previous: Phrase | None, following: list[Phrase], question: Question
) -> float:
    first = phrase.terms[0]
    weight = phrase.novelty * _FIT[question.kind][phrase.sort]
    # A place need not have a name: "at the bakery".
    if (question.kind, phrase.kind) == ("place", "word") and any(
        t.key in _AT for t in phrase.before
    ):
        weight *= 2
    if first.aside:
        weight *= _LESSER if phrase.sort == question.kind == "date" else _IN_PASSING
    if phrase.negated or (
        first.is_determiner and (first.other_key, question.kind) != ("one", "number")
    ):
        weight *= _IN_PASSING
    repeated = sum(term.novelty == ECHO for term in phrase.terms) if phrase.novelty > ECHO else 0
    if repeated > len(phrase.terms) / 2:
        return weight * _IN_PASSING
    if first.quoted:
        return weight
    # "American" in "the American band", where the word after it is new too.
    qualifies = (
        phrase.kind == "name"
        and len(phrase.terms) == 1
        and bool(phrase.before)
        and any(p.kind == "word" and not p.before and p.novelty > ECHO for p in following)
    )
    adds_on = previous is not None and previous.novelty > ECHO and not previous.terms[0].aside
    oblique = question.kind in ("thing", "name") and any(
        "fronting" in term.roles and term.key != "as" and (adds_on or term.key != "of")
        for term in phrase.before[-2:]
    )
    stated = _equates(phrase) or (not adds_on and _is_subject(phrase, following))
    signs = bool(repeated) + 2 * qualifies + oblique + (not stated)
    return weight * _LESSER**signs


def _equates(phrase: Phrase) -> bool:
    return any(t.roles & {"copula", "passive"} or t.text in ":=" for t in phrase.before)


def _is_subject(phrase: Phrase, following: list[Phrase]) -> bool:
    opens = all(term.kind != "small" or "article" in term.roles for term in phrase.before)
    return opens and (phrase.kind == "name" or all(map(_equates, following)))
