"""Cuts a context, or another answer, into passages that each stand on their own."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from uncertainty_guard.claims.statements import Statement, Tongue, language_of, statement_of
from uncertainty_guard.text.layout import Block, read_blocks
from uncertainty_guard.text.scripts import word_count
from uncertainty_guard.text.segments import pieces_of
from uncertainty_guard.text.words.units import unit_names

_MOST_WORDS_OF_A_LABEL = 7
_LONG_ENOUGH_TO_TELL = 60
_SMALL_OBJECT = 200
_NUMBER_OF_PASSAGE = re.compile(r"(?i)\A(?:\[\w{1,8}\]|(?:passage|document|context) ?\d{0,3}:)\s*")
_SPEAKER = re.compile(r"([A-Z][\w ]{0,30}): ")
_UNPADDED_MINUTES = re.compile(r"(?<=\d:)(?=\d(?:-\d\d?:|$))")
_BLANK, _NO, _YES = ("null", "none", ""), ("false", "no"), ("true", "yes")


def read_passages(text: str) -> Iterator[Statement]:
    usual = language_of(text)
    for owner, run in groupby(read_blocks(text), lambda block: block.owner):
        yield from (_of_lines if owner < 0 else _of_object)(list(run), usual)


def _of_lines(blocks: list[Block], usual: Tongue) -> Iterator[Statement]:
    heading = ""
    for block in blocks:
        bare = _NUMBER_OF_PASSAGE.sub("", block.text)
        # A code fence in a source holds statements like any other text.
        form = "prose" if block.form == "code" else block.form
        language = language_of(bare) if len(bare) > _LONG_ENOUGH_TO_TELL else usual
        heading = heading if bare == block.text else ""
        speaker = _SPEAKER.match(bare) if form == "prose" else None
        for number, piece in enumerate(pieces_of(replace(block, text=bare, form=form), False)):
            if piece.text:
                label = speaker[1] if speaker and number else heading
                yield statement_of(piece.text, language, label, is_item=piece.form == "item")
        is_label = word_count(bare) <= _MOST_WORDS_OF_A_LABEL and bare.endswith((":", "："))
        if block.form == "heading" or is_label:
            heading = bare.strip("*:： ")[:80]


def _of_object(fields: list[Block], language: Tongue) -> Iterator[Statement]:
    """The passages of one JSON object.

    Short values stay together, so that each is beside the name of what it is about.
    """
    short: list[str] = []
    for field in fields:
        name, _, value = field.text.partition(": ") if ": " in field.text else ("", "", field.text)
        if name and value.lower() in _BLANK:
            yield Statement(f"{name}: unknown.", language, is_blank=True)
        elif name and value.lower() in _NO + _YES:
            yield Statement(f"{'No' if value.lower() in _NO else 'Has'} {name.lower()}.", language)
        elif len(value) > _SMALL_OBJECT // 2:
            for piece in pieces_of(replace(field, text=value, form="prose"), False):
                yield statement_of(piece.text, language, name.rpartition(" ")[0][:80])
        else:
            short.append(_short_field(name, _UNPADDED_MINUTES.sub("0", value)))
    # In a larger object, the first field most often says what the others are about.
    if len(whole := "; ".join(short)) > _SMALL_OBJECT:
        label = "" if re.search(r"\d:\d", short[0]) else short[0][:80]
        yield from (statement_of(f"{one}.", language, label * (one != short[0])) for one in short)
    elif short:
        yield statement_of(f"{whole}.", language)


def _short_field(name: str, value: str) -> str:
    """A field as text, with a unit in its name (price_eur) moved after the value.

    A name that ends in "no" gets "number" instead, so that it is not read as a denial.
    """
    start, _, last = name.rpartition(" ")
    if start and last.lower() in unit_names("en") and re.fullmatch(r"-?[\d.]+", value):
        return f"{start}: {value} {last}"
    return f"{start} number: {value}".strip() if last == "no" else f"{name}: " * bool(name) + value
