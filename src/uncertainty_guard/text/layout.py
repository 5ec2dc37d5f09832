"""Cuts a text into blocks by its layout: prose, headings, items, rows, fields, code and sources."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, zip_longest
from typing import Literal

from markdown_it import MarkdownIt

from uncertainty_guard.core.pacing import paced
from uncertainty_guard.programs.reading import unfenced
from uncertainty_guard.programs.recognition import language_of_program
from uncertainty_guard.text.cited import SOURCES_LABEL
from uncertainty_guard.text.fields import OPENS_OBJECT, end_of_data, is_data, read_fields

Form = Literal["prose", "heading", "item", "row", "field", "code", "sources", "reasoning"]

_THOUGHT = r"think|thinking|reasoning|thought|thoughts|scratchpad|reflection"
_OPENS_THOUGHT = re.compile(rf"<(?:{_THOUGHT})>|\[(?:{_THOUGHT})\]", re.IGNORECASE)
_CLOSES_THOUGHT = re.compile(rf"</(?:{_THOUGHT})>|\[/(?:{_THOUGHT})\]", re.IGNORECASE)
# It finds headings and fences. Every other line is kept whatever it makes of it, since it drops a
# row's extra cells and takes "1998." for a marker. Its rule for quotes takes quadratic time.
_RULES = ["fence", "heading", "hr", "lheading", "list"]
_MARKDOWN = MarkdownIt("zero").enable(_RULES).disable("inline")
_QUOTE_MARKS = re.compile(r"(?m)^[ >]*>|\r")
_DATA = re.compile(rf'(?m)(?:^|(?<=: )|(?<=\}}, )){OPENS_OBJECT}|\A\[\s{{0,40}}(?=")')
_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_BOLD_LINE = re.compile(r"\*\*[^*]{1,80}[^*.!?。]\*\*:?(?: ?\[\d+\])?")
_BULLET = re.compile(r"(?:> ?)?(?:[-*•+·–]|\(?\d{1,3}[.)]|(?i:step) \d{1,2}[:.])\s+(?=\S)|•")
_RULE = re.compile(r"[-=_*|:\s]{3,}|,")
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
    level: int = 0
    """Of a heading: 1 to 6, or 7 for a line in bold. The head of a table has none."""


def read_blocks(text: str) -> list[Block]:
    blocks: list[Block] = []
    at = 0
    for start, end in thoughts(text):
        blocks += [*_visible(text, at, start), Block(start, end, "reasoning", "")]
        at = end
    return _with_sources([*blocks, *paced(_visible(text, at, len(text)))])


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


def _visible(text: str, start: int, end: int, is_fenced: bool = False) -> Iterator[Block]:
    piece = text[start:end]
    offsets = [*accumulate((len(line) + 1 for line in piece.split("\n")), initial=start)]
    tokens = _MARKDOWN.parse(_QUOTE_MARKS.sub(lambda marks: " " * len(marks[0]), piece) + "\n")
    has_fence = is_fenced or any(token.type == "fence" for token in tokens)
    if not has_fence and language_of_program(unfenced(piece)[0]):
        first, last = end - len(piece.lstrip()), start + len(piece.rstrip())
        yield Block(first, last, "code", piece.strip("\n").rstrip())
        return
    levels: dict[int, int] = {}
    for token in tokens:
        top, bottom = token.map or (0, 0)
        if token.type == "heading_open" and bottom - top <= 2:
            line = text[offsets[top] : offsets[top + 1] - 1].rstrip()
            # A sentence over a rule is no heading.
            if "#" in token.markup or not line.endswith((".", "!", "。")):
                levels[offsets[top] + len(line)] = int(token.tag[1])
        elif token.type == "fence":
            yield from _unfenced(text, start, offsets[top], levels)
            start = min(offsets[bottom] - 1, end)
            if is_fenced or _is_code(token.content, token.info.strip().lower()):
                yield Block(offsets[top], start, "code", text[offsets[top] : start].strip())
            else:
                body_end = offsets[top + 1 + token.content.count("\n")]
                yield from _visible(text, offsets[top + 1], min(body_end, end), is_fenced=True)
    yield from _unfenced(text, start, end, levels)


def _is_code(body: str, language: str) -> bool:
    if language not in _NOT_CODE and language_of_program(body):
        return True
    if language in _NOT_CODE or (language in _OF_DATA and is_data(body)):
        return False
    return bool(language) or not _PROSE.fullmatch(body)


def _unfenced(text: str, start: int, end: int, levels: dict[int, int]) -> Iterator[Block]:
    piece, at = text[start:end], 0
    while opening := _DATA.search(piece, at):
        base = start + opening.start()
        yield from _lines(text, start + at, base, levels)
        at = end_of_data(piece, opening.start())
        for field in read_fields(piece[opening.start() : at]):
            said = f"{field.name}: {field.value}" if field.name else field.value
            yield Block(base + field.start, base + field.end, "field", said, base + field.owner)
    yield from _lines(text, start + at, end, levels)


def _lines(text: str, start: int, end: int, levels: dict[int, int]) -> Iterator[Block]:
    """`levels` has each heading's level, by the offset of its end."""
    lines = [_marked(line, levels.get(line.end(), 0)) for line in _LINE.finditer(text, start, end)]
    at = 0
    while at < len(lines):
        separator, stop = _separator(lines[at]), at + 1
        width = len(_cells(lines[at], separator)) if separator else 0
        while separator and stop < len(lines) and separator in (line := lines[stop]).text:
            is_apart = line.form != "prose" or text.count("\n", lines[stop - 1].end, line.start) > 1
            if is_apart or (separator != "|" and len(_cells(line, separator)) != width):
                break
            stop += 1
        kept = [line for line in lines[at:stop] if not _RULE.fullmatch(line.text)]
        is_ruled = len(kept) < stop - at
        yield from _rows(kept, separator, is_ruled) if len(kept) > 1 else kept
        at = stop


