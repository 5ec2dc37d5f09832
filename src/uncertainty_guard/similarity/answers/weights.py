"""Weighs each term of a reply by how likely it is to be the answer."""

from __future__ import annotations

import re
from collections import Counter
from itertools import count, pairwise

from uncertainty_guard.similarity.answers.question import ECHO, Question
from uncertainty_guard.similarity.answers.terms import DENIALS, Term, folded
from uncertainty_guard.text.scripts import UNSPACED

# How well a term suits the question: by what is asked for, and then by the term's sort.
_FIT = {
    "name": {"word": 0.15, "name": 1.0, "number": 0.3, "year": 0.2},
    "place": {"word": 0.45, "name": 1.0, "number": 0.3, "year": 0.2},
    "number": {"word": 0.2, "name": 0.3, "number": 1.0, "year": 0.5},
    "year": {"word": 0.2, "name": 0.3, "number": 0.6, "year": 1.0},
    "": {"word": 0.45, "name": 1.0, "number": 0.8, "year": 0.5},
}
_LESSER = 0.6
"""The factor for each sign that a term only describes the answer."""
_IN_PASSING = 0.35
_LATER = 0.15
_ASIDES = frozenset("although though while whereas unlike because since than which who".split())  # noqa: SIM905
_CONCLUDES = frozenset({"so", "therefore", "thus", "hence", "overall"})
_BREAKS = _ASIDES | _CONCLUDES | {"and", "but", *",;:()—，"}
_LISTS = frozenset({"and", "or", ",", "&", "、", "("})
_OBLIQUE = frozenset({"of", "in", "at", "on", "for", "with", "during"})

Clause = list[Term]


def weigh(sentences: list[list[Term]], question: Question) -> tuple[int, Clause]:
    """Sets each weight, and gives the clause that answers with the number of its sentence."""
    for terms in sentences:
        _mark_echoes(terms, question)
    clauses = [(n, clause) for n, terms in enumerate(sentences) for clause in _clauses(terms)]
    best = max(range(len(clauses)), key=lambda at: _merit(at, clauses, question))
    lead, seen, numbers = clauses[best][0], Counter[str](), count(1)
    for number, clause in [clauses[best], *clauses[:best], *clauses[best + 1 :]]:
        scale = _IN_PASSING ** min(3, abs(number - lead))
        if clause is not clauses[best][1]:
            scale *= _LESSER * (_IN_PASSING if _is_aside(clause) else 1)
        _weigh_clause(clause, scale, seen, numbers, question)
    terms = [term for _, clause in clauses for term in clause]
    says_nothing = not any(term.weight for term in terms)
    for term in terms:
        if says_nothing:
            term.weight = float(term.sort == "small")
        elif question.wants == "text" and term.is_content:
            # An explanation has no one word that answers.
            term.weight = term.novelty
    top = max((term.weight for term in terms), default=0) or 1
    for term in terms:
        term.weight /= top
    return clauses[best]


def _is_new(term: Term) -> bool:
    return term.is_content and term.novelty > ECHO


def _mark_echoes(terms: list[Term], question: Question) -> None:
    asked = folded(question.text)
    for term in terms:
        term.novelty = question.novelty.get(term.root, 1.0)
        # A name that only begins like a word of the question is new: Wrestlemania, to "wrestling".
        if term.sort == "name" and term.novelty == ECHO and term.key[:-3] not in asked:
            term.novelty = 1.0
    echoes = {term for term in terms if term.novelty == ECHO}
    for pair in pairwise(terms):
        # A pair of letters that overlaps a repeated pair is half of an echo.
        if echoes.intersection(pair) and re.match(f"[{UNSPACED}]{{3}}", pair[0].key + pair[1].key):
            for term in set(pair) - echoes:
                term.novelty = _IN_PASSING


