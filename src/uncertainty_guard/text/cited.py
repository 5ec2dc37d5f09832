"""Finds where a sentence cites a source, and by which label."""

from __future__ import annotations

import re
from dataclasses import dataclass

NAMES_A_SOURCE = r"(?:passage|doc(?:ument)?|source|ref(?:erence)?|chunk|context|quelle|fuente)s?"
SOURCES_LABEL = re.compile(
    r"[#*_ ]{0,8}(?:sources?|references?|citations?|quellen?|fuentes?|fonti|fontes?|bronnen|"
    r"источники?|来源|参考(?:资料|文献)?|出典|출처)[*_ ]{0,4}(?:[:：][*_ ]{0,4}|$)",
    re.IGNORECASE,
)
_FILE = r"[\w./-]{1,80}\.(?:pdf|md|docx?|txt|html?)"
_NUMBERS = r"\d{1,3}(?:(?:, ?and |, ?| and | ?[&–-] ?)\d{1,3}){0,9}"
_NUMBERED = rf"{NAMES_A_SOURCE}[ _:#-]{{0,2}}{_NUMBERS}\b"
_ID = r"[A-Za-z]{1,12}[-_ ]?\d[\w.-]{0,20}"
_CITATION = re.compile(
    rf" ?\[\^?(?P<numbers>{_NUMBERS})\](?![(:])| ?【(?P<wide>{_NUMBERS})[^【】\n]{{0,80}}】|"
    rf" ?[\[(](?:see |from |ref: |sources?: )?"
    rf"(?P<named>{_NUMBERED}(?:(?:[,;]| and) {_NUMBERED}){{0,9}})[\])]|"
    rf" ?\[(?P<id>(?:{_FILE}|{_ID})(?:[,;] ?(?:{_FILE}|{_ID})){{0,9}})\](?!\()|"
    rf" ?[\[(]sources?: ?(?P<given>{_FILE}|{_ID})[\])]|"
    rf"\b(?P<inline>{_NUMBERED})|\b(?:according to|per) (?P<file>{_FILE})",
    re.IGNORECASE,
)
# After these, numbers in brackets are the answer itself: "returns [1, 2]", "x[0]".
_BEFORE_DATA = re.compile(
    r"(?:[=:,(\[`]|\b(?:is|are|be|was|returns?|gives?|prints?|becomes?|to|list|array|range))"
    r"[ *]*\Z|\A\s*\Z"
)


@dataclass(frozen=True)
class Citation:
    start: int
    end: int
    labels: tuple[str, ...]
    is_aside: bool
    """Whether the sentence reads the same without it."""


def citations_in(sentence: str) -> list[Citation]:
    found = []
    for match in _CITATION.finditer(sentence):
        form = str(match.lastgroup)
        before = sentence[max(0, match.start() - 20) : match.start()]
        is_code = sentence.count("`", 0, match.start()) % 2 == 1
        is_index = match[0][0] == "[" and "^" not in match[0] and re.search(r"\b[a-z]\Z", before)
        if is_code or (form == "numbers" and (is_index or _BEFORE_DATA.search(before))):
            continue
        is_id = form in ("id", "given", "file")
        labels = re.split(r"[,;] ?", match[form]) if is_id else re.findall(r"\d+", match[form])
        found.append(Citation(*match.span(), tuple(labels), form not in ("inline", "file")))
    return found
