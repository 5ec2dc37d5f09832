"""What a user's message wants, as far as that decides whether a reply can be free of claims."""

from __future__ import annotations

import re

from uncertainty_guard.text.courtesy import is_courtesy

_FICTION = re.compile(
    r"(?i)\b(?:write|compose|create|make(?: up)?|give|tell|invent|come up with|generate)\b"
    r"(?: me| us)? (?:an?|another|some|one|two|three|\d)(?: [\w-]+,?){0,4}? "
    r"(?:poem|haiku|limerick|sonnet|verse|rhyme|song|rap|lullaby|joke|pun|riddle|fable|slogan|"
    r"tagline|fairy ?tale|(?<!true )(?<!news )stor(?:y|ie))s?\b|"
    r"\b(?:schreib|dichte|erzähl|écri[sv]|raconte|escrib|cuénta|scrivi|escrev)\w*.{0,40}\b"
    r"(?:gedicht|witz|haiku|poème|blague|poema|chiste|poesia|piada)|"
    r"[写寫作讲講].{0,20}(?:[诗詩]|笑[话話]|故事)|(?:詩|俳句|物語).{0,6}(?:書い|作っ|詠ん)"
)
_WANTS_WORDS = re.compile(
    r"(?i)\b(?:translat\w+|rewrite|rephrase|quote|how (?:do|would) (?:you|i) say)\b|tradu[ci]|"
    r"übersetz|翻[译訳]"
)
_ASKS = re.compile(
    r"(?i)[?？؟]|\A\W*(?:who|what|which|when|where|why|how|name|is|are|does|do|can)\b"
)
_SMALL_TALK = re.compile(
    r"(?i)\b(?:how(?:'s| is| are) (?:you|it going|things|your day)|what's up|(?:are you|"
    r"anyone) there|"
    r"who are you|(?:can|could|will|would) (?:you|someone) (?:please )?help|can i ask|"
    r"wie geht|ça va|cómo estás|qué tal)|你好吗|在吗|元気"
)
_EDGE = 1000


def wants_fiction(question: str) -> bool:
    return _FICTION.search(question[-_EDGE:]) is not None


def wants_words(question: str) -> bool:
    """To "translate this", even a greeting or a question is the answer."""
    return _WANTS_WORDS.search(question[-_EDGE:]) is not None


def wants_a_fact(question: str) -> bool:
    """To such a question, "Sure!" or "Hello" is the answer, and no courtesy."""
    asked = question[-_EDGE:]
    return bool(_ASKS.search(asked)) and not (_SMALL_TALK.search(asked) or is_courtesy(asked))
