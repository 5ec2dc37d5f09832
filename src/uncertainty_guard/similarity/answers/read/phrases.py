"""Groups the terms of a sentence into phrases: a name, a value, or a run of common words."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from uncertainty_guard.similarity.answers.read.question import ECHO
from uncertainty_guard.text.words.terms import Kind, Term
from uncertainty_guard.text.words.values import is_date

_INSIDE_NAMES = frozenset("- . of de da di du del van von der bin al".split())  # noqa: SIM905


@dataclass(slots=True, eq=False)
class Phrase:
    kind: Kind
    terms: list[Term]
    before: list[Term]
    """What stands between the last phrase and this one."""
    sentence: int
    core: int = 0
    """How many terms come before an "of", as in "Gulf of Mexico". 0 if there is none."""
    weight: float = 0.0
    """How likely the phrase is to be the answer. The likeliest phrase of a reply weighs 1."""
    series: int = 0
    """A number that the members of one list share."""

    @property
    def negated(self) -> bool:
        return self.terms[-1].negated

    @property
    def novelty(self) -> float:
        return max(term.novelty for term in self.terms)

    @property
    def sort(self) -> str:
        """The phrase's kind, or "date". Phrases of one sort are rival answers."""
        return "date" if is_date(self.terms[0].value) else self.kind


def split_phrases(terms: list[Term], sentence: int) -> Iterator[Phrase]:
    phrase: Phrase | None = None
    gap: list[Term] = []
    for term in terms:
        if not term.is_content or (phrase and phrase.kind == "name" and term.text in _INSIDE_NAMES):
            gap.append(term)
            continue
        if phrase and _continues(phrase, gap, term):
            if gap and gap[0].text == "of" and not (phrase.core or term.quoted):
                phrase.core = len(phrase.terms)
            phrase.terms.append(term)
        else:
            if phrase:
                yield phrase
            phrase = Phrase(term.kind, [term], gap, sentence)
        gap = []
    if phrase:
        yield phrase


def _continues(phrase: Phrase, gap: list[Term], term: Term) -> bool:
    last = phrase.terms[-1]
    if term.kind != phrase.kind or term.kind in ("value", "literal"):
        return False
    if term.quoted and term.quoted == last.quoted and term.kind == "name":
        return True
    if term.kind == "word":
        return all(t.text == "-" for t in gap) and (term.novelty == ECHO) == (last.novelty == ECHO)
    return len(gap) < 3 and all(between.text in _INSIDE_NAMES for between in gap)


def carry_on_lists(phrases: list[Phrase]) -> list[bool]:
    """Whether each phrase carries on a list. Commas alone make one only from three members up."""
    listed = [False] * len(phrases)
    commas: list[int] = []
    for index in range(1, len(phrases)):
        phrase, last = phrases[index], phrases[index - 1]
        between = [term for term in phrase.before if "article" not in term.roles]
        joins = [term for term in between if term.roles & {"and", "or"} or term.text in "、/→"]
        alike = phrase.kind == last.kind or "value" not in (phrase.kind, last.kind)
        # "The femur, or thigh bone" gives a second name for one thing.
        renames = not commas and len(between) == 2 and "or" in between[1].roles
        if (
            renames
            or not (alike and between)
            or any(t.text != "," and t not in joins for t in between[:4])
        ):
            commas = []
        elif joins:
            for member in (*commas, index):
                listed[member] = True
            commas = []
        else:
            commas.append(index)
    if len(commas) > 1 and len(commas) >= sum(phrase.novelty > ECHO for phrase in phrases) - 1:
        for member in commas:
            listed[member] = True
    return [is_member and phrases[i - 1].novelty > ECHO for i, is_member in enumerate(listed)]
