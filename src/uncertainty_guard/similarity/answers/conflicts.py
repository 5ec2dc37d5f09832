"""The ways in which replies conflict although they share nearly all their words."""

from __future__ import annotations

from collections.abc import Iterator

from uncertainty_guard.similarity.answers.clauses import clauses
from uncertainty_guard.similarity.answers.matching import spellings, term_agreement
from uncertainty_guard.similarity.answers.opposites import are_opposed, places
from uncertainty_guard.similarity.answers.phrases import Phrase
from uncertainty_guard.similarity.answers.question import ECHO
from uncertainty_guard.similarity.answers.reply import Reply
from uncertainty_guard.similarity.answers.terms import Term

_PARALLEL = 0.45
"""The share of their words that two sentences have in common if they say one thing."""
_MOST_FILLERS = 8
_MOST_HOLDERS = 8
"""Only this many sentences are tried for one word, which keeps a pair linear."""

Slot = tuple[str, str]
Filler = tuple[Term, Phrase]


def parallel_sentences(first: Reply, second: Reply) -> list[tuple[int, int]]:
    """Sentences that say nearly the same words, and the two that answer."""
    found = (
        {(first.lead, second.lead)} if len(first.texts) == 1 or len(second.texts) == 1 else set()
    )
    keys = [{term.key for term in terms if term.is_content} for terms in second.sentences]
    holders: dict[str, list[int]] = {}
    for number, sentence_keys in enumerate(keys):
        for key in sentence_keys:
            holders.setdefault(key, []).append(number)
    ours, theirs = set(first.texts), set(second.texts)
    for number, terms in enumerate(first.sentences):
        if first.texts[number] in theirs:
            continue
        wanted = {term.key for term in terms if term.is_content}
        tried = {other for key in wanted for other in holders.get(key, ())[-_MOST_HOLDERS:]}
        shares = {
            other: 2 * len(wanted & keys[other]) / (len(wanted) + len(keys[other]))
            for other in sorted(tried)
            if second.texts[other] not in ours
        }
        if shares and shares[best := max(shares, key=shares.__getitem__)] >= _PARALLEL:
            found.add((number, best))
    return sorted(found)


def denial(ours: list[Term], theirs: list[Term]) -> float:
    """1 if our sentence denies what theirs only affirms, and 0.5 if it may."""
    affirmed, denied = _keys(theirs, negated=False), _keys(theirs, negated=True)
    also_affirmed = _keys(ours, negated=False)
    found = 0.0
    for clause in clauses(ours):
        scope = [term for term in clause if term.negated and term.is_content and not term.aside]
        if any(term.key in denied for term in scope):
            continue
        # "Not in May but in June" affirms the words that its two halves share.
        scope = [term for term in scope if term.key not in also_affirmed]
        shared = [not affirmed.isdisjoint(spellings(term)) for term in scope]
        if any(shared):
            found = max(found, 1.0 if shared[0] and sum(shared) > len(shared) / 2 else 0.5)
    return found


def _keys(terms: list[Term], *, negated: bool) -> set[str]:
    return {
        key
        for term in terms
        if term.is_content and term.negated == negated and (negated or not term.aside)
        for key in spellings(term)
    }


def opposes(first: Reply, second: Reply, numbers: tuple[int, int]) -> bool:
    """Whether two sentences name opposite ends of one scale."""
    ours, theirs = first.sentences[numbers[0]], second.sentences[numbers[1]]
    return first.language is second.language and are_opposed(
        places([term for term in ours if not term.aside], first.language),
        places([term for term in theirs if not term.aside], second.language),
    )


def reorders(first: Reply, second: Reply) -> bool:
    """Whether the things that both name come in another order."""
    ours, theirs = (
        list(
            dict.fromkeys(
                p.terms[-1].other_key or p.terms[-1].key for p in r.phrases if p.weight > 0.3
            )
        )
        for r in (first, second)
    )
    shared = set(ours) & set(theirs)
    return [key for key in ours if key in shared] != [key for key in theirs if key in shared]


def replacements(first: Reply, second: Reply) -> Iterator[tuple[Phrase, Phrase]]:
    """Phrases that differ, and stand between the same neighbours in both replies."""
    theirs = _slots(second)
    for slot, fillers in _slots(first).items():
        others = theirs.get(slot, [])
        left = [one for one in fillers if not any(_fills_as(one, other) for other in others)]
        right = [other for other in others if not any(_fills_as(one, other) for one in fillers)]
        for (term, phrase), (other, other_phrase) in zip(left, right, strict=False):
            if (term.value is None) != (other.value is None) or term.negated != other.negated:
                continue
            if _differ(first, second, (term, phrase), (other, other_phrase)):
                yield phrase, other_phrase


def _differ(first: Reply, second: Reply, ours: Filler, theirs: Filler) -> bool:
    if ours[1].kind == "name":
        return (
            max(second.index.find(ours[1]).agreement, first.index.find(theirs[1]).agreement) < 0.8
        )
    elsewhere = second.index.holds(ours[0]) + first.index.holds(theirs[0])
    # Two values may have traded owners. Words that stand elsewhere were only reordered.
    return elsewhere == 0 or (elsewhere == 2 and ours[1].kind == "value")


def _fills_as(first: Filler, second: Filler) -> bool:
    return term_agreement(first[0], second[0]) > 0


def _slots(reply: Reply) -> dict[Slot, list[Filler]]:
    slots: dict[Slot, list[Filler]] = {}
    phrases = reply.phrases
    for index, phrase in enumerate(phrases):
        units = phrase.terms if phrase.kind == "word" else phrase.terms[-1:]
        keys = [
            _neighbour(phrases, index, -1),
            *(term.key for term in units),
            _neighbour(phrases, index, 1),
        ]
        for before, term, after in zip(keys, units, keys[2:], strict=False):
            if (before or after) and term.novelty > ECHO and not term.is_determiner:
                fillers = slots.setdefault((before, after), [])
                if len(fillers) == _MOST_FILLERS:
                    del fillers[0]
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
