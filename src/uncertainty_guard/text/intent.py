"""Tells what a user's message asks for, which decides whether a reply can be free of claims."""

from __future__ import annotations

import re

from uncertainty_guard.text.courtesy import is_courtesy
from uncertainty_guard.text.scripts import word_count

_SOME = r"(?:an?|another|some|one|two|three|\d)(?: [\w-]+,?){0,4}? "
_ASKS_FOR_MORE = re.compile(
    r"(?i)\b(?:whether|explain\w*|(?:and|then|also) (?:tell|answer|say))\b|[.!:,] +(?:wh|"
    r"how)\w* .*\?"
)
_EDITS = re.compile(
    r"(?i)(?:\A|[\n.:] ?)\W*(?:please |can you |could you )?"
    r"(?:change|rewrite|fix|correct|edit|update|replace|revise|fact-?check|proofread|refute)\b"
)
_FICTION = re.compile(
    r"(?i)\b(?:(?:write|compose|create|make(?: up)?|invent|come up with|generate)(?: me| us)? "
    rf"{_SOME}(?:poem|haiku|limerick|sonnet|verse|rhyme|song|rap|lullaby|joke|pun|riddle|fable|"
    r"slogan|tagline|fairy ?tale|(?<!true )(?<!news )stor(?:y|ie))|"
    rf"(?:tell|give)(?: me| us)? {_SOME}(?:poem|haiku|limerick|joke|pun|riddle|(?<!true )story))"
    r"s?(?=\W*$|[,.!?]| (?:about|on|for|of|in|with|to|where|please)\b)|"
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
    """Whether a poem, a story or a joke is all that is asked for."""
    asked = question[-_EDGE:]
    return bool(_FICTION.search(asked)) and not _ASKS_FOR_MORE.search(asked)


def wants_an_edit(request: str) -> bool:
    """Whether a text is to be changed, so that the reply is meant to differ from it."""
    return _EDITS.search(request[:_EDGE]) is not None


def wants_words(question: str) -> bool:
    """Whether a wording is asked for, as in "translate this". Then even a greeting answers."""
    return _WANTS_WORDS.search(question[-_EDGE:]) is not None


def wants_a_fact(question: str) -> bool:
    """Whether a real question is asked. Then "Sure!" is an answer, and not a courtesy."""
    asked = question[-_EDGE:]
    is_small_talk = _SMALL_TALK.search(asked) and word_count(_SMALL_TALK.sub("", asked)) < 4
    return bool(_ASKS.search(asked)) and not (is_small_talk or is_courtesy(asked))
