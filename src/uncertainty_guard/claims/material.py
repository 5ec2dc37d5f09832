"""Picks out of the sources the text that a local reader may take for fact.

A judge is shown everything, and tells a document from a question or an example by reading. A
local reader cannot, so it is given less. What is left out here can no longer support a claim.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from uncertainty_guard.claims.sources import MOVED
from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.core.pacing import pause_point
from uncertainty_guard.core.sources import Source
from uncertainty_guard.text.cited import NAMES_A_SOURCE
from uncertainty_guard.text.scripts import encodable
from uncertainty_guard.text.sentences import split_sentences

_LONGEST_ASKING = 600
"""A user's paragraph with more characters than this was pasted, even if it holds the question."""
_PASTED = re.compile(
    rf"(?i)\W*(?:(?:{NAMES_A_SOURCE}|text|facts|notes|kontext|contexte?o?) ?\d{{0,3}}[:：>]|"
    r"\d{1,3}\] )|\s*(?:[{<\[\"|]|```)"
)
_LABELS_QUESTION = re.compile(r"(?i)\A\W*(?:question|query|q|frage|pregunta|问题)[:：>]\s*")
_QUESTION_MARK = re.compile("[?？؟]")
_OF_THEMSELVES = re.compile(r"(?i)\W*(?:hi|hello|i|i'm|i've|my|someone|you (?:said|told))\b")
_LONG_ARGUMENT = re.compile(r'(\w+)="((?:[^" ]+ ){2,}[^"]*)"')
_FOUND_NOTHING = re.compile(r"(?i)\[\]|\A\W*(?:no|nothing|0)\b")
_TAGGED_EXAMPLE = re.compile(r"(?is)<(examples?)\b[^<>]{0,80}>.{0,20000}?</\1>")
_EXAMPLE = re.compile(
    r"(?im)^[#* ]{0,8}(?:[a-z]+ ){0,2}examples?\b[^\n:.]{0,30}(?::|$)\s*(?:.+\n?)*|"
    r"^(?:user|customer|q|question): .+\n(?:.+\n?)+|"
    r"""(?:for example|for instance|e\.g\.|\bsay|such as|\blike)[^"“\n.]{0,30}["“][^"”\n]*["”]"""
)


def material_of(sources: Sequence[Source], evidence: Evidence) -> list[Source]:
    # Where an object is all that can come back, the user's message is the document.
    is_extraction = evidence.is_declared and 0 < len(evidence.schemas) <= len(evidence.outputs)
    kept = []
    for source in (replace(one, text=MOVED.sub("", one.text)) for one in sources):
        if source.kind == "instruction":
            kept.append(replace(source, text=without_examples(source.text)))
        elif source.kind == "user":
            pasted = source.text if is_extraction else _pasted(source.text, evidence.is_declared)
            may_support = source.may_support and not isinstance(evidence.context, tuple)
            text = _TAGGED_EXAMPLE.sub("", pasted)
            kept.append(replace(source, text=text, may_support=may_support))
        elif source.call and not source.is_outranked:
            kept.append(_without_query(source))
        elif source.kind != "reply" and not source.call:
            kept.append(source)
    return [] if evidence.context is False else [one for one in kept if one.text or one.call]


def _without_query(source: Source) -> Source:
    """A search that finds nothing may repeat what it was asked. A name or an id is no query."""
    text, call = source.text, source.call
    is_empty = _FOUND_NOTHING.search(text) is not None
    for name, query in _LONG_ARGUMENT.findall(source.call):
        if is_empty or name.startswith(("q", "search")):
            call = call.replace(query, "…")
            text = re.sub(rf"""(?<=["']){re.escape(query)}(?=["'])""", "…", text)
    return replace(source, text=text, call=call)


def without_examples(text: str) -> str:
    pause_point()
    return _EXAMPLE.sub("", _TAGGED_EXAMPLE.sub("", text))


def question_of(evidence: Evidence) -> str:
    """What the user asks, without the passages around it."""
    message = evidence.question
    for passage in evidence.context if isinstance(evidence.context, tuple) else ():
        message = message.replace(passage, "", 1)
    parts, asking = _parts(encodable(message))
    question = parts[asking]
    if len(question) > _LONGEST_ASKING or _PASTED.match(question):
        sentences = split_sentences(question) or [""]
        question = next(filter(_asks, reversed(sentences)), sentences[0])
    return _LABELS_QUESTION.sub("", question, count=1).strip()[:_LONGEST_ASKING]


def _parts(message: str) -> tuple[list[str], int]:
    """Its paragraphs, and the one that asks: the last, unless the first plainly does."""
    message = message.strip()
    parts = message.split("\n\n" if "\n\n" in message else "\n")
    if "\n\n" not in message and len(message) <= _LONGEST_ASKING and not _PASTED.match(message):
        parts = [message]
    labelled = [n for n, part in enumerate(parts) if _LABELS_QUESTION.match(part)]
    marked = [n for n in (len(parts) - 1, 0) if _QUESTION_MARK.search(parts[n][-_LONGEST_ASKING:])]
    is_order_first = len(parts[0]) < len(parts[-1]) or _PASTED.match(parts[-1])
    leads = [0] if is_order_first and not _PASTED.match(parts[0]) else []
    return parts, [*labelled[-1:], *marked, *leads, len(parts) - 1][0]


def _pasted(message: str, is_declared: bool) -> str:
    """A user's message without their own words: the question and what it takes for granted."""
    parts, asking = _parts(message)
    own = parts[asking]
    if len(own) > _LONGEST_ASKING or _PASTED.match(own):
        parts[asking] = "\n".join(map(_without_questions, own.split("\n")))
    elif is_declared and not _QUESTION_MARK.search(own) and not _LABELS_QUESTION.match(own):
        # As in "Summarise this: ...".
        parts[asking] = re.split(r":\s|：|$", own, maxsplit=1)[-1]
    else:
        parts[asking] = ""
    return "\n".join(
        part for part in parts if len(part) > _LONGEST_ASKING or not _OF_THEMSELVES.match(part)
    ).strip()


def _without_questions(line: str) -> str:
    sentences = split_sentences(line)
    stated = [one for one in sentences if not _asks(one)]
    return line if len(stated) == len(sentences) else " ".join(stated)


def _asks(sentence: str) -> bool:
    return bool(_QUESTION_MARK.search(sentence[-4:]) or _LABELS_QUESTION.match(sentence))
