"""Reads a reply as sentences in lines, and says which lines stand under which."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from uncertainty_guard.text.layout import Form, read_blocks
from uncertainty_guard.text.sentences import Span, sentence_spans

_NUMBER = re.compile(r"(?i)\s*(?:> ?)?(?:\(?|step )(\d{1,3})[.):]")
_EMPHASISING_UNDERSCORE = re.compile(r"(?<![^\W_])_|_(?![^\W_])")
_UNDERLINE = re.compile(r"[^\S\n]*\n(={3,}|-{3,})[^\S\n]*$", re.MULTILINE)
_COLON = re.compile(r"[:：][*_ ]*\Z")


@dataclass(frozen=True, eq=False)
class Line:
    """One block. It may be several lines long if it is code."""

    start: int
    """Where its marker starts, such as a bullet, with its indentation."""
    end: int
    form: Form
    sentences: tuple[Span, ...]
    indent: int
    number: Span | None
    """Where its number stands, in a numbered list."""
    heading_level: int
    introduces: bool


def read_lines(text: str) -> list[Line]:
    lines: list[Line] = []
    for block in read_blocks(text):
        start = max(text.rfind("\n", 0, block.start) + 1, lines[-1].end if lines else 0)
        marker, said = text[start : block.start], text[block.start : block.end]
        spans = sentence_spans(said) if block.form in ("prose", "item") else [(0, len(said))]
        number = _NUMBER.match(text, start, block.start)
        is_table_head = block.form == "heading" and not block.text
        level = (marker.count("#") or 7) * (block.form == "heading" and not is_table_head)
        if (
            underline := _UNDERLINE.match(text, block.end)
            if block.form == "prose" and len(spans) == 1
            else None
        ):
            level = 1 if underline[1][0] == "=" else 2
        lines.append(
            Line(
                start,
                underline.end(1) if underline else block.end,
                block.form,
                tuple((block.start + first, block.start + last) for first, last in spans),
                len(marker) - len(marker.lstrip()),
                number.span(1) if number else None,
                level,
                is_table_head or bool(_COLON.search(said)),
            )
        )
    return lines


def lines_under(lines: Sequence[Line], place: int) -> list[Line]:
    """The section of a heading, the items below an item, or what a lead-in introduces."""
    line, rest = lines[place], lines[place + 1 :]
    if line.heading_level:
        return list(
            takewhile(
                lambda one: (
                    not 0 < one.heading_level <= line.heading_level and one.form != "sources"
                ),
                rest,
            )
        )
    if line.form == "item":
        nested = takewhile(
            lambda one: (
                one.indent > line.indent
                or (bool(line.number) and one.form == "item" and not one.number)
            ),
            rest,
        )
        return list(nested)
    if not (line.introduces and rest):
        return []
    if rest[0].heading_level:
        return list(rest)
    kinds = ("row",) if line.form == "heading" else ("item", "row", "code")
    return [
        rest[0],
        *takewhile(
            lambda one: one.indent > 0 or (one.form in kinds and rest[0].form != "prose"), rest[1:]
        ),
    ]


def is_balanced(text: str) -> bool:
    marks = (text.count(mark) for mark in ("**", "*", "__", "`", '"', "~~"))
    pairs = (text.count(a) - text.count(b) for a, b in ("()", "[]", "“”"))
    has_lone_underscore = len(_EMPHASISING_UNDERSCORE.findall(text)) % 2
    return not (has_lone_underscore or any(count % 2 for count in marks) or any(pairs))
