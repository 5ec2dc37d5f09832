"""Compares two string arguments: as programs, as free text, or exactly.

The kind is read from the strings and from the tool's descriptions, and never from the argument's
name. A string is exact unless there is positive evidence for another kind.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from uncertainty_guard.claims.checker import ClaimChecker
from uncertainty_guard.claims.free_text import distance_of_free_text
from uncertainty_guard.claims.stated_values import StatedValues
from uncertainty_guard.programs.reading import program_distance, unfenced
from uncertainty_guard.programs.recognition import language_of_program
from uncertainty_guard.reading.words import content_words
from uncertainty_guard.scoring.arguments import Schema, keyword
from uncertainty_guard.text.scripts import UNSPACED, word_count

_EXACT_KEYWORDS = ("enum", "const", "format", "pattern")
# Inside free text too, a number, an address or a path cannot be reworded.
_LITERAL = re.compile(r"[^\s\"'(,;]*(?:[\d@\\_]|/\w+/|://|\w\.[a-z]{2,4}\b)[^\s\"'),;]*")
_SYMBOLS = re.compile(r"[=*|<>{}`^]|\w\(|\b(?:AND|OR|NOT) \S|(?:^|\s)--?\w")
_OF_TEXT = re.compile(
    r"\b(search\w*|quer(y|ies)|keywords?|text|messages?|summary|descriptions?|subject|comment|note"
    r"|question|reason|ticket|e-?mail|prompt|topic)\b",
    re.IGNORECASE,
)
_OF_LANGUAGES = {
    "sql": re.compile(r"\bSQL|\bsql\b"),
    "python": re.compile(r"\bpython\b", re.IGNORECASE),
    "shell": re.compile(r"\b(shell|bash|terminal|CLI)\b|\bcommand\b", re.IGNORECASE),
}
_EXAMPLE_WITH_A_COMMA = re.compile(r"""(?:['"]|e\.g\.,? |such as )[A-Z][\w .]{1,30}, [A-Z]""")
_UNSPACED = re.compile(f"[{UNSPACED}]{{6}}")
_REFERENCE = re.compile(r"[A-Za-z]+[-_]?\d[\w-]*|\d{5,}")
_GIVEN = 0.5
_CASE_ONLY = 0.15
_DESCRIBED = 0.2
_PLURAL = 0.6
_LONGER_NAME = 0.7


def string_distance(
    ours: str,
    theirs: str,
    schema: Schema,
    purpose: str,
    checker: ClaimChecker,
    stated: StatedValues,
) -> float:
    """`purpose` is the description of the tool."""
    if ours == theirs:
        return 0.0
    if any(keyword(schema, name) for name in _EXACT_KEYWORDS) or not (
        ours.strip() and theirs.strip()
    ):
        return 1.0
    both, described = (ours, theirs), str(keyword(schema, "description") or purpose)
    if language := _language_of(both, described):
        return program_distance(ours, theirs, language, checker.read_program)
    if any(map(_SYMBOLS.search, both)) and not all(map(_is_sentence, both)):
        return program_distance(ours, theirs, "text", checker.read_program)
    if ours.split() == theirs.split() and len(ours.split()) > 1:
        return 0.0
    if not is_free_text(both, described):
        return _of_names(ours, theirs, described, is_given=stated.lacks(ours) < _GIVEN)
    mine, other = (set(_literals(text)) for text in both)
    # One side alone may repeat a reference from the prompt. A missing limit changes the request.
    may_be_alone = {*mine, *filter(_REFERENCE.fullmatch, other)}
    is_changed = (mine - other and other - mine) or any(
        one not in may_be_alone or stated.lacks(one) >= _GIVEN for one in mine ^ other
    )
    return 1.0 if is_changed else distance_of_free_text(ours, theirs, checker)


def is_free_text(texts: Sequence[str], description: str) -> bool:
    """They read as language, or the tool says that it takes some. A name is not free text."""
    if all(_is_a_name(text) for text in texts) or any(word_count(text) < 2 for text in texts):
        return False
    return any(map(_is_sentence, texts)) or _OF_TEXT.search(description) is not None


def _language_of(texts: Sequence[str], description: str) -> str | None:
    found = (language_of_program(code) or named for code, named in map(unfenced, texts))
    language = next(filter(None, found), None)
    is_searched_for = language == "shell" and "search" in description.casefold()
    if (
        is_searched_for
        and not any(map(_SYMBOLS.search, texts))
        and not _OF_LANGUAGES["shell"].search(description)
    ):
        # As in "docker compose tutorial".
        return None
    if language or all(map(_is_sentence, texts)):
        return language
    return next((name for name, sign in _OF_LANGUAGES.items() if sign.search(description)), None)


def _is_sentence(text: str) -> bool:
    """It has the small words that hold a language together, such as "the", "is" and "for"."""
    if _UNSPACED.search(text):
        return True
    words = re.findall(r"(?<![\w/.:=-])[^\W\d_]+(?![\w/=-])", text[:2000])
    small = sum(not content_words(word) and not word.isupper() for word in words)
    return len(words) >= 3 and (small >= max(1, len(words) // 8) or text.rstrip()[-1] in ".?!")


def _is_a_name(text: str) -> bool:
    """Capitalised, but for a small word inside, as in "Bank of America"."""
    words = text.split()
    inside = [word for word in words[1:-1] if len(word) > 3]
    return all(not word[0].islower() for word in (words[0], *inside, words[-1]))


def _of_names(ours: str, theirs: str, description: str, is_given: bool) -> float:
    """Anna need not be Anna Berg. What follows a comma, as in "Paris, France", only describes."""
    if not all(
        re.fullmatch(r"[^\W\d_](?:[^\W\d_]|[ ,'’]|\.(?: |$))*", one) for one in (ours, theirs)
    ):
        return 1.0
    shorter, longer = sorted((ours.casefold(), theirs.casefold()), key=len)
    if shorter == longer:
        # Case is style in a word that the prompt gave, and matters in a key such as "aBcD".
        is_styled = all(
            w.islower() or w.istitle() or w.isupper() for w in f"{ours} {theirs}".split()
        )
        return _CASE_ONLY if is_styled and is_given else 1.0
    if longer.startswith(f"{shorter},") and longer.count(",") == shorter.count(",") + 1:
        # Unless the tool's own examples have that part, and it is the draft that lacks it.
        is_owed = len(ours) < len(theirs) and _EXAMPLE_WITH_A_COMMA.search(description)
        return 1.0 if is_owed else _DESCRIBED
    if longer in (f"{shorter}s", f"{shorter}es") and ours.islower():
        return _PLURAL
    return _LONGER_NAME if set(shorter.split()) < set(longer.split()) else 1.0


def _literals(text: str) -> list[str]:
    words = (word for word in re.sub(f"[{UNSPACED}]", " ", text).split() if len(word) < 500)
    found = (_LITERAL.search(word) for word in words)
    return [one[0].strip(".:!?#$€£").removesuffix(".00") for one in found if one]
