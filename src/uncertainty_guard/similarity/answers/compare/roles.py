"""Finds swapped roles: two things on opposite sides of the same verb or preposition."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from uncertainty_guard.similarity.answers.read.clauses import clauses
from uncertainty_guard.text.words.terms import Term

ANY_VERB = "*"
_REACH = 3
"""How many terms on each side of a link may be its subject and its object."""
_WINDOW = 8

Relation = tuple[str, str, str]


def swapped_links(first: list[Term], second: list[Term]) -> set[str]:
    """The verbs and prepositions whose two sides are swapped between two sentences.

    ANY_VERB stands for a swap around verbs that may differ.
    """
    # A word that stands twice in a sentence has no one side.
    counts = [Counter(map(_key, terms)) for terms in (first, second)]
    shared = {key for key, count in counts[0].items() if count == counts[1][key] == 1}
    ours, theirs = set(_relations(first, shared)), set(_relations(second, shared))
    only_theirs = theirs - ours
    return {link for left, link, right in ours - theirs if (right, link, left) in only_theirs}


def _key(term: Term) -> str:
    """A term's key, stemmed roughly, since one reply may read as a name what the other stems."""
    return term.key if term.value or not term.text.isascii() else term.text.lower().rstrip("s")


def _relations(sentence: list[Term], shared: set[str]) -> Iterator[Relation]:
    for clause in clauses(sentence):
        doer = max((i for i, term in enumerate(clause) if "passive" in term.roles), default=0)
        for index, link in enumerate(clause):
            is_verb = link.kind == "word" and "mutual" not in link.roles
            if not (is_verb or link.roles & {"direction", "passive"} or link.text in "<>"):
                continue
            before = clause[max(0, index - _WINDOW) : index][::-1]
            after = clause[index + 1 : index + 1 + _WINDOW]
            if not (lefts := _side(before, {"and", "or"}, shared)):
                continue
            rights = _side(after, {"and", "or", "copula"}, shared)
            passive = is_verb and _is_passive(link, before, after, index < doer)
            for left in lefts:
                for right in rights:
                    if left.key == right.key or (left.value is None) != (right.value is None):
                        continue
                    subject, target = (right, left) if passive else (left, right)
                    yield _key(subject), link.key, _key(target)
                    if is_verb and left.text[0].isupper() and right.text[0].isupper():
                        yield _key(subject), ANY_VERB, _key(target)


def _is_passive(verb: Term, before: list[Term], after: list[Term], has_doer: bool) -> bool:
    """Whether a verb is passive, as in "was written" or "written by him", but not "rose by 5%"."""
    if len(after) > 1 and "passive" in after[0].roles:
        return after[1].value is None
    nearest = next((term for term in before if "copula" in term.roles or term.is_content), verb)
    return not nearest.is_content and (has_doer or verb.text.endswith(("ed", "en")))


def _side(terms: list[Term], stops: set[str], shared: set[str]) -> list[Term]:
    found = []
    for term in terms:
        if term.roles & stops:
            break
        if term.is_content:
            found.append(term)
    values = [term for term in found if term.value]
    others = [term for term in found if not term.value]
    return [term for term in values[:1] + others[:_REACH] if _key(term) in shared]
