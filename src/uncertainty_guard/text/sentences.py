"""Splits a text into sentences."""

from __future__ import annotations

import re
from collections.abc import Iterator

from sentencex import get_sentence_boundaries

Span = tuple[int, int]

_READ_BY_SENTENCE = 400

# The splitter sees a bounded piece at a time, which keeps it linear whatever the text holds.
_LINE_PIECE = re.compile(
    r"[^\n]{1,4000}(?=\n|\Z)|[^\n]{1,4000}(?:[.!?]\s|[。！？])|[^\n]{1,4000}\s|[^\n]{1,4000}"
)
_LIST_MARKER = re.compile(r"[#*\s]*\w{1,2}[.)]\**")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
# The splitter takes these for the end of a sentence, as it does the "2." of a list on one line.
_UNFINISHED = re.compile(r"(?i)(?:\A\d{1,2}|\b(?:approx|incl|excl|ca|bzw|vs|e\.g|i\.e))\.\Z")
# German writes an ordinal with a full stop: "am 9. November".
_DAY = re.compile(r"(?<![\d.,])\d\d?\.\Z")
_AFTER_A_DAY = re.compile(
    r" ?(?:Januar|Februar|März|April|Mai|Juni|Juli|August|September|Oktober|November|Dezember|"
    r"Jahrhunderts?)\b"
)
_CLOSERS = re.compile(r"(?<=[.!?])(?:[*_]{1,3}|\[\^\w{1,8}\])+(?!\S)")
"""The end of an emphasis, or a footnote's mark, belongs to the sentence before it."""
_PUNCTUATED = re.compile(r"[.!?:。！？：؟।](?:[\W_]|\[\^?\w{1,8}\]|\([^()]{1,40}\))*\Z")
_NEW_BLOCK = re.compile(r"[^\S\n]*\n\s*?(?:\n|[-*•+] |\d{1,3}[.)] |#|\||```)")
# Pasted passages often lose the space between two sentences.
_RUN_ON = re.compile(r"(?<=[a-z]{3}[.!?])(?=[A-Z][a-z]{0,15} [a-z])")


def sentence_spans(text: str) -> list[Span]:
    """The start and end of each sentence, without surrounding space. A line break ends one."""
    readable = _LONE_SURROGATE.sub("?", text)
    return [
        (line.start() + start, line.start() + end)
        for line in _LINE_PIECE.finditer(readable)
        for start, end in _line_spans(line.group())
    ]


def split_sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def _line_spans(line: str) -> Iterator[Span]:
    ends = [boundary["end_index"] for boundary in get_sentence_boundaries("en", line)]
    ends = [closers.end() if (closers := _CLOSERS.match(line, end)) else end for end in ends]
    start = 0
    for end in sorted({*ends[:-1], *(m.start() for m in _RUN_ON.finditer(line)), len(line)}):
        piece = line[start:end]
        sentence = piece.strip()
        opens_list_item = start == 0 and end < len(line) and _LIST_MARKER.fullmatch(sentence)
        if opens_list_item and not sentence[:2].isalpha():
            continue
        is_a_day = _DAY.search(sentence[-4:]) and _AFTER_A_DAY.match(line, end)
        if is_a_day or (end < len(line) and _UNFINISHED.search(sentence[-8:])):
            continue
        if sentence:
            first = start + len(piece) - len(piece.lstrip())
            yield first, first + len(sentence)
        start = end


def runs_on(text: str, end: int) -> bool:
    """Whether the sentence that stops at `end` may only be wrapped, and go on in the next line."""
    return not (_PUNCTUATED.search(text, max(0, end - 80), end) or _NEW_BLOCK.match(text, end))


def finished_sentence_ends(text: str, after: int) -> list[int]:
    """In a text that is still growing, a sentence is over once its line ends or another begins."""
    line = text.rfind("\n", 0, after) + 1
    ends = [line + end for _, end in sentence_spans(text[line:]) if line + end > after]
    return ends if ends and "\n" in text[ends[-1] :] else ends[:-1]


def next_look(read: int) -> int:
    """Past this, a growing text is worth reading again. Ever rarer looks keep the work linear."""
    return read if read < _READ_BY_SENTENCE else read + read // 4