def _marked(line: re.Match[str], level: int) -> Block:
    level = level or (7 if _BOLD_LINE.fullmatch(line[0]) else 0)
    bullet = None if _RULE.fullmatch(line[0]) else _BULLET.match(line[0])
    said = line[0][bullet.end() :] if bullet else line[0]
    if level and not bullet:
        said = said.lstrip("> ").lstrip("#").lstrip() or said
        return Block(line.end() - len(said), line.end(), "heading", said, level=level)
    return Block(line.end() - len(said), line.end(), "item" if bullet else "prose", said)


def _separator(line: Block) -> str:
    """Of the table that this line could open."""
    if line.form != "prose":
        return ""
    if line.text.count("|") > 1 or " | " in line.text:
        return "|"
    is_packed = _PACKED_COMMA.search(line.text) and ", " not in line.text
    return "\t" if "\t" in line.text else "," if is_packed else ""


def _cells(line: Block, separator: str) -> list[str]:
    if separator == "|":
        return re.split(r"(?<!\\)\|", line.text.removeprefix("|").removesuffix("|"))
    try:
        return next(csv.reader([line.text], delimiter=separator), [])
    except csv.Error:
        return [line.text]


def _rows(lines: list[Block], separator: str, is_ruled: bool) -> Iterator[Block]:
    head, *_ = table = [[cell.strip() for cell in _cells(line, separator)] for line in lines]
    # A first row that holds a number is more likely data than the names of the columns.
    is_header = is_ruled or not any(cell.lstrip("#$€£-")[:1].isdigit() for cell in head)
    # With its capital, the name of a column would be read as the name of a thing.
    names = [(name.lower() if name.istitle() else name)[:200] for name in head if is_header]
    if is_header:
        yield replace(lines[0], form="heading", text="")
    for line, cells in zip(lines[is_header:], table[is_header:], strict=True):
        named = zip_longest(names[: len(cells)], cells, fillvalue="")
        said = "; ".join(f"{name}: {cell}" if name else cell for name, cell in named if cell)
        yield replace(line, form="row", text=said)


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
