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
        after = lines[-1].end if lines else 0
        start = max(text.rfind("\n", after, block.start) + 1, after)
        marker, said = text[start : block.start], text[block.start : block.end]
        spans = sentence_spans(said) if block.form in ("prose", "item") else [(0, len(said))]
        number = _NUMBER.match(text, start, block.start)
        underline = _UNDERLINE.match(text, block.end) if block.level and not marker else None
        lines.append(
            Line(
                start,
                underline.end(1) if underline else block.end,
                block.form,
                tuple((block.start + first, block.start + last) for first, last in spans),
                len(marker) - len(marker.lstrip()),
                number.span(1) if number else None,
                block.level,
                (block.form == "heading" and not block.level) or bool(_COLON.search(said)),
            )
        )
    return lines


def lines_under(lines: Sequence[Line], place: int) -> list[Line]:
    """The section of a heading, the items below an item, or what a lead-in introduces."""
    line, rest = lines[place], lines[place + 1 :]
    if line.heading_level:
        ends = range(1, line.heading_level + 1)
        return list(takewhile(lambda x: x.heading_level not in ends and x.form != "sources", rest))
    if line.form == "item":
        return list(takewhile(lambda one: _is_nested(one, line), rest))
    if not (line.introduces and rest):
        return []
    if rest[0].heading_level:
        return list(rest)
    kinds: tuple[Form, ...] = ("row",) if line.form == "heading" else ("item", "row", "code")
    kinds = () if rest[0].form == "prose" else kinds
    return [rest[0], *takewhile(lambda one: one.indent > 0 or one.form in kinds, rest[1:])]


def _is_nested(line: Line, item: Line) -> bool:
    is_bullet = line.form == "item" and not line.number
    return line.indent > item.indent or (bool(item.number) and is_bullet)


def is_balanced(text: str) -> bool:
    marks = (text.count(mark) for mark in ("**", "*", "__", "`", '"', "~~"))
    pairs = (text.count(a) - text.count(b) for a, b in ("()", "[]", "“”"))
    has_lone_underscore = len(_EMPHASISING_UNDERSCORE.findall(text)) % 2
    return not (has_lone_underscore or any(count % 2 for count in marks) or any(pairs))
