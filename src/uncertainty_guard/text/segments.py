"""Cuts a whole reply into segments, and marks each as a claim, a courtesy, a citation or such."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile, zip_longest
from typing import Literal

from uncertainty_guard.text.citations import SOURCE, without_citations
from uncertainty_guard.text.courtesy import closes_a_letter, is_courtesy, is_question_back
from uncertainty_guard.text.layout import Block, Form, read_blocks
from uncertainty_guard.text.refusal import after_caveat, declines, points_elsewhere
from uncertainty_guard.text.scripts import word_count
from uncertainty_guard.text.sentences import Span, sentence_spans

Kind = Literal[
    "claim", "courtesy", "question", "lead_in", "decline", "citation", "reasoning", "fiction"
]

_LONGEST = 500
"""A sentence with more characters than this is cut up, so that a model can read all of it."""
_LONGEST_IN_WIDE_LETTERS = 200
_LEAST_WORDS_OF_A_PART = 4
_MOST_WORDS_OF_A_LABEL = 7
_PART_BREAK = re.compile(
    r"(?:;|,? (?:but|whereas)|, (?:while|and(?= (?:i|we|you|he|she|it|they|there|this)\b))) |；"
)
_ENTITY = re.compile(r"&#?\w{2,8}$")
_EMPHASIS = re.compile(r"(?<![\w*])\*\*(?=\S)|(?<=[^\s*])\*\*(?![\w*])|(?<=[^\x00-\x7f])\*\*")
_LINK = re.compile(r"\[([^\[\]\n]{1,200})\]\((\S{1,500})\)")
_INLINE_NUMBER = re.compile(r"\d{1,2}[.)]\s+(?=\S)")
_ASSERTS = re.compile(
    r"(?i)\d|\b(?:is|are|was|were|has|have|had|will|can|cannot|must|not|no|never|only|free|"
    r"(?:un)?(?:safe|available|limited)|guaranteed|eligible|approved|refunded|accepted|allowed)\b"
)
_ANNOUNCES = re.compile(
    r"(?i)\b(?:here(?:'s|’s| is| are)|below|as follows|the following|(?:these|some|a few|"
    r"several|\d) "
    rf"(?:\w+ )?(?:steps|ways|tips|options|points|things)|summary of the {SOURCE})\b"
)
_COUNTS_ITSELF = r"(?! (?:\w+ )?(?:words|steps|ways|tips|options|points|things)\b)"
_MOST_WORDS_OF_A_SIGNATURE = 4


@dataclass(frozen=True)
class Segment:
    start: int
    end: int
    kind: Kind
    text: str
    """The segment's words, without citations or emphasis."""
    form: Form = "prose"
    label: str = ""
    """The heading or lead-in that the segment stands under, or the name of its field."""


def read_segments(text: str, question: str = "") -> list[Segment]:
    pieces = [piece for block in read_blocks(text) for piece in pieces_of(block)]
    segments: list[Segment] = []
    lead: Segment | None = None
    has_declined = is_signing = False
    for piece, following in zip_longest(pieces, pieces[1:]):
        if piece.form == "prose" and lead and lead.form != "heading" and lead is not segments[-1]:
            lead = None
        segment = replace(piece, kind=_kind(piece, question, following, has_declined))
        is_signing = is_signing and _is_a_name(piece.text)
        if segment.kind == "claim" and is_signing:
            segment = replace(segment, kind="courtesy")
        if segment.kind == "claim" and lead and piece.form != "field":
            segment = _under(lead, segment)
        if segment.kind == "claim" and segment.form in ("prose", "item"):
            segment = replace(segment, text=after_caveat(segment.text) or segment.text)
        has_declined |= segment.kind == "decline"
        is_signing |= closes_a_letter(piece.text)
        lead = segment if _introduces(piece) else lead
        segments.append(segment)
    return segments


def _under(lead: Segment, segment: Segment) -> Segment:
    # The items under "Could you tell me:" are questions too.
    if lead.kind == "question" and segment.form == "item" and _is_asked_for(segment.text):
        return replace(segment, kind="question")
    is_label = word_count(lead.text) <= _MOST_WORDS_OF_A_LABEL and not _ANNOUNCES.search(lead.text)
    return replace(segment, label=lead.text.rstrip(":： ") * is_label)


def _is_asked_for(item: str) -> bool:
    return not _ASSERTS.search(item) or bool(re.match(r"(?i)(?:wh\w+|how|if)\b\D*$", item))


