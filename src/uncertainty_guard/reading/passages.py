"""Cuts a source into passages that each stand on their own."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from uncertainty_guard.core.sources import Source
from uncertainty_guard.reading.records import Record, read_records
from uncertainty_guard.reading.split import bounded_sentences, plain_text
from uncertainty_guard.text.cited import NAMES_A_SOURCE
from uncertainty_guard.text.fields import in_words
from uncertainty_guard.text.layout import read_blocks
from uncertainty_guard.text.scripts import encodable, word_count

_MOST_WORDS_OF_A_HEADING = 7
_LONGEST_HEADING = 100
_LONGEST_ROW = 600
_LABEL = re.compile(
    rf"(?:\[(?:{NAMES_A_SOURCE} ?)?([^\[\]\n]{{1,80}})\](?!\()|"
    rf"{NAMES_A_SOURCE} ?#?(\d{{1,3}}) ?[:.)]|"
    r"""<\w+ [^<>]{0,80}?(?:id|index|name|source)=["']?([^"'<> ]{1,80})[^<>]{0,200}>)[:\s]*""",
    re.IGNORECASE,
)
_BROKEN_WORD = re.compile(r"(?<=[a-z]) ?-\n(?=[a-z])")
_WRAPPED_LINE = re.compile(r"(?<=[a-z,])\n(?=[a-z]+ [a-z])")
_EMPTY = re.compile(r"\s*+(?:\[\]|\{\}|null|None)?\s*")


@dataclass(frozen=True)
class Passage:
    text: str
    source: Source
    heading: str = ""
    """What it stands under: a heading, the first field of its object, or its call."""
    label: str = ""
    """The number, id or name by which a reply may cite it."""

    @property
    def in_full(self) -> str:
        return f"{self.heading}: {self.text}" if self.heading else self.text


def read_passages(source: Source) -> Iterator[Passage]:
    call = call_in_words(source)
    text = encodable(source.text)
    if call and _EMPTY.fullmatch(text):
        text = "Nothing was found."
    for part in read_records(text):
        for passage in _of_part(part, source):
            heading = ", ".join(filter(None, [call, passage.heading]))
            yield replace(passage, heading=heading, label=passage.label or source.label)


def call_in_words(source: Source) -> str:
    """It opens the heading of each passage of the call's result."""
    call = _unescaped(encodable(source.call[: 4 * _LONGEST_HEADING]))
    call = re.sub(r"""["{}]|(?<!\w)'|'(?!\w)""", "", call).replace("=", ": ").replace("(", " (", 1)
    call = in_words(call.removesuffix(" ()"))[: 2 * _LONGEST_HEADING]
    return f"{call} failed" if call and source.failed else call


def _of_part(part: str | Record, source: Source) -> Iterator[Passage]:
    if isinstance(part, str):
        yield from _of_text(_unescaped(part), source)
    elif part.is_prose:
        for inner in _of_text(part.text, source):
            heading = inner.heading or part.heading
            yield Passage(inner.text, source, heading, part.label or inner.label)
    else:
        yield Passage(part.text, source, part.heading, part.label)


def _unescaped(text: str) -> str:
    """`json.dumps` writes a letter such as ö as an escape."""
    if "\\u" not in text:
        return text
    return encodable(re.sub(r"(?:\\u[0-9a-fA-F]{4})+", lambda m: json.loads(f'"{m[0]}"'), text))


def _of_text(text: str, source: Source) -> Iterator[Passage]:
    text = _WRAPPED_LINE.sub(" ", _BROKEN_WORD.sub("", text))
    heading = label = ""
    for block in read_blocks(text):
        said = block.text if block.form in ("row", "field") else text[block.start : block.end]
        if marked := _LABEL.match(said):
            heading, label = "", next(filter(None, marked.groups()))
            said = said[marked.end() :]
        said = plain_text(said)
        is_short = word_count(said) <= _MOST_WORDS_OF_A_HEADING
        if block.text and (block.form == "heading" or (is_short and said.endswith((":", "：")))):
            heading = said.strip("*:： ")[:_LONGEST_HEADING]
            yield Passage(said, source, "", label)
            continue
        is_whole = block.form == "row" and len(said) <= _LONGEST_ROW
        spans = [(0, len(said))] if is_whole else bounded_sentences(said)
        yield from (Passage(said[start:end], source, heading, label) for start, end in spans)
