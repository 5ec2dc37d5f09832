"""Finds a phrase of one reply in another, allowing for spelling, initials and notation."""

from __future__ import annotations

from dataclasses import dataclass
from difflib import SequenceMatcher

from uncertainty_guard.similarity.answers.languages import plain
from uncertainty_guard.similarity.answers.phrases import Phrase
from uncertainty_guard.similarity.answers.question import ECHO
from uncertainty_guard.similarity.answers.terms import Term
from uncertainty_guard.similarity.answers.values import value_agreement

_MOST_TRIED = 12
"""Each look-up tries this many of the weightiest candidates, which keeps a pair linear."""
_RESPELLED = 0.85
_SHORTENED = 0.95
"""A name with a part left out, such as a surname alone."""
_SAME_FAMILY = 0.15


@dataclass(frozen=True)
class Match:
    agreement: float = 0.0
    phrase: Phrase | None = None


class Index:
    def __init__(self, phrases: list[Phrase]) -> None:
        ranked = sorted(phrases, key=lambda phrase: -phrase.weight)
        self.by_key: dict[str, list[Phrase]] = {}
        for phrase in ranked:
            for key in {key for term in phrase.terms for key in spellings(term)} | _joined(phrase):
                self.by_key.setdefault(key, []).append(phrase)
        self._values = [phrase for phrase in ranked if phrase.kind == "value"][:_MOST_TRIED]
        self._names = [phrase for phrase in ranked if phrase.kind != "value"][:_MOST_TRIED]

    def holds(self, term: Term) -> bool:
        if any(key in self.by_key for key in spellings(term)):
            return True
        near = self._values if term.value else self._names if term.kind == "name" else []
        return any(term_agreement(term, other) for phrase in near for other in phrase.terms[:6])

    def find(self, phrase: Phrase) -> Match:
        """The best match that is affirmed if `phrase` is, and denied if it is."""
        keys = [key for term in phrase.terms for key in spellings(term)] + sorted(_joined(phrase))
        found = [other for key in keys for other in self.by_key.get(key, ())[:3]]
        if phrase.weight > 0.2:
            found += self._values if phrase.kind == "value" else self._names[:4]
        best, best_worth = Match(), 0.0
        for other in list(dict.fromkeys(found))[: 2 * _MOST_TRIED]:
            agreement = self._agreement(phrase, other) if other.negated == phrase.negated else 0.0
            if (worth := agreement * (0.2 + other.weight)) > best_worth:
                best, best_worth = Match(agreement, other), worth
        return best

    def _agreement(self, ours: Phrase, theirs: Phrase) -> float:
        if ours.kind in ("value", "literal") or theirs.kind in ("value", "literal"):
            if len(ours.terms) > 1:
                return 0.0
            return max(term_agreement(ours.terms[0], term) for term in theirs.terms)
        if _is_contraction(ours, theirs) or _is_contraction(theirs, ours):
            return 1.0
        if ours.kind == theirs.kind == "name" and len(ours.terms) + len(theirs.terms) < 20:
            return _names(ours.terms, theirs.terms)
        # Common words may be spread over the other reply, but one of them anchors the match.
        wanted = [term for term in ours.terms if term.novelty > ECHO] or ours.terms
        anchors = {key for term in theirs.terms[:200] for key in spellings(term)}
        if not any(key in anchors for term in wanted for key in spellings(term)):
            return _RESPELLED * (len(wanted) == 1 and _is_respelled(wanted[0], theirs.terms[-1]))
        if theirs.kind == "name" and len(ours.terms) < 4 and len(theirs.terms) < 10:
            return _names(ours.terms, theirs.terms)
        return sum(map(self.holds, wanted)) / len(wanted)


def spellings(term: Term) -> tuple[str, ...]:
    """A capital says little: the same word may be read as a name here and stemmed there."""
    return (term.key, term.other_key) if term.other_key else (term.key,)


def term_agreement(first: Term, second: Term) -> float:
    if first.value and second.value:
        return value_agreement(first.value, second.value)
    if any(key in spellings(second) for key in spellings(first)):
        return 1.0
    if first.kind == second.kind == "name":
        short, long = sorted((first.key, second.key), key=len)
        if len(short) == 1 and short.isalpha() and long.startswith(short):
            return _SHORTENED
    return _RESPELLED * _is_respelled(first, second)


def _is_respelled(first: Term, second: Term) -> bool:
    """One letter apart, inside a long word: Tchaikovsky and Tchaikowsky, but not Iran and Iraq."""
    a, b = first.key, second.key
    if min(len(a), len(b)) < 6 or abs(len(a) - len(b)) > 1 or a[:2] != b[:2]:
        return False
    if "literal" in (first.kind, second.kind) or not (a + b).isalpha():
        return False
    shared = sum(block.size for block in SequenceMatcher(None, a, b).get_matching_blocks())
    return max(len(a), len(b)) - shared == 1 and (len(a) != len(b) or len(a) > 8)


def _names(ours: list[Term], theirs: list[Term]) -> float:
    """One name may leave out a part of the other. If each has a part of its own, they differ."""
    best = [max(term_agreement(term, other) for other in theirs) for term in ours]
    if not any(best):
        return 0.0
    ours_alone = [t for t, found in zip(ours, best, strict=True) if not found and _tells_apart(t)]
    theirs_alone = [
        other
        for other in theirs
        if _tells_apart(other) and not any(term_agreement(term, other) for term in ours)
    ]
    shared = [term for term, found in zip(ours, best, strict=True) if found]
    only_echo = all(term.novelty == ECHO or "title" in term.roles for term in shared)
    only_initial = (
        (len(ours) + len(theirs) > 2
        and max(best) == _SHORTENED)
        or (len(ours) == len(theirs) == 1 and best == [_SHORTENED])
    )
    if only_initial or (only_echo and (ours_alone or theirs_alone)):
        return 0.0
    alone = ours_alone + theirs_alone
    if (ours_alone and theirs_alone) or any("distinct" in term.roles for term in alone):
        return _SAME_FAMILY
    return min(filter(None, best)) * _SHORTENED ** len(alone)


def _tells_apart(term: Term) -> bool:
    return "title" not in term.roles and term.novelty > ECHO


def _joined(phrase: Phrase) -> set[str]:
    """A short phrase as one word, and as its initials."""
    if not 1 < len(phrase.terms) < 7:
        return set()
    words = [plain(term.text) for term in phrase.terms]
    return {"".join(words), "".join(word[0] for word in words)}


def _is_contraction(short: Phrase, long: Phrase) -> bool:
    if len(short.terms) > 1 or not 1 < len(long.terms) < 7:
        return False
    text = short.terms[0].text.replace(".", "")
    words = [plain(term.text) for term in long.terms]
    initials = "".join(word[0] for word in words)
    return plain(text) == "".join(words) or (text.isupper() and text.lower() == initials)