def _is_a_name(line: str) -> bool:
    is_short = word_count(line) <= _MOST_WORDS_OF_A_SIGNATURE
    return is_short and not (_ASSERTS.search(line) or line.endswith((".", "!")))


def pieces_of(block: Block, in_parts: bool = True) -> Iterator[Segment]:
    """A block as sentences, and with `in_parts` as their independent parts."""
    if block.form in ("sources", "reasoning"):
        kind: Kind = "citation" if block.form == "sources" else "reasoning"
        yield Segment(block.start, block.end, kind, "", block.form)
    elif block.form == "code":
        yield Segment(block.start, block.end, "claim", block.text, "code")
    elif block.form in ("row", "field") or not block.text:
        # The text of a row or a field is rewritten, so its pieces all get the block's offsets.
        spans = [(0, len(block.text))] if len(block.text) < 200 else sentence_spans(block.text)
        for start, end in (part for span in spans for part in _bounded(block.text, *span)):
            said = _plain(block.text[start:end])
            name = (
                block.text.partition(": ")[0]
                if block.form == "field" and ": " in block.text
                else ""
            )
            yield Segment(block.start, block.end, "claim", said, block.form, name)
    else:
        for start, end in _spans(block.text, in_parts):
            number = _INLINE_NUMBER.match(block.text, start, end)
            form = "item" if number and block.form == "prose" else block.form
            start = number.end() if number else start
            said = _plain(block.text[start:end])
            yield Segment(block.start + start, block.start + end, "claim", said, form)


def _spans(line: str, in_parts: bool) -> Iterator[Span]:
    for sentence in sentence_spans(line):
        for start, end in _bounded(line, *sentence):
            for joint in _PART_BREAK.finditer(line, start, end) if in_parts else ():
                sides = line[start : joint.start()], line[joint.end() : end]
                is_nested = sides[0].count("(") > sides[0].count(")") or sides[0].count('"') % 2
                is_nested = is_nested or bool(_ENTITY.search(sides[0][-10:]))
                if min(map(word_count, sides)) >= _LEAST_WORDS_OF_A_PART and not is_nested:
                    yield start, joint.start()
                    start = joint.end()
            yield start, end


def _bounded(text: str, start: int, end: int) -> Iterator[Span]:
    # A letter of Chinese or Thai takes more of a model's tokens.
    longest = (
        _LONGEST
        if len(text[start:end].encode(errors="replace")) < 2 * (end - start)
        else _LONGEST_IN_WIDE_LETTERS
    )
    count = (end - start - 1) // longest + 1
    cuts = [start + (end - start) * step // count for step in range(1, count)]
    spaces = [max(text.rfind(" ", cut - 40, cut) + 1, 0) or cut for cut in cuts]
    yield from pairwise([start, *spaces, end])


def _plain(text: str) -> str:
    return _EMPHASIS.sub("", _LINK.sub(r"\1 (\2)", without_citations(html.unescape(text)))).strip(
        " ,"
    )


def _introduces(piece: Segment) -> bool:
    return piece.form == "heading" or piece.text.endswith((":", "："))


def _kind(piece: Segment, question: str, following: Segment | None, has_declined: bool) -> Kind:
    text = piece.text
    if piece.kind != "claim" or piece.form in ("code", "row", "field"):
        return piece.kind
    if not any(map(str.isalnum, text)) or re.fullmatch(r"(?:\s*\[\d{1,3}\])+\W*", text):
        return "lead_in" if piece.form == "heading" else "citation"
    if declines(text, question):
        return "decline"
    if is_question_back(text) and not text.istitle():
        return "question"
    if is_courtesy(text) or (has_declined and points_elsewhere(text)):
        return "courtesy"
    leads = _introduces(piece) and following is not None and _only_leads(text, question)
    return "lead_in" if leads else "claim"


def _only_leads(text: str, question: str) -> bool:
    """Whether a text is a label, or announces what follows, and says nothing of its own."""
    if set(re.findall(rf"\d+\b{_COUNTS_ITSELF}", text)) - set(re.findall(r"\d+", question)):
        return False
    clauses = re.split(r", (?:and |but |so )?", text)
    if not any(map(_ANNOUNCES.search, clauses)):
        return word_count(text) <= _MOST_WORDS_OF_A_LABEL and not _ASSERTS.search(text)
    # What comes before the announcement may give its purpose: "To reset it, follow these steps:".
    before = takewhile(lambda clause: not _ANNOUNCES.search(clause), clauses)
    return not any(_ASSERTS.search(c) and not c.startswith(("To ", "If ", "to ")) for c in before)
