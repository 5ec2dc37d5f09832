"""Cuts a reply into statements. Every part is one, until a reader finds that it asserts nothing."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

from uncertainty_guard.core.pacing import paced
from uncertainty_guard.core.remembered import remembered
from uncertainty_guard.text.cited import citations_in
from uncertainty_guard.text.cutting import edited
from uncertainty_guard.text.fields import in_words
from uncertainty_guard.text.layout import Block, Form, read_blocks
from uncertainty_guard.text.scripts import encodable
from uncertainty_guard.text.sentences import Span, sentence_spans

_MOST_BYTES = 600
"""A longer sentence is cut up, so that a model can read all of it."""
_LONGEST_HEADING = 120
_EMPHASIS = re.compile(r"(?<![\w*])\*\*(?=\S)|(?<=[^\s*])\*\*(?![\w*])|(?<=[^\x00-\x7f])\*\*")
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\(\S{1,500}\)")


@dataclass(frozen=True)
class Statement:
    """A sentence, a list item, a table row, a field or a block of code."""

    start: int
    end: int
    text: str
    """As it was written. A row has the names of its columns, and a field has its key."""
    form: Form = "prose"
    heading: str = ""
    """The heading or lead-in that it stands under."""
    before: str = ""
    """The sentence before it, which says what a pronoun means."""
    field: str = ""
    """For a value of an object, its path. Such a statement has no offsets."""

    @remembered
    def plain(self) -> str:
        """Its words, without emphasis, citation marks and the targets of links."""
        if self.form == "code":
            return self.text
        marks = [(one.start, one.end, "") for one in citations_in(self.text) if one.is_aside]
        return plain_text(edited(self.text, marks)) or self.text


def plain_text(text: str) -> str:
    return _EMPHASIS.sub("", _LINK.sub(r"\1", html.unescape(text))).strip(" ,")


def split_reply(text: str) -> list[Statement]:
    return list(_split(text))


# One check asks for its draft's statements several times.
@lru_cache(maxsize=64)
def _split(text: str) -> list[Statement]:
    text = encodable(text)
    statements: list[Statement] = []
    heading = lead_in = before = ""
    for block in read_blocks(text):
        lead_in = lead_in if block.form in ("item", "row", "code") else ""
        heading = "" if block.form == "heading" and block.text else heading
        for start, end, said in paced(_pieces(text, block)):
            above = (lead_in or heading)[-_LONGEST_HEADING:]
            statements.append(Statement(start, end, said, block.form, above, before))
            before = "" if block.form == "code" else statements[-1].plain
        if block.form == "heading" and block.text:
            heading = before
        elif block.form == "prose" and before.endswith((":", "：")):
            lead_in = before
    return statements


def split_object(name: str, value: Any) -> list[Statement]:
    """A statement for each value, or for each sentence of a long one."""
    return [
        Statement(0, 0, f"{_named(path)}: {said[start:end]}", "field", owner, field=".".join(path))
        for path, owner, leaf in _leaves((name,), value, "")
        for said in [encodable(leaf) if isinstance(leaf, str) else json.dumps(leaf)]
        for start, end in (bounded_sentences(said) if len(said) > 100 else [(0, len(said))])
    ]


def bounded_sentences(text: str) -> Iterator[Span]:
    for sentence in sentence_spans(text):
        yield from _bounded(text, *sentence)


def _pieces(text: str, block: Block) -> Iterator[tuple[int, int, str]]:
    if block.form == "code":
        yield block.start, block.end, block.text
    elif block.form in ("row", "field"):
        # Its text is rewritten, so its pieces all get the block's offsets.
        for start, end in _bounded(block.text, 0, len(block.text)):
            yield block.start, block.end, block.text[start:end]
    else:
        written = text[block.start : block.end]
        for start, end in _with_their_citations(written):
            yield block.start + start, block.start + end, written[start:end]


def _with_their_citations(text: str) -> list[Span]:
    """A citation that follows the full stop belongs to the sentence before it."""
    spans: list[Span] = []
    for start, end in bounded_sentences(text):
        marks = [(one.start, one.end, "") for one in citations_in(text[start:end]) if one.is_aside]
        is_bare = marks and not any(map(str.isalnum, edited(text[start:end], marks)))
        spans.append((spans.pop()[0] if is_bare and spans else start, end))
    return spans


def _bounded(text: str, start: int, end: int) -> Iterator[Span]:
    count = (len(text[start:end].encode(errors="replace")) - 1) // _MOST_BYTES + 1
    cuts = [start + (end - start) * step // count for step in range(1, count)]
    spaces = [text.rfind(" ", cut - 40, cut) + 1 or cut for cut in cuts]
    yield from pairwise([start, *spaces, end])


def _leaves(
    path: tuple[str, ...], value: Any, owner: str
) -> Iterator[tuple[tuple[str, ...], str, Any]]:
    """Each value, with the first field of the list item that it belongs to."""
    if isinstance(value, dict) and value:
        for number, (key, item) in enumerate(value.items()):
            yield from _leaves((*path, key), item, owner)
            if number == 0 and path[-1].isdecimal() and not isinstance(item, dict | list):
                owner = encodable(f"{in_words(key)}: {item}")[:_LONGEST_HEADING]
    elif isinstance(value, list) and value:
        for number, item in enumerate(value):
            yield from _leaves((*path, str(number)), item, owner)
    else:
        yield path, owner, value


def _named(path: tuple[str, ...]) -> str:
    keys = [in_words(key) for key in path[1:] if not key.isdecimal()]
    return encodable(" ".join(keys[-2:])) or "value"
