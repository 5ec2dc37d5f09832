"""Lays a claim and its nearest passages out as the two texts that a model reads."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from uncertainty_guard.reading.index import Witness
from uncertainty_guard.reading.passages import Passage, call_in_words
from uncertainty_guard.reading.split import Statement
from uncertainty_guard.reading.words import content_words
from uncertainty_guard.text.scripts import encodable, word_count

_LEAST_CHARS, _MOST_CHARS = 400, 760
_LONGEST_QUESTION = 200
_LONGEST_CLAIM = 700
_BARE_WORDS = 6
"""A claim that is no longer may mean nothing without the question."""
_FRAGMENT_WORDS = 2
_LONGEST_OPENING = 30
_ITEM_WORDS, _TITLE_WORDS = 14, 7
_LINK = re.compile(r"https?://([^\s/;)]+)[^\s;)]*")
"""A link is cut to its host. The rest costs many tokens, and is checked exactly elsewhere."""


@dataclass(frozen=True)
class Pair:
    premise: str
    lead: str
    """What the claim needs before it to make sense: its heading, or the question."""
    claim: str
    passages: tuple[Passage, ...]

    @property
    def hypothesis(self) -> str:
        return self.lead + self.claim


def pair_of(question: str, claim: Statement, witness: Witness, most_chars: int = 0) -> Pair:
    """Without `most_chars`, a longer claim gets more passages."""
    said = " ".join(_LINK.sub(r"\1", encodable(claim.plain))[:_LONGEST_CLAIM].split())
    asked = " ".join(encodable(question[-_LONGEST_QUESTION:]).split())
    lead = _lead(asked, claim, word_count(said))
    topic = f"{claim.heading} {claim.before or asked}"
    room = most_chars or min(_MOST_CHARS, _LEAST_CHARS + 2 * len(said))
    passages = witness.nearest(lead + said, topic, room)
    premise = _joined(witness.in_order(passages))
    if asked and passages and passages[0].source.kind == "answer":
        # Another model's answer may be bare too.
        premise = f"{_as_question(asked)} {premise}"
    return Pair(premise, lead, said, tuple(passages))


def _lead(asked: str, claim: Statement, words: int) -> str:
    if claim.heading and claim.form != "prose":
        is_a_title = claim.form == "field" or word_count(claim.heading) <= _TITLE_WORDS
        return f"{claim.heading.rstrip(':： ')}: " if is_a_title and words <= _ITEM_WORDS else ""
    if asked and words <= _BARE_WORDS and len(claim.before) <= _LONGEST_OPENING:
        # A claim that repeats the question needs none, and a model would take it for support.
        repeats = words > _FRAGMENT_WORDS and content_words(claim.plain) & content_words(asked)
        return "" if repeats else f"{_as_question(asked)} "
    return ""


def _as_question(asked: str) -> str:
    return f"{asked}?" if asked[-1].isalnum() else asked


def _joined(passages: Sequence[Passage]) -> str:
    """A call is named once, and so is a heading."""
    parts = []
    for call, results in groupby(passages, lambda passage: call_in_words(passage.source)):
        parts.append(f"{call}:" if call else "")
        for heading, run in groupby(results, lambda passage: passage.heading):
            title = heading.removeprefix(call).lstrip(", ")
            if title and parts[-1].rstrip(".:： ") != title:
                parts.append(f"{title}:")
            parts += [f"{one.text}." if one.text[-1:].isalnum() else one.text for one in run]
    return " ".join(_LINK.sub(r"\1", " ".join(parts)).split())
