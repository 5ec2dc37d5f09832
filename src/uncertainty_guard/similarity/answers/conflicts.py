"""Three ways in which replies conflict although they share nearly all their words."""

from __future__ import annotations

from collections.abc import Iterator

from uncertainty_guard.similarity.answers.clauses import clauses
from uncertainty_guard.similarity.answers.matching import spellings, term_agreement
from uncertainty_guard.similarity.answers.phrases import Phrase
from uncertainty_guard.similarity.answers.question import ECHO
from uncertainty_guard.similarity.answers.reply import Reply
from uncertainty_guard.similarity.answers.terms import Term

_REACH = 3
"""How many terms on each side of a verb may be its subject and its object."""
_MOST_FILLERS = 8

Relation = tuple[str, str, str]
Slot = tuple[str, str]


def denies(reply: Reply, other: Reply) -> bool:
    """Whether `reply` denies something that `other` only affirms."""
    denied = [
        scope
        for sentence in reply.sentences
        for clause in clauses(sentence)
        if (scope := [t for t in clause if t.negated and t.is_content and not t.aside])
    ]
    if not denied:
        return False
    theirs, ours = _polarities(other), _polarities(reply)
    for scope in denied:
        if any(True in theirs.get(term.key, ()) for term in scope):
            continue
        # "Not in May but in June" affirms the words that the two halves share.
        scope = [term for term in scope if False not in ours[term.key]]
        affirmed = [any(False in theirs.get(key, ()) for key in spellings(t)) for t in scope]
        if scope and sum(affirmed) > len(scope) / 2:
            return True
    return False


def _polarities(reply: Reply) -> dict[str, set[bool]]:
    found: dict[str, set[bool]] = {}
    for term in reply.terms:
        for key in spellings(term) if term.is_content else ():
            polarities = found.setdefault(key, set())
            if term.negated or not term.aside:
                polarities.add(term.negated)
    return found


def swaps_roles(first: Reply, second: Reply) -> bool:
    """Whether two things stand on opposite sides of the same verb or preposition."""
    shared = first.index.by_key.keys() & second.index.by_key.keys()
    if len(shared) < 2:
        return False
    ours, theirs = set(_relations(first, shared)), set(_relations(second, shared))
    only_theirs = theirs - ours
    return any((right, link, left) in only_theirs for left, link, right in ours - theirs)


def _relations(reply: Reply, shared: set[str]) -> Iterator[Relation]:
    for sentence in reply.sentences:
        for clause in clauses(sentence):
            for index, link in enumerate(clause):
                is_verb = link.kind == "word" and link.key in shared and "mutual" not in link.roles
                if not (is_verb or link.roles & {"direction", "passive"} or link.text in "<>"):
                    continue
                after = clause[index + 1 : index + 9]
                lefts = _side(clause[max(0, index - 8) : index][::-1], {"and", "or"}, shared)
                rights = _side(after, {"and", "or", "copula"}, shared)
                passive = is_verb and any("passive" in term.roles for term in after[:5])
                for left in lefts:
                    for right in rights:
                        if left.key != right.key and (left.value is None) == (right.value is None):
                            ends = (right, left) if passive else (left, right)
                            yield ends[0].key, link.key, ends[1].key


def _side(terms: list[Term], stops: set[str], shared: set[str]) -> list[Term]:
    found = []
    for term in terms:
        if term.roles & stops:
            break
        if term.is_content:
            found.append(term)
    return [term for term in found[:_REACH] if term.key in shared]


def replacements(first: Reply, second: Reply) -> Iterator[tuple[Phrase, Phrase]]:
    """Phrases that differ, and stand between the same neighbours in both replies."""
    ours, theirs = _slots(first), _slots(second)
    for slot, fillers in ours.items():
        others = theirs.get(slot, [])
        if not others:
            continue
        left = [f for f in fillers if not any(_fills_as(f, other) for other in others)]
        right = [other for other in others if not any(_fills_as(f, other) for f in fillers)]
        for (term, phrase), (other, other_phrase) in zip(left, right, strict=False):
            if (term.value is None) != (other.value is None):
                continue
            # A value may have moved to another owner. A name or a word has only been reordered.
            if term.value or not (second.index.holds(term) or first.index.holds(other)):
                yield phrase, other_phrase


def _fills_as(first: tuple[Term, Phrase], second: tuple[Term, Phrase]) -> bool:
    return term_agreement(first[0], second[0]) > 0


def _slots(reply: Reply) -> dict[Slot, list[tuple[Term, Phrase]]]:
    slots: dict[Slot, list[tuple[Term, Phrase]]] = {}
    phrases = reply.phrases
    for index, phrase in enumerate(phrases):
        left = _neighbour(phrases, index, -1)
        right = _neighbour(phrases, index, 1)
        units = phrase.terms if phrase.kind == "word" else phrase.terms[-1:]
        keys = [left, *(term.key for term in units), right]
        for before, term, after in zip(keys, units, keys[2:], strict=False):
            if (before or after) and term.novelty > ECHO:
                fillers = slots.setdefault((before, after), [])
                if len(fillers) < _MOST_FILLERS:
                    fillers.append((term, phrase))
    return slots


def _neighbour(phrases: list[Phrase], index: int, step: int) -> str:
    if not 0 <= index + step < len(phrases):
        return ""
    other = phrases[index + step]
    between = phrases[max(index, index + step)].before
    if other.sentence != phrases[index].sentence or any("and" in t.roles for t in between):
        return ""
    return other.terms[-1 if step < 0 else 0].key
