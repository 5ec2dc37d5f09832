"""One reply, read once for all the pairs that it is in."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from uncertainty_guard.similarity.answers.clauses import mark
from uncertainty_guard.similarity.answers.conclusion import find_conclusion
from uncertainty_guard.similarity.answers.languages import Language, detect
from uncertainty_guard.similarity.answers.matching import Index
from uncertainty_guard.similarity.answers.notation import without_markup
from uncertainty_guard.similarity.answers.phrases import Phrase, weighed_phrases
from uncertainty_guard.similarity.answers.question import Question
from uncertainty_guard.similarity.answers.reasoning import concluding_part
from uncertainty_guard.similarity.answers.stance import stance
from uncertainty_guard.similarity.answers.terms import Term, literal_term, read_terms
from uncertainty_guard.similarity.refusal import after_caveat
from uncertainty_guard.similarity.sentences import split_sentences

_BULLET = re.compile(r"(?:[-*•+]|\d{1,2}[.)])\s+(?=\S)")


@dataclass(eq=False)
class Reply:
    language: Language
    texts: list[str]
    """The sentences that hold the answer: the conclusion if there is one, or else all."""
    sentences: list[list[Term]]
    phrases: list[Phrase]
    stance: str | None = None
    """The option that it picks, or yes or no."""
    fields: dict[str, str] = field(default_factory=dict)
    index: Index = field(init=False)

    def __post_init__(self) -> None:
        self.index = Index(self.phrases)

    @property
    def terms(self) -> list[Term]:
        return [term for sentence in self.sentences for term in sentence]

    @property
    def head(self) -> Phrase:
        return max(self.phrases, key=lambda phrase: phrase.weight)


def read_reply(text: str, question: Question) -> Reply:
    conclusion = find_conclusion(text, code=question.code)
    language = detect(conclusion.text, question.text)
    if question.code and conclusion.marked and "\n" not in conclusion.text:
        terms = [literal_term(conclusion.text.strip("`*").removesuffix("."))]
        return Reply(language, [conclusion.text], [terms], weighed_phrases([terms], question))
    texts = _sentences(conclusion.text if question.code else without_markup(conclusion.text))
    sentences = [mark(read_terms(s, language, code=question.code), question) for s in texts]
    if conclusion.marked and sentences and question.kind != "open" and texts[0][-1] != ":":
        if not texts[0].startswith("•"):
            texts, sentences = texts[:1], sentences[:1]
    picked = stance(texts, sentences, question)
    if part := concluding_part(sentences, question):
        texts, sentences = [_text_of(part, texts, sentences)], [part]
        picked = stance(texts, sentences, question) or picked
    phrases = weighed_phrases(sentences, question)
    return Reply(language, texts, sentences, phrases, picked, conclusion.fields)


def _sentences(text: str) -> list[str]:
    sentences = split_sentences(text)
    if len(sentences) > 1:
        sentences = [f"• {s[m.end() :]}" if (m := _BULLET.match(s)) else s for s in sentences]
    opening = [after_caveat(sentence).strip() for sentence in sentences[:2]]
    return [sentence for sentence in (*opening, *sentences[2:]) if sentence] or sentences


def _text_of(part: list[Term], texts: list[str], sentences: list[list[Term]]) -> str:
    if len(part) == 1:
        return part[0].text
    text = next(t for t, sentence in zip(texts, sentences, strict=True) if part[0] in sentence)
    return text[max(0, text.find(part[0].text)) :].lstrip(", ")
