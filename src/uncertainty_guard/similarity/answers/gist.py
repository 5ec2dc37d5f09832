"""Finds the part of a reply that answers the question."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import pairwise

from uncertainty_guard.core.remembered import remembered
from uncertainty_guard.similarity.answers.question import ECHO, Question, is_english
from uncertainty_guard.similarity.answers.terms import DENIALS, Term, literal, plain, terms_of
from uncertainty_guard.similarity.answers.weights import weigh
from uncertainty_guard.text.cited import citations_in
from uncertainty_guard.text.conclusion import last_step, marked_span
from uncertainty_guard.text.cutting import edited
from uncertainty_guard.text.layout import without_asides
from uncertainty_guard.text.sentences import split_sentences

_SIDE = re.compile(
    r"(?i)\W*(?:that(?:'s| is) )?(?:(yes|true|ja|oui|sí|да)|no|false|\w+ly not|nein|non|нет)"
    r"(?:[,.!:;]|$)"
)
_CORRECTS = re.compile(r"(?s).*[.!?]\s+(?:Wait|Actually|Correction)[,:](?: no,)? (?=.{1,200}\Z)")
_BULLET = r"[ \t]*(?:[-*•]|\d{1,2}[.)]) +"
_SHORT_ITEM = re.compile(rf"(?m)(?<=[^\s:.])\n{_BULLET}(?=(?:\S+ ){{0,4}}\S+$)")
_LETTER = re.compile(r"(?<![\w.'])\(?([A-H](?! [a-z]{4})|^[a-h](?![\w ]))\b[.)]?")


@dataclass(eq=False)
class Gist:
    texts: list[str]
    sentences: list[list[Term]]
    lead: int
    """The number of the sentence that answers."""
    clause: list[Term]
    """The part of that sentence which answers."""
    is_english: bool = True
    side: bool | None = None
    """Set if it opens with a yes or a no."""

    @remembered
    def terms(self) -> list[Term]:
        """The likeliest answer first."""
        weighed = (term for terms in self.sentences for term in terms if term.weight)
        return sorted(weighed, key=lambda term: -term.weight)

    @remembered
    def is_exact(self) -> bool:
        """Whether the answer is mainly names and values, which cannot be reworded."""
        return sum(term.weight**2 * (-1 if term.sort == "word" else 1) for term in self.terms) > 0

    def takes_side(self, question: Question) -> bool | None:
        """Without a yes or a no, it may deny the question's words, or repeat them all."""
        if self.side is not None:
            return self.side
        said = [t for t in self.sentences[self.lead] if t.is_content or t.key in DENIALS]
        for at, term in enumerate(said):
            denied = said[at + 1 : at + 4]
            if term.key in DENIALS and (not denied or any(t.novelty == ECHO for t in denied)):
                return False
        if any(term.key in DENIALS for term in self.clause):
            return None
        asked = {root for root, novelty in question.novelty.items() if novelty == ECHO}
        return (bool(asked) and asked <= {term.root for term in self.clause}) or None


def read_gist(reply: str, question: Question) -> Gist:
    span = marked_span(reply)
    text = reply[slice(*span)] if span else without_asides(reply)
    if span and question.is_about_code and "\n" not in text:
        return _only([literal(text.removesuffix(".").strip("*"))])
    text = plain(edited(text, [(c.start, c.end, "") for c in citations_in(text) if c.is_aside]))
    if corrected := _CORRECTS.match(text):
        text = text[corrected.end() :]
    if "\n" in text:
        text = re.sub(rf"(?m)^{_BULLET}", "", _SHORT_ITEM.sub(" and ", text))
    if options := question.options:
        text = _LETTER.sub(lambda letter: f"{options.get(letter[1].upper(), letter[0])},", text)
    texts, english = split_sentences(text) or [text], is_english(f"{question.text} {text[:500]}")
    sentences = [terms_of(one, english) for one in texts]
    if not span and (result := _result(text, sentences, question)):
        return _only(result)
    if question.wants != "number":
        sentences = [list(map(_unless_version, terms)) for terms in sentences]
    side = _SIDE.match(text)
    return Gist(texts, sentences, *weigh(sentences, question), english, side and bool(side[1]))


def _unless_version(term: Term) -> Term:
    """Version 3.10 is not version 3.1."""
    return literal(term.text) if re.fullmatch(r"[1-9]\d?\.[1-9]0", term.text) else term


def _only(terms: list[Term]) -> Gist:
    for number, term in enumerate(terms):
        term.weight, term.phrase = 1.0, number
    return Gist([", ".join(term.text for term in terms)], [terms], 0, terms)


def _result(text: str, sentences: list[list[Term]], question: Question) -> list[Term]:
    """The value that a calculation ends in. The steps to it may differ between right answers."""
    given = question.amounts
    stated = [terms for terms in sentences if any(term.value for term in terms)]
    if not (given and stated) or question.wants not in ("number", "") or question.options:
        return []
    if not (last_step(text) or min(len(given), len(stated)) > 1):
        return []
    for terms in reversed(stated):
        results = [b for a, b in pairwise(terms) if b.value and a.key in ("=", "is", "equal")]
        # "x = 2 or x = 3"
        if len(results) > 1 and terms[-4].key in ("or", "and") and terms[-2].key == "=":
            return results[-2:]
        new = [t for t in terms if t in results or (t.value and t.value.amount not in given)]
        if new and terms[0].key not in ("check", "verify"):
            return new[-1:]
    return [term for term in stated[-1] if term.value][-1:]
