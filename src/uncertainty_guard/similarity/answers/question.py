"""Reads what a prompt asks for, and which words an answer would only repeat from it."""

from __future__ import annotations

import re
from dataclasses import dataclass

from uncertainty_guard.similarity.answers.terms import SMALL, plain, terms_of
from uncertainty_guard.text.sentences import split_sentences

ECHO = 0.05
"""The novelty of a word of the sentence that asks. A new word has 1."""
_NEARBY = 0.6
_EDGE_CHARS = 2000
_CODE = re.compile(r"```|\b(?:def|function|print|assert) ?\w*\(")
_OPTION = re.compile(r"(?<!\S)\(?([A-Ha-h])[.)] +(.{1,200}?)(?= +\(?[A-Ha-h][.)] |$)", re.MULTILINE)
_OFFERS = re.compile(
    r"(?i)\b(?:\w+, ){0,9}(?:\w+ )?\w+,? or (?:\w+ ){0,2}\w+|(?<=between )\w+ and \w+"
)
_WANTS = {
    "order": r"\b(?:in order|order of|rank|sort(?! of)|sequence|chronological)",
    "text": r"^(?:please |(?:can|could) you )?(?:why|explain|describe|summari[sz]e|translate|write|"
    r"compare|tell me about|how (?:do|does|did|can|should|to)|what (?:should|can) (?:i|we))\b|"
    r"\b(?:advice|tips)\b",
    "year": r"^when\b|\bwhen (?:is|was|were|did|does|will)\b|(?:what|which) (?:year|date)",
    "number": r"\bhow (?:many|much|old|long|far|tall|high)\b|\b(?:calculate|solve|total)\b",
    "name": r"^who\b|[,;] who\b|\bwho(?:m|\W*$)",
    "place": r"^where\b|\b(?:what|which) (?:\w+ )?(?:city|country|state)\b|\bcapital of\b",
    "side": r"^(?:is|are|was|were|do|does|did|can|could|should|will|has|have)\b",
}


@dataclass(frozen=True, eq=False)
class Question:
    text: str
    """The sentence that asks."""
    is_about_code: bool
    wants: str
    """The kind of answer, if its words tell."""
    options: dict[str, str]
    novelty: dict[str, float]
    amounts: frozenset[float]
    """The numbers that it gives."""


def is_english(text: str) -> bool:
    """A few words in Latin letters count as English, since they could be in any language."""
    words = re.findall(r"[^\W\d_]+", text[-_EDGE_CHARS:].lower())
    foreign = sum(not word.isascii() for word in words)
    small = sum(word in SMALL and len(word) > 1 for word in words)
    return foreign <= small and (small > 0 or len(words) < 3)


def read_question(prompt: str) -> Question:
    if len(prompt) > 2 * _EDGE_CHARS:
        prompt = f"{prompt[:_EDGE_CHARS]}\n\n{prompt[-_EDGE_CHARS:]}"
    options = {letter.upper(): text for letter, text in _OPTION.findall(prompt)}
    options = options if {"A", "B"} <= options.keys() else {}
    stem = plain(_OPTION.sub("", prompt) if options else prompt)
    sentences = split_sentences(stem) or [""]
    asking = next((one for one in reversed(sentences) if one.endswith(("?", "？"))), sentences[-1])
    english, said = is_english(asking), asking.lower().removeprefix("question: ")
    wants = next((kind for kind, words in _WANTS.items() if re.search(words, said)), "")
    nearby = terms_of(next(p for p in reversed(stem.split("\n\n")) if asking in p), english)
    novelty = {term.root: _NEARBY for term in nearby}
    # What follows "Translate:" is the material of the answer.
    echoed = terms_of(asking.partition(": ")[0] if wants == "text" else asking, english)
    novelty |= {term.root: ECHO for term in echoed if term.is_content}
    for offered in [*options.values(), *_OFFERS.findall(asking)]:
        novelty |= {term.root: 1.0 for term in terms_of(offered, english)}
    amounts = frozenset(
        term.value.amount for term in nearby if term.value and term.sort == "number"
    )
    return Question(asking, bool(_CODE.search(prompt)), wants, options, novelty, amounts)
