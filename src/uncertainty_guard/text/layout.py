"""Cuts a text into blocks by its layout: prose, headings, items, rows, fields, code and sources."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, zip_longest
from typing import Literal

from uncertainty_guard.programs.reading import unfenced
from uncertainty_guard.programs.recognition import language_of_program
from uncertainty_guard.text.citations import SOURCES_LABEL
from uncertainty_guard.text.fields import OPENS_OBJECT, is_data, read_fields

Form = Literal["prose", "heading", "item", "row", "field", "code", "sources", "reasoning"]

_THOUGHT = r"think|thinking|reasoning|thought|thoughts|scratchpad|reflection"
_OPENS_THOUGHT = re.compile(rf"<(?:{_THOUGHT})>|\[(?:{_THOUGHT})\]", re.IGNORECASE)
_CLOSES_THOUGHT = re.compile(rf"</(?:{_THOUGHT})>|\[/(?:{_THOUGHT})\]", re.IGNORECASE)
_FENCE = re.compile(r"^[ \t]*```([\w+#-]*)[ \t]*\n(.*?)(?:^[ \t]*```[ \t]*$|\Z)", re.M | re.S)
_DATA = re.compile(rf'(?m)(?:^|(?<=: )){OPENS_OBJECT}|\A\[\s{{0,40}}(?=")')
_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_HEADING = re.compile(r"#{1,6} +(?=\S)|(?=\*\*[^*]{1,80}[^*.!?。]\*\*:?(?: ?\[\d+\])?$)")
_BULLET = re.compile(r"(?:> ?)?(?:[-*•+·–]|\(?\d{1,3}[.)]|(?i:step) \d{1,2}[:.])\s+(?=\S)|•")
_RULE = re.compile(r"[|:\s]*[-=_*]{2}[-=_*|:\s]*")
_PACKED_COMMA = re.compile(r"[^\s\d],\S|\S,[^\s\d]")
_READS_AS_A_SENTENCE = re.compile(r"\b(?:is|are|was|were|has|have|will|can|must)\b|(?: [a-z]+){4}")
_PROSE = re.compile(r"\s*[A-Z][^=(){}<>;$/\\|_#]*[a-z][.!]\s*")
_OF_DATA = ("", "json", "jsonl", "json5", "python")
_NOT_CODE = ("csv", "tsv", "markdown", "md", "text", "txt")


@dataclass(frozen=True)
class Block:
    start: int
    end: int
    form: Form
    text: str
    """What it says. A row has the names of its columns, and a field has its key."""
    owner: int = -1
    """The same for the fields of one object."""


def read_blocks(text: str) -> list[Block]:
    blocks: list[Block] = []
    at = 0
    for start, end in thoughts(text):
        blocks += [*_visible(text, at, start), Block(start, end, "reasoning", "")]
        at = end
    return _with_sources([*blocks, *_visible(text, at, len(text))])


def without_asides(text: str) -> str:
    """The text without its hidden reasoning and its list of sources, unless that is all of it."""
    asides = [block for block in read_blocks(text) if block.form in ("reasoning", "sources")]
    ends = [0, *(block.end for block in asides)]
    # The marker of a listed source stands before its block.
    starts = [
        max(end, text.rfind("\n", end, block.start)) if block.form == "sources" else block.start
        for end, block in zip(ends, asides, strict=False)
    ]
    kept = "".join(text[a:b] for a, b in zip(ends, [*starts, len(text)], strict=True))
    return kept.strip() or text.strip()


def thoughts(text: str) -> Iterator[tuple[int, int]]:
    """Spans of hidden reasoning. They open a reply: anywhere else, a reader sees the text."""
    at = 0
    for closing in _CLOSES_THOUGHT.finditer(text):
        opening = _OPENS_THOUGHT.search(text, at, closing.start())
        if opening and not text[at : opening.start()].strip():
            yield opening.start(), closing.end()
        elif at == 0 and not opening and "\n" in text[closing.start() - 1 : closing.end() + 1]:
            # Some servers leave out the tag that opens it.
            yield 0, closing.end()
        else:
            return
        at = closing.end()


def _visible(text: str, start: int, end: int) -> Iterator[Block]:
    at, piece = 0, text[start:end]
    for fence in _FENCE.finditer(piece):
        yield from _unfenced(piece[at : fence.start()], start + at)
        if not _is_code(fence[2], fence[1].lower()):
            yield from _unfenced(fence[2], start + fence.start(2))
        else:
            yield Block(start + fence.start(), start + fence.end(), "code", fence[0].strip())
        at = fence.end()
    if at == 0 and language_of_program(unfenced(piece)[0]):
        yield Block(
            end - len(piece.lstrip()),
            start + len(piece.rstrip()),
            "code",
            piece.strip("\n").rstrip(),
        )
    else:
        yield from _unfenced(piece[at:], start + at)


def _is_code(body: str, language: str) -> bool:
    if language not in _NOT_CODE and language_of_program(body):
        return True
    if language in _NOT_CODE or (language in _OF_DATA and is_data(body)):
        return False
    return bool(language) or not _PROSE.fullmatch(body)


def _unfenced(text: str, offset: int) -> Iterator[Block]:
    first = _DATA.search(text)
    if first is None:
        yield from _lines(text, offset)
        return
    end = max(text.rfind("}"), text.rfind("]") if "[" in first[0] else 0) + 1
    end = end if end > first.end() else len(text)
    data = text[first.start() : end]
    yield from _lines(text[: first.start()], offset)
    base = offset + first.start()
    for field in read_fields(data):
        said = f"{field.name}: {field.value}" if field.name else field.value
        yield Block(base + field.start, base + field.end, "field", said, base + field.owner)
    yield from _lines(text[end:], offset + end)


def _lines(text: str, offset: int) -> Iterator[Block]:
    lines = [
        Block(offset + line.start(), offset + line.end(), "prose", line[0])
        for line in _LINE.finditer(text)
        if not _RULE.fullmatch(line[0])
    ]
    for (separator, _), group in groupby(lines, _table_shape):
        run = list(group)
        yield from _rows(run, separator) if separator and len(run) > 1 else map(_marked, run)


def _table_shape(line: Block) -> tuple[str, int]:
    if line.text.count("|") > 1 or " | " in line.text:
        return "|", 0
    if "\t" in line.text and not _BULLET.match(line.text):
        return "\t", line.text.count("\t")
    is_packed = len(line.text) < 1000 and _PACKED_COMMA.search(line.text) and ", " not in line.text
    return (",", line.text.count(",")) if is_packed and "\r" not in line.text else ("", 0)


def _rows(lines: list[Block], separator: str) -> Iterator[Block]:
    def cells(line: Block) -> list[str]:
        bare = line.text.strip("|")
        found = next(csv.reader([bare], strict=False)) if separator == "," else None
        return [cell.strip() for cell in found or bare.split(separator)]

    # A first row that holds a number is more likely data than the names of the columns.
    is_header = separator == "|" or not any(cell[:1].isdigit() for cell in cells(lines[0]))
    # With its capital, the name of a column would be read as the name of a thing.
    names = [name.lower() if name.istitle() else name for name in cells(lines[0]) if is_header]
    if is_header:
        yield replace(lines[0], form="heading", text="")
    for line in lines[is_header:]:
        named = zip_longest(names, cells(line), fillvalue="")
        said = "; ".join(f"{name}: {cell}" if name else cell for name, cell in named if cell)
        yield replace(line, form="row", text=said)


def _marked(line: Block) -> Block:
    heading = _HEADING.match(line.text)
    if marker := heading or _BULLET.match(line.text):
        form: Form = "heading" if heading else "item"
        return Block(line.start + marker.end(), line.end, form, line.text[marker.end() :])
    return line


def _with_sources(blocks: list[Block]) -> list[Block]:
    """A list of sources follows an answer, and ends at the first line that reads as a sentence."""
    marked: list[Block] = []
    is_listing = False
    for block in blocks:
        is_line = block.form in ("prose", "heading", "item")
        opens = bool(marked) and block.form != "item" and SOURCES_LABEL.match(block.text)
        goes_on = is_listing and (block.form == "item" or block.text.startswith(("[", "http")))
        is_listing = (
            is_line and bool(opens or goes_on) and not _READS_AS_A_SENTENCE.search(block.text)
        )
        marked.append(replace(block, form="sources") if is_listing else block)
    return marked
