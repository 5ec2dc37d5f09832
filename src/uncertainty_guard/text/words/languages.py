"""What is known about each language, and which one a text is in."""

from __future__ import annotations

import re
import tomllib
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from uncertainty_guard.text.scripts import UNSPACED

Roles = frozenset[str]

_SAMPLE_CHARS = 1000
_MOST_VOTES_OF_QUESTION = 3
_WORD = re.compile(r"[^\W\d_]+")
_LATIN_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")


@dataclass(frozen=True, eq=False)
class Language:
    code: str
    roles: dict[str, Roles]
    """The jobs of each small word. They are explained in vocabulary.toml."""
    scales: dict[str, int]
    asks: dict[str, re.Pattern[str]]
    script: re.Pattern[str] | None
    stemmer: str | None
    endings: tuple[str, ...]
    opposites: tuple[str, ...]

    @property
    def unspaced_words(self) -> list[str]:
        return [word for word in self.roles if is_unspaced(word)]


def is_unspaced(text: str) -> bool:
    return _UNSPACED_LETTER.match(text) is not None


@cache
def languages() -> dict[str, Language]:
    source = files(__package__).joinpath("vocabulary.toml").read_text(encoding="utf-8")
    return {code: _language(code, table) for code, table in tomllib.loads(source).items()}


def _language(code: str, table: dict[str, Any]) -> Language:
    script, stemmer = table.pop("script", None), table.pop("stemmer", None)
    scales, asks, endings = table.pop("scales", {}), table.pop("asks"), table.pop("endings", "")
    opposites = table.pop("opposites", ())
    roles: dict[str, Roles] = {}
    for role, words in table.items():
        for word in unicodedata.normalize("NFKC", words).split():
            roles[word] = roles.get(word, frozenset()) | {role}
    return Language(
        code,
        roles,
        scales,
        {kind: re.compile(pattern) for kind, pattern in asks.items()},
        re.compile(f"[{script}]") if script else None,
        stemmer,
        tuple(endings.split()),
        tuple(opposites),
    )


def detect(text: str, question: str = "") -> Language:
    """The language of a text, by its script or else by its small words.

    The question's small words vote too, but the text's own count double.
    """
    return _detect(text[:_SAMPLE_CHARS], question[:_SAMPLE_CHARS])


@lru_cache(maxsize=1024)
def _detect(sample: str, question: str) -> Language:
    letters = sum(map(len, _WORD.findall(sample)))
    written = sample if letters > 1 else sample + question
    if not written.isascii():
        for language in _with_own_script():
            found = len(language.script.findall(written)) if language.script else 0
            # Any kana makes a text Japanese, since the rest of its script is shared with Chinese.
            if found > (0 if language.code == "ja" else 0.15 * letters):
                return language
    votes = _votes(sample)
    votes.update(votes.copy())
    for code, count in _votes(question).most_common(1):
        votes[code] += min(count, _MOST_VOTES_OF_QUESTION)
    best = max(votes, key=lambda code: (votes[code], code == "en"), default="en")
    return languages()[best]


def _with_own_script() -> list[Language]:
    return [language for language in languages().values() if language.script]


def _votes(text: str) -> Counter[str]:
    speakers = _speakers()
    votes = Counter({"en": 0})
    words = _WORD.findall(text)
    for index, word in enumerate(words):
        # "Los Angeles" and "Die Hard" say nothing about the language around them.
        if word.islower() or len(words) == 1 or (index == 0 and not text.istitle()):
            votes.update(speakers.get(word.lower(), ()))
    return votes


@cache
def _speakers() -> dict[str, list[str]]:
    speakers: dict[str, list[str]] = {}
    for language in languages().values():
        for word in language.roles if language.script is None else ():
            speakers.setdefault(word, []).append(language.code)
    return speakers


def plain(word: str) -> str:
    """The word without case, and without the accents of Latin letters."""
    if word.isascii():
        return word.lower()
    bare = _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", word.casefold()))
    return unicodedata.normalize("NFC", bare)


@lru_cache(maxsize=20_000)
def stem(word: str, language: Language) -> str:
    import snowballstemmer

    if language.stemmer is None:
        ending = next((end for end in language.endings if word.endswith(end)), "")
        return plain(word.removesuffix(ending) or word)
    # A stemmer holds state, so threads cannot share one.
    return plain(snowballstemmer.stemmer(language.stemmer).stemWord(word))
