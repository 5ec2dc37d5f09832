"""Reads the user's message: what is asked, in which words, and among which options."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, takewhile

from uncertainty_guard.text.sentences import split_sentences
from uncertainty_guard.text.words.languages import (
    Language,
    detect,
    is_unspaced,
    plain,
    stem,
)
from uncertainty_guard.text.words.notation import without_markup
from uncertainty_guard.text.words.terms import Term, promote_small_words, read_terms
from uncertainty_guard.text.words.values import is_date

ECHO = 0.05
"""The novelty of a word that only repeats the question. A word that is new has novelty 1."""
_NEARBY = 0.55
"""The novelty of a word that stands near the question. It may still be the answer."""
ROOT = 5
_SHORT_PARAGRAPH = 700
_EDGE_CHARS = 2000

_OPTION = re.compile(r"(?:^|(?<=\s))(?:\(([A-Ja-j])\)|([A-Ja-j])\)|([A-J])[.:](?=\s))")
_CODE = re.compile(
    r"```|\bdef \w{1,60}\(|\w\([^()\n]{0,80}\) ?(?:==|;|\{)|\bprint\(|console\.log|`[^`\n]{0,80}\("
)


@dataclass(frozen=True, eq=False)
class Question:
    text: str = ""
    """The sentence that asks, without the documents around it."""
    kind: str = "thing"
    """What is asked for: name, place, number, date, open (no short answer) or thing."""
    terms: list[Term] = field(default_factory=list)
    novelty: dict[str, float] = field(default_factory=dict)
    """Maps the key of each word in or near the question to how new it would be in a reply.

    Words of documents are left out, since a right and a wrong answer both stand in them.
    """
    options: dict[str, list[Term]] = field(default_factory=dict)
    lettered: bool = False
    yes_or_no: bool = False
    code: bool = False
    numbers: int = 0
    """How many numbers the question gives."""

    @cached_property
    def roots(self) -> set[str]:
        """The first letters of the question's long words, so "Australian" echoes "Australia"."""
        return {
            key[:ROOT]
            for key, novelty in self.novelty.items()
            if novelty == ECHO and len(key) > ROOT and key.isalpha()
        }

    @cached_property
    def asks_for_version(self) -> bool:
        return re.search(r"(?i)\b(?:versi[oó]n|release)", self.text) is not None

    def has_role(self, role: str) -> bool:
        return any(role in term.roles for term in self.terms)


def read_question(message: str) -> Question:
    code = _CODE.search(message[-_EDGE_CHARS:]) is not None
    stem_text, lettered = _split_options(message)
    paragraph, sentence = _asking_part(stem_text)
    language = detect(sentence)
    terms = read_terms(without_markup(sentence), language)
    options = {
        letter: read_terms(without_markup(text), language) for letter, text in lettered.items()
    } or _alternatives(terms)
    for option in options.values():
        promote_small_words(option)
    nearby = read_terms(without_markup(paragraph), language) if paragraph != sentence else []
    kind = _kind(sentence, language)
    novelty = dict.fromkeys(_keys(nearby, language), _NEARBY)
    # What follows "Translate:" or "Summarise:" is the material of the answer, not an echo.
    asking = list(takewhile(lambda term: term.text != ":", terms)) if kind == "open" else terms
    novelty |= dict.fromkeys(_keys(asking, language), ECHO)
    for option in options.values():
        for key in _keys(option, language):
            novelty.pop(key, None)
    yes_or_no = bool(terms) and "auxiliary" in terms[0].roles and not options and kind == "thing"
    numbers = sum(term.kind == "value" and not is_date(term.value) for term in nearby or terms)
    return Question(
        sentence, kind, terms, novelty, options, bool(lettered), yes_or_no, code, numbers
    )


def letter_pairs(terms: list[Term]) -> list[str]:
    """Each term joined to the next, since in a script without spaces one letter means little."""
    return [a.text + b.text for a, b in pairwise(terms)]


