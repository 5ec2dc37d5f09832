"""Finds a phrase of one reply in another, allowing for spelling, initials and notation."""

from __future__ import annotations

from dataclasses import dataclass

from uncertainty_guard.similarity.answers.read.phrases import Phrase
from uncertainty_guard.similarity.answers.read.question import ECHO, letter_pairs
from uncertainty_guard.text.words.languages import is_unspaced, plain
from uncertainty_guard.text.words.terms import Term
from uncertainty_guard.text.words.values import value_agreement

_MOST_TRIED = 12
"""Each look-up tries only this many of the weightiest candidates, to keep the time linear."""
_RESPELLED = 0.85
_SHORTENED = 0.95
"""The agreement of a name with a shorter form of it, such as the surname alone."""
_MAYBE = 0.5
"""The agreement of names that may be one person (Dave, David Gahan) or two (Mark, Mary Shelley)."""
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
        self._letter_pairs = {
            pair
            for phrase in phrases
            if is_unspaced(phrase.terms[0].text)
            for pair in letter_pairs(phrase.terms)
        }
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
            new = [term for term in ours.terms if term.novelty > ECHO] or ours.terms
            if len(new) > 1:
                return 0.0
            return max(term_agreement(new[0], term) for term in theirs.terms[:20])
        if _is_contraction(ours, theirs) or _is_contraction(theirs, ours):
            return 1.0
        is_short = len(ours.terms) + len(theirs.terms) < 20
        if is_short and theirs.kind == "name" and (ours.kind == "name" or len(ours.terms) < 4):
            return _names(ours, theirs)
        # Common words may be spread over the other reply, but one of them anchors the match.
        wanted = [term for term in ours.terms if term.novelty > ECHO] or ours.terms
        anchors = {key for term in theirs.terms[:200] for key in spellings(term)}
        if not any(key in anchors for term in wanted for key in spellings(term)):
            return _RESPELLED * (len(wanted) == 1 and _is_respelled(wanted[0], theirs.terms[-1]))
        if len(wanted) > 1 and is_unspaced(wanted[0].text):
            pairs = letter_pairs(wanted)
            return sum(pair in self._letter_pairs for pair in pairs) / len(pairs)
        return sum(map(self.holds, wanted)) / len(wanted)


def spellings(term: Term) -> tuple[str, ...]:
    """The keys under which a term may be found: as a name, and as a stemmed common word."""
    return (term.key, term.other_key) if term.other_key else (term.key,)


def term_agreement(first: Term, second: Term) -> float:
    if first.value and second.value:
        return value_agreement(first.value, second.value)
    theirs = spellings(second)
    if first.key in theirs or (first.other_key and first.other_key in theirs):
        return 1.0
    if first.kind == second.kind == "name":
        initials = [len(t.text) == 1 or t.text[1] == "." for t in (first, second)]
        if (
            sum(initials) == 1
            and first.text[0] == second.text[0]
            and (first.key + second.key).isalpha()
        ):
            return _SHORTENED
    return _RESPELLED * _is_respelled(first, second)


def _is_respelled(first: Term, second: Term) -> bool:
    """Whether two long words are one letter apart, as Tchaikovsky and Tchaikowsky are.

    Short words never count, since Iran is not Iraq.
    """
    a, b = plain(first.text), plain(second.text)
    if a[:2] != b[:2]:
        return False
    a, b = sorted((a, b), key=len)
    # A footnote's number sticks to the word before it.
    if len(a) > 3 and a.isalpha() and b.startswith(a) and b[len(a) :].isdecimal():
        return True
    if min(len(a), len(b)) < 6 or abs(len(a) - len(b)) > 1:
        return False
    if "literal" in (first.kind, second.kind) or not (a + b).isalpha():
        return False
    at = next((i for i, letter in enumerate(a) if letter != b[i]), len(a))
    if len(a) == len(b):
        return len(a) > 8 and a[at + 1 :] == b[at + 1 :]
    # A consonant of its own makes another name: Johnson and Johnston.
    return a[at:] == b[at + 1 :] and (b[at] in "aeiouyhs" or b[at] == b[at - 1])


def _names(first: Phrase, second: Phrase) -> float:
    """How far two names agree.

    One may leave out a part of the other. If each has a part of its own, they differ.
    """
    table = [[term_agreement(ours, theirs) for theirs in second.terms] for ours in first.terms]
    sides = (first, list(map(max, table))), (second, list(map(max, zip(*table, strict=True))))
    shared = [(term, found) for term, found in zip(first.terms, sides[0][1], strict=True) if found]
    # An initial alone fits too many names.
    if all(found == _SHORTENED for _, found in shared):
        return 0.0
    alone = [
        [
            term
            for term, found in zip(phrase.terms, best, strict=True)
            if not found and _tells_apart(term)
        ]
        for phrase, best in sides
    ]
    if any(alone) and not any(_tells_apart(term) for term, _ in shared):
        return 0.0
    # "Mexico" is not the Gulf of Mexico, nor "Virginia" West Virginia.
    lost_core = any(
        phrase.core and not any(best[: phrase.core]) and phrase.terms[0] in left
        for (phrase, best), left in zip(sides, alone, strict=True)
    )
    if all(len(left) == 1 for left in alone) and _is_nickname(first, second):
        return _MAYBE
    # George W. Bush is not George H. W. Bush.
    has_initials = all(any(len(t.text) == 1 for t in p.terms[1:]) for p in (first, second))
    if (
        all(alone)
        or (any(alone) and has_initials)
        or lost_core
        or any("distinct" in t.roles for left in alone for t in left)
    ):
        return _SAME_FAMILY
    return min(found for _, found in shared) * _SHORTENED ** sum(map(len, alone))


def _is_nickname(first: Phrase, second: Phrase) -> bool:
    ours, theirs = first.terms, second.terms
    alike = ours[0].key != theirs[0].key and ours[0].key[:3] == theirs[0].key[:3]
    return alike and ours[-1].key == theirs[-1].key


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
    return plain(text) == "".join(words) or (
        text.isupper() and text.lower() in (initials, initials[: long.core or None])
    )
