"""Conflicts that words alone can show, between a claim and the passages nearest to it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from uncertainty_guard.claims.index import PassageIndex
from uncertainty_guard.claims.statements import Statement, Word
from uncertainty_guard.similarity.answers.compare.conflicts import denial
from uncertainty_guard.similarity.answers.compare.roles import ANY_VERB, swapped_links
from uncertainty_guard.similarity.answers.read.matching import term_agreement
from uncertainty_guard.text.words.opposites import are_opposed, places
from uncertainty_guard.text.words.terms import Term
from uncertainty_guard.text.words.values import Quantity, is_date

_ELSEWHERE_IN_SENTENCE = 0.4
"""The nearness to a fact of a word in another part of its sentence. In its own part it is 1."""
_PASSAGES_TRIED = 8
_MOST_FACTS = 24


@dataclass(frozen=True)
class Rival:
    strength: float = 0.0
    """From 0 to 1: how much better another fact fits the claim's place than its own does."""
    passage: Statement | None = None


def rival_fact(
    claim: Statement, topic: Sequence[Word], source: PassageIndex, of_values: bool
) -> Rival:
    """The value (or else the name) that the source gives where the claim gives another.

    A fact's place is known by the words around it. So a number or a name that the source does hold
    is still in conflict if it stands there beside other words.
    """
    facts = [word for word in claim.words if (word.is_value if of_values else word.is_name)]
    if not facts:
        return Rival()
    around = [*claim.words, *claim.label_words, *topic]
    passages = [source.passages[n] for n in source.ranked(around)[:_PASSAGES_TRIED]]
    rivals = (_rival_of(fact, claim, topic, source, passages) for fact in facts[:_MOST_FACTS])
    return max(rivals, key=lambda rival: rival.strength)


def _rival_of(
    fact: Word,
    claim: Statement,
    topic: Sequence[Word],
    source: PassageIndex,
    passages: list[Statement],
) -> Rival:
    near = _nearness(fact, claim)
    near |= {key: 1.0 for word in topic for key in word.keys}
    itself = _whole_name(fact, claim)
    # Two values of one sentence say little about each other's place.
    around = [
        word
        for word in (*claim.words, *claim.label_words, *filter(source.holds, topic))
        if word.term not in itself and not (word.is_value and fact.is_value)
    ]
    uses = Counter(word.keys for word in claim.words)
    anchors = {
        # A word that the claim repeats, or has in another part, tells less where the fact belongs.
        word: source.rarity(word)
        * max(near[key] for key in word.keys) ** 2
        / max(1, uses[word.keys])
        for word in {word.keys: word for word in around}.values()
    }
    if not anchors:
        return Rival()
    own, best = 0.0, Rival()
    for passage in passages:
        for other in passage.words:
            is_same = term_agreement(fact.term, other.term) > 0
            if not (is_same or _could_replace(fact.term, other.term)):
                continue
            beside = _nearness(other, passage)
            held = (w * max(beside.get(k, 0.0) for k in word.keys) for word, w in anchors.items())
            fit = sum(held) / sum(anchors.values())
            if is_same and other.term.negated <= fact.term.negated:
                own = max(own, fit)
            elif fit > best.strength and not _is_beside(other, near):
                best = Rival(fit, passage)
    return Rival(max(0.0, best.strength - own), best.passage)


def _is_beside(other: Word, near: dict[str, float]) -> bool:
    """Whether the claim gives the other fact too, in the same part, as in "5 to 10 days"."""
    return near.get(other.term.key) == 1


def _nearness(fact: Word, statement: Statement) -> dict[str, float]:
    """Maps the key of each other word of a statement to how closely it belongs to `fact`."""
    parts: list[list[Word]] = [[]]
    words = {word.term: word for word in statement.words}
    for term in statement.terms:
        if term in words:
            parts[-1].append(words[term])
        elif parts[-1] and (term.text in ",;，；、" or term.roles & {"and", "turn"}):
            parts.append([])
    place = next(number for number, part in enumerate(parts) if fact in part)
    own = list(parts[place])
    if place and all(word.is_name for word in own):
        # In "the manager, Ines Okoro", the name stands for what comes before it.
        own += parts[place - 1]
    elif not any(word.is_name for word in own):
        # In "Studio costs $24 and includes 10 seats", the subject holds for both parts.
        named = ([word for word in part if word.is_name] for part in reversed(parts[:place]))
        own += next(filter(None, named), [])
    far = {key: _ELSEWHERE_IN_SENTENCE for w in statement.words if w is not fact for key in w.keys}
    return far | {
        key: 1.0 for w in (*own, *statement.label_words) if w is not fact for key in w.keys
    }


def _whole_name(fact: Word, statement: Statement) -> list[Term]:
    for is_name, run in groupby(statement.terms, lambda term: term.kind == "name"):
        if is_name and fact.term in (terms := list(run)):
            return terms
    return [fact.term]


def _could_replace(ours: Term, theirs: Term) -> bool:
    if ours.kind != theirs.kind or is_date(ours.value) != is_date(theirs.value):
        return False
    if isinstance(ours.value, Quantity) and isinstance(theirs.value, Quantity):
        units = ours.value.unit, theirs.value.unit
        return len({unit and unit.dimension for unit in units}) == 1
    return True


def flipped_words(claim: Statement, source: PassageIndex) -> list[Word]:
    """Words that the claim denies and the source only ever affirms, or the other way round."""

    def is_flipped(word: Word) -> bool:
        uses = [
            other.term.negated
            for passage in source.holding(word)[:_PASSAGES_TRIED]
            for other in passage.words
            if not word.keys.isdisjoint(other.keys)
        ]
        return bool(uses) and word.term.negated not in uses

    return [word for word in claim.words if is_flipped(word)]


def reverses(claim: Statement, passage: Statement) -> bool:
    """Whether one denies what the other affirms, names its opposite or swaps its roles."""
    ours, theirs = claim.terms, passage.terms
    denied = max(denial(ours, theirs), denial(theirs, ours)) == 1
    swapped = bool(swapped_links(ours, theirs) - {ANY_VERB})
    opposed = claim.language == passage.language and are_opposed(
        places(ours, claim.language.language), places(theirs, claim.language.language)
    )
    # Two reversals may cancel: "X is larger than Y" and "Y is smaller than X".
    return denied or swapped != opposed
