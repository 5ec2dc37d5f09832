"""Cuts a source into passages that each stand on their own."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from uncertainty_guard.core.sources import Source
from uncertainty_guard.reading.split import bounded_sentences, plain_text
from uncertainty_guard.text.cited import NAMES_A_SOURCE
from uncertainty_guard.text.layout import Block, read_blocks
from uncertainty_guard.text.scripts import encodable, word_count

_MOST_WORDS_OF_A_HEADING = 7
_LONGEST_HEADING = 100
_SMALL_OBJECT = 240
_LABEL = re.compile(
    rf"(?:\[(?:{NAMES_A_SOURCE} ?)?([^\[\]\n]{{1,80}})\](?!\()|"
    rf"{NAMES_A_SOURCE} ?#?(\d{{1,3}}) ?[:.)]|"
    r"""<\w+ [^<>]{0,80}?(?:id|index|name|source)=["']?([^"'<> ]{1,80})[^<>]{0,200}>)[:\s]*""",
    re.IGNORECASE,
)
_LABEL_KEYS = re.compile(r"(?i)(?:\w+ )?(?:id|source|file ?name|index)")
_BROKEN_WORD = re.compile(r"(?<=[a-z]) ?-\n(?=[a-z])")
_WRAPPED_LINE = re.compile(r"(?<=[a-z,])\n(?=[a-z]+ [a-z])")
_EMPTY = re.compile(r"(?<=:) ?\[\]|\A\s*(?:\[\]|\{\}|null|None)?\s*\Z")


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
    text = _WRAPPED_LINE.sub(" ", _BROKEN_WORD.sub("", _unescaped(encodable(source.text))))
    call = encodable(source.call)[: 2 * _LONGEST_HEADING]
    if call:
        text = _EMPTY.sub(' "nothing found"', text)
        call = f"{call} failed" if source.failed else call
    for owner, run in groupby(read_blocks(text), lambda block: block.owner):
        blocks = list(run)
        read = _of_lines(text, blocks, source) if owner < 0 else _of_object(blocks, source)
        for passage in read:
            heading = ", ".join(filter(None, [call, passage.heading]))
            yield replace(passage, heading=heading, label=passage.label or source.label)


def _unescaped(text: str) -> str:
    """`json.dumps` writes a letter such as ö as an escape."""
    if "\\u" not in text:
        return text
    return encodable(re.sub(r"(?:\\u[0-9a-fA-F]{4})+", lambda m: json.loads(f'"{m[0]}"'), text))


def _of_lines(text: str, blocks: Sequence[Block], source: Source) -> Iterator[Passage]:
    heading = label = ""
    for block in blocks:
        said = block.text if block.form == "row" else text[block.start : block.end]
        if marked := _LABEL.match(said):
            heading, label = "", next(filter(None, marked.groups()))
            said = said[marked.end() :]
        said = plain_text(said)
        is_short = word_count(said) <= _MOST_WORDS_OF_A_HEADING
        if block.text and (block.form == "heading" or (is_short and said.endswith((":", "：")))):
            heading = said.strip("*:： ")[:_LONGEST_HEADING]
            yield Passage(said, source, "", label)
            continue
        spans = [(0, len(said))] if block.form == "row" else bounded_sentences(said)
        yield from (Passage(said[start:end], source, heading, label) for start, end in spans)


def _of_object(fields: Sequence[Block], source: Source) -> Iterator[Passage]:
    """Short values stay together, so that each is beside the name of what it is about."""
    named = [one.text.partition(": ") if ": " in one.text else ("", "", one.text) for one in fields]
    label = next((value for name, _, value in named if _LABEL_KEYS.fullmatch(name)), "")[:80]
    short = [one.text for one in fields if len(one.text) <= _SMALL_OBJECT // 2]
    # The first field most often says what the others are about.
    heading = short[0][:_LONGEST_HEADING] if short else ""
    if short and len(whole := "; ".join(short)) <= _SMALL_OBJECT:
        yield Passage(whole, source, "", label)
    else:
        yield from (
            Passage(one, source, heading if n else "", label) for n, one in enumerate(short)
        )
    for field, (_, _, value) in zip(fields, named, strict=True):
        if len(field.text) > _SMALL_OBJECT // 2:
            for inner in _of_lines(value, read_blocks(value), source):
                yield Passage(inner.text, source, inner.heading or heading, label or inner.label)