def _clauses(terms: list[Term]) -> list[Clause]:
    """A part with nothing new in it, or with nothing but a further item, joins its neighbour."""
    parts: list[Clause] = [[]]
    for before, term in zip([None, *terms], terms, strict=False):
        if before and term.key in _BREAKS and before.key not in _BREAKS:
            parts.append([])
        parts[-1].append(term)
    clauses = parts[:1]
    for part in parts[1:]:
        words = [term for term in part if term.key not in _LISTS | {"the", "a"}]
        is_item = part[0].key in _LISTS and len(words) < 4 and all(map(_is_new, words))
        # "Bill Gates and Paul Allen founded it"
        subject = [*(t for t in clauses[-1][-8:] if t.key not in _LISTS), *words[:1]]
        is_item |= part[0].key in _LISTS and all(
            t.is_content and t.text[0].isupper() for t in subject
        )
        if part[0].key in (",", ")") and words and words[0].key in ("is", "was", "are", "were"):
            # The sentence goes on after a remark about its subject.
            clauses[0] += part
        elif is_item or not (any(map(_is_new, clauses[-1][-50:])) or _is_aside(clauses[-1][-50:])):
            clauses[-1] += part
        else:
            clauses.append(part)
    return clauses


def _is_aside(clause: Clause) -> bool:
    """A remark, what the answer is not, or a model's words about itself."""
    keys = [term.key for term in clause]
    is_caveat = "my" in keys or {"languag", "model"} <= set(keys) or {"i", "not"} <= set(keys)
    return is_caveat or keys[:2] == [",", "not"] or not _ASIDES.isdisjoint(keys[:2])


def _merit(at: int, clauses: list[tuple[int, Clause]], question: Question) -> float:
    """The first clause that says something new answers, unless another repeats more."""
    number, clause = clauses[at]
    asked = sum(novelty == ECHO for novelty in question.novelty.values()) or 1
    repeats = len({term.root for term in clause if term.novelty == ECHO}) / asked
    following = clauses[at + 1][1][0].key if at + 1 < len(clauses) and clauses[at + 1][1] else ""
    is_label = following == ":" and sum(map(_is_new, clause)) < 3
    announces = is_label or any(term.key in ("?", "!") for term in clause[-1:])
    says = any(_is_new(term) or term.key in DENIALS for term in clause) or repeats == 1
    concludes = number == clauses[-1][0] and any(term.key in _CONCLUDES for term in clause[:2])
    is_bare = at == 0 and len(clause) < 4 and not repeats and clauses[min(1, len(clauses) - 1)][0]
    merit = repeats + 0.7 * concludes + bool(is_bare) - _LATER * (min(at, 1) + min(number, 2))
    return merit + 3 if says and not (announces or _is_aside(clause)) else merit


def _weigh_clause(
    clause: Clause, scale: float, seen: Counter[str], numbers: count[int], question: Question
) -> None:
    """Each further name or value counts for less, unless it is the next item of a list."""
    previous, between = None, set[str]()
    is_brief = sum(map(_is_new, clause)) < 3 or question.wants in ("name", "place")
    for term, following in zip(clause, [*clause[1:], None], strict=False):
        # A particle belongs to its name: "von Goethe".
        if not term.is_content or term.text in ("von", "van", "de", "da"):
            between |= {term.key} if not term.is_content else set()
            continue
        if term.sort == "word" and term.text[0].isupper() and is_brief:
            term.sort = "name"
        sort = "year" if term.sort in ("month", "day", "time") else term.sort
        weight = scale * term.novelty * _FIT.get(question.wants, _FIT[""]).get(sort, 1.0)
        is_listed = bool(between & _LISTS) and between <= _LISTS | {"the", "a"}
        if previous and previous.sort == term.sort and (is_listed or not between):
            term.weight = previous.weight / previous.novelty * term.novelty
            term.phrase = next(numbers) if is_listed else previous.phrase
            term.series = previous.series
        else:
            describes = sort in ("name", "literal") and _describes(
                term, between, following, question
            )
            term.weight = weight * _LESSER ** (min(4, seen[term.sort]) + describes)
            if (
                "by" in between
                and previous
                and previous.novelty == ECHO
                and previous.text.islower()
            ):
                # "... was played by", to "Who played ...?"
                term.weight = weight / _LESSER
            seen[term.sort] += _is_new(term) and sort != "word" and not describes
            term.phrase = term.series = next(numbers)
        previous, between = term, set()


def _describes(name: Term, before: set[str], following: Term | None, question: Question) -> bool:
    """As in "Dubai's tower", "an English author" and "the capital of France"."""
    if question.wants != "place" and before & _OBLIQUE:
        return True
    if following is None:
        return False
    return following.key in ("s", "=") or (
        bool(before) and following.sort == "word" and _is_new(following)
    )
