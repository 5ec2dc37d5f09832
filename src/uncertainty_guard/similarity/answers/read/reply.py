"""Reads a reply into sentences and phrases, once for all the pairs that it is in."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property

from uncertainty_guard.similarity.answers.read.clauses import mark
from uncertainty_guard.similarity.answers.read.conclusion import find_conclusion
from uncertainty_guard.similarity.answers.read.matching import Index
from uncertainty_guard.similarity.answers.read.phrases import Phrase
from uncertainty_guard.similarity.answers.read.question import Question
from uncertainty_guard.similarity.answers.read.reasoning import concluding_part, is_calculation
from uncertainty_guard.similarity.answers.read.salience import weighed_phrases
from uncertainty_guard.similarity.answers.read.stance import stance
from uncertainty_guard.text.citations import without_citations
from uncertainty_guard.text.courtesy import is_courtesy
from uncertainty_guard.text.refusal import after_caveat
from uncertainty_guard.text.sentences import split_sentences
from uncertainty_guard.text.words.languages import Language, detect
from uncertainty_guard.text.words.notation import without_markup
from uncertainty_guard.text.words.terms import (
    Term,
    keep_versions,
    literal_term,
    promote_small_words,
    read_terms,
    wording,
)

_BULLET = re.compile(r"(?:[-*•+]|\d{1,2}[.)])\s+(?=\S)")
_CUTOFF = re.compile(r"(?i)\bas of my (?:last|latest|knowledge|training)[^,]{0,50},")


@dataclass(eq=False)
class Reply:
    language: Language
    texts: list[str]
    """The sentences that hold the answer: the conclusion if there is one, or else all."""
    sentences: list[list[Term]]
    phrases: list[Phrase]
    stance: str | None = None
    """The option that the reply picks, or yes or no."""
    fields: dict[str, str] = field(default_factory=dict)
    is_worked: bool = False
    """Whether the rest of the reply is only the reasoning that leads to `texts`."""

    @cached_property
    def index(self) -> Index:
        return Index(self.phrases)

    @cached_property
    def head(self) -> Phrase:
        """The likeliest answer."""
        return max(self.phrases, key=lambda phrase: phrase.weight)

    @cached_property
    def is_english(self) -> bool:
        text = self.texts[self.lead]
        foreign = 0 if text.isascii() else sum(c.isalpha() and not c.isascii() for c in text)
        return self.language.code == "en" and foreign < 0.03 * len(text)

    @property
    def lead(self) -> int:
        """The number of the sentence that answers."""
        return self.head.sentence if self.phrases else 0


def read_reply(text: str, question: Question) -> Reply:
    conclusion = find_conclusion(text, code=question.code)
    language = detect(conclusion.text, question.text)
    literal = conclusion.text.removesuffix(".").strip("`*")
    if question.code and conclusion.marked and literal and "\n" not in literal:
        terms = [literal_term(literal)]
        phrases = weighed_phrases([terms], question)
        return Reply(language, [conclusion.text], [terms], phrases, is_worked=True)
    said = conclusion.text if question.code else without_markup(without_citations(conclusion.text))
    texts = _sentences(said)
    texts = texts or [text]
    # What follows a short marked answer only explains it.
    if conclusion.marked and question.kind != "open" and texts[0][0] != "•" != texts[-1][0]:
        texts = texts if texts[0].endswith(":") else texts[:1]
    sentences = [mark(_terms(sentence, question, language), question) for sentence in texts]
    picked = stance(texts, sentences, question, language)
    is_worked = conclusion.marked or question.code or is_calculation(sentences, question)
    if part := concluding_part(sentences, question):
        texts, sentences = [_text_of(part, texts, sentences)], [part]
        picked = stance(texts, sentences, question, language) or picked
    promote_small_words([term for sentence in sentences for term in sentence])
    phrases = weighed_phrases(sentences, question)
    return Reply(language, texts, sentences, phrases, picked, conclusion.fields, is_worked)


def _terms(sentence: str, question: Question, language: Language) -> list[Term]:
    names = question.kind in ("name", "place")
    terms = read_terms(sentence, language, code=question.code, opens_with_name=names)
    return keep_versions(terms) if question.asks_for_version else terms


def _sentences(text: str) -> list[str]:
    sentences = split_sentences(text)
    if len(sentences) > 1:
        sentences = [f"• {s[m.end() :]}" if (m := _BULLET.match(s)) else s for s in sentences]
    kept = [
        *(_CUTOFF.sub("", after_caveat(sentence)).strip() for sentence in sentences[:2]),
        *sentences[2:],
    ]
    return [one for one in kept if one and not is_courtesy(one)] or sentences


def _text_of(part: list[Term], texts: list[str], sentences: list[list[Term]]) -> str:
    if all(term.value or term.kind == "literal" for term in part[::2]):
        return wording(part)
    text = next(t for t, sentence in zip(texts, sentences, strict=True) if part[0] in sentence)
    return text[max(0, text.find(part[0].text)) :].lstrip(", ")
