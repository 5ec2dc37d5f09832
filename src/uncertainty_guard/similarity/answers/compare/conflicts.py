"""The ways in which replies conflict although they share nearly all their words."""

from __future__ import annotations

from collections.abc import Iterator

from uncertainty_guard.similarity.answers.compare.overlap import Overlap
from uncertainty_guard.similarity.answers.read.clauses import clauses
from uncertainty_guard.similarity.answers.read.matching import spellings, term_agreement
from uncertainty_guard.similarity.answers.read.phrases import Phrase
from uncertainty_guard.similarity.answers.read.question import ECHO
from uncertainty_guard.similarity.answers.read.reply import Reply
from uncertainty_guard.text.words.opposites import are_opposed, places
from uncertainty_guard.text.words.terms import Term

_PARALLEL = 0.45
"""Two sentences that share this much of their words are taken to be about the same thing."""
_MOST_FILLERS = 8
_MOST_HOLDERS = 8
"""Only this many sentences are tried for one word, so that comparing takes linear time."""

Slot = tuple[str, str]
Rivals = tuple[Phrase, Phrase]


def parallel_sentences(first: Reply, second: Reply) -> list[tuple[int, int]]:
    """The numbers of the sentences, one from each reply, that have nearly the same words.

    If either reply is a single sentence, the two sentences that answer are paired too.
    """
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


def lone_rivals(shared: Overlap, parallel: list[tuple[int, int]]) -> Iterator[Rivals]:
    """The pairs of numbers, or of dates, that are the only ones to differ in parallel sentences."""
    ours, theirs = _by_place(shared.ours), _by_place(shared.theirs)
    for number, other in parallel:
        for sort in ("value", "date"):
            left, right = ours.get((number, sort), []), theirs.get((other, sort), [])
            if len(left) == len(right) == 1:
                yield left[0], right[0]


def _by_place(phrases: list[Phrase]) -> dict[tuple[int, str], list[Phrase]]:
    found: dict[tuple[int, str], list[Phrase]] = {}
    for phrase in filter(_is_fact, phrases):
        found.setdefault((phrase.sentence, phrase.sort), []).append(phrase)
    return found


def _is_fact(phrase: Phrase) -> bool:
    return phrase.kind != "word" and phrase.novelty > ECHO and not phrase.terms[0].is_determiner


def replaced_facts(first: Reply, second: Reply) -> Iterator[Rivals]:
    """Names or values that differ, and stand between the same neighbours in both replies."""
    slots = _slots(second)
    for slot, fillers in _slots(first).items():
        others = slots.get(slot, [])
        left = [one for one in fillers if not any(_ends_alike(one, other) for other in others)]
        right = [other for other in others if not any(_ends_alike(one, other) for one in fillers)]
        for ours, theirs in zip(left, right, strict=False):
            if ours.kind != theirs.kind or ours.negated != theirs.negated:
                continue
            elsewhere = sum(
                reply.index.find(phrase).agreement > 0.8
                for reply, phrase in ((second, ours), (first, theirs))
            )
            # Two values may have traded owners. Names that stand elsewhere were only reordered.
            if elsewhere == 0 or (
                elsewhere == 2 and ours.kind == "value" and not _is_listed(first, ours)
            ):
                yield ours, theirs


def _is_listed(reply: Reply, phrase: Phrase) -> bool:
    return any(
        other.series == phrase.series and other is not phrase
        for other in reply.phrases[phrase.series : phrase.series + 2]
    )


def _ends_alike(first: Phrase, second: Phrase) -> bool:
    return term_agreement(first.terms[-1], second.terms[-1]) > 0


def _slots(reply: Reply) -> dict[Slot, list[Phrase]]:
    slots: dict[Slot, list[Phrase]] = {}
    for index, phrase in enumerate(reply.phrases):
        if not _is_fact(phrase):
            continue
        slot = _neighbour(reply.phrases, index, -1), _neighbour(reply.phrases, index, 1)
        if any(slot):
            slots[slot] = [*slots.get(slot, ()), phrase][-_MOST_FILLERS:]
    return slots


def _neighbour(phrases: list[Phrase], index: int, step: int) -> str:
    if not 0 <= index + step < len(phrases):
        return ""
    other = phrases[index + step]
    between = phrases[max(index, index + step)].before
    if other.sentence != phrases[index].sentence or any("and" in t.roles for t in between):
        return ""
    return other.terms[-1 if step < 0 else 0].key