def _keys(terms: list[Term], language: Language) -> list[str]:
    words = [term for term in _content(terms) if not is_unspaced(term.text) or len(term.text) > 3]
    keys = [term.key for term in words]
    # Questions are often typed without capitals, so a word may come back as a name.
    keys += [plain(term.text) for term in words if term.kind == "word"]
    keys += [stem(term.text.lower(), language) for term in words if term.kind == "name"]
    return keys + [pair for pair in letter_pairs(terms) if is_unspaced(pair)]


def _content(terms: list[Term]) -> list[Term]:
    return [term for term in terms if term.is_content]


def _split_options(message: str) -> tuple[str, dict[str, str]]:
    offset = max(0, len(message) - _EDGE_CHARS)
    run: list[re.Match[str]] = []
    for match in _OPTION.finditer(message, offset):
        letter = _letter(match)
        if letter == "A":
            run = [match]
        elif run and ord(letter) == ord("A") + len(run):
            run.append(match)
    if len(run) < 2:
        return message, {}
    ends = [match.start() for match in run[1:]] + [len(message)]
    return message[: run[0].start()], {
        _letter(match): message[match.end() : end].strip().partition("\n")[0]
        for match, end in zip(run, ends, strict=True)
    }


def _letter(option: re.Match[str]) -> str:
    return (option[1] or option[2] or option[3]).upper()


def _asking_part(message: str) -> tuple[str, str]:
    """The paragraph and the sentence that ask. Documents may come before them or after."""
    message = message.strip()
    last = message[-_EDGE_CHARS:].rpartition("\n\n")[2]
    first = message[:_EDGE_CHARS].partition("\n\n")[0]
    for paragraph in (last, first):
        sentences = [_unlabelled(sentence) for sentence in split_sentences(paragraph)]
        asking = [s for s in sentences if s.rstrip("\"'”) ").endswith(("?", "？", "؟"))]
        asking = asking or [s for s in sentences[:1] if _kind(s, detect(s)) == "open"]
        if asking:
            is_short = len(paragraph) < _SHORT_PARAGRAPH and "\n" not in paragraph
            return paragraph if is_short else asking[-1], asking[-1]
    sentences = split_sentences(last) or [""]
    sentence = _unlabelled(sentences[-1])
    return last if len(last) < _SHORT_PARAGRAPH and "\n" not in last else sentence, sentence


def _unlabelled(sentence: str) -> str:
    return re.sub(r"(?i)^(?:question|query|q): ?", "", sentence)


def _kind(sentence: str, language: Language) -> str:
    lower = sentence.lower().lstrip("¿\"' ")
    found = [
        (match.start(), kind)
        for kind, pattern in language.asks.items()
        if (match := pattern.search(lower))
    ]
    return min(found, key=lambda place: place[0])[1] if found else "thing"


def _alternatives(terms: list[Term]) -> dict[str, list[Term]]:
    """The sides of a closing "X or Y?" or "X, Y or Z"."""
    places = [index for index, term in enumerate(terms) if "or" in term.roles]
    if not places:
        return {}
    last = _content(list(takewhile(lambda t: t.text not in ":,", terms[places[-1] + 1 :])))
    runs: list[list[Term]] = [[]]
    for term in reversed(terms[: places[-1]]):
        if term.is_content:
            runs[-1].insert(0, term)
        elif term.text == "," and runs[-1]:
            runs.append([])
        elif term.text != "," and "article" not in term.roles:
            break
    if not (runs[0] and last):
        return {}
    if runs[0][-1].kind == "name":
        last = list(takewhile(lambda term: term.kind == "name", last)) or last
        sides = [list(takewhile(lambda t: t.kind == "name", run[::-1]))[::-1] for run in runs]
    else:
        # "A list or a set for fast lookups": the shorter side shows how long a side is.
        length = min(len(last), len(runs[0]))
        last, sides = last[:length], [run[-length:] for run in runs]
    # In "Which is larger, X or Y?" the words before the comma are no side.
    asks = len(runs) > 1 and any("aside" in term.roles or term.key == "what" for term in terms)
    sides = sides[:-1] if asks else sides
    return {f"side {n}": side for n, side in enumerate([*sides, last]) if side}
