"""Finds what a prompt states: system text, passages and tool results.

A question, its premise and the assistant's own earlier words state nothing.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.text.fields import in_words, is_data
from uncertainty_guard.text.intent import wants_an_edit
from uncertainty_guard.text.sentences import split_sentences

_LONGEST_ASKING = 600
"""A user's paragraph with more characters than this is context, even if it holds the question."""
_TURNS_READ = 6
_LEAST_MATERIAL = 20
_LABELLED = re.compile(
    r"(?i)\W*(?:(?:context|passages?|documents?|sources?|text|facts|notes|kontext|contexte?o?)"
    r" ?\d{0,3}[:：>]|\d{1,3}\] |[{<])"
)
_LABELS_QUESTION = re.compile(r"(?i)\W*(?:question|query|q|frage|pregunta|问题)[:：>]")
_ASKS = re.compile(rf"{_LABELS_QUESTION.pattern}|.*[?？؟]\W{{0,3}}$")
_INSTRUCTS = re.compile(
    r"(?i)(?:you are|you're|answer|reply|respond|use (?:the|these|only)|be |cite|"
    r"if (?:they|you do|the (?:answer|context|passages|documents)))\b"
)
_CALL = re.compile(r"^\[([\w.-]+) \{.*\}\]$", re.MULTILINE)
_HEARSAY = re.compile(r"(?i)\W*(?:hi|hello|i|i'm|i've|my|someone|you (?:said|told))\b")
_LONG_WORD = re.compile(r"[^\W\d]{6,}")

Message = Mapping[str, Any]


def context_of(evidence: Evidence) -> list[str]:
    if evidence.has_too_much_context:
        return []
    if isinstance(evidence.context, tuple):
        return list(evidence.context)
    if evidence.context is False:
        return []
    prompt: Sequence[Message] = evidence.prompt or ({"role": "user", "content": evidence.question},)
    if evidence.context is None and wants_an_edit(evidence.question):
        prompt = [message for message in prompt if message["role"] != "user"]
    stated = list(_stated(prompt))
    if evidence.context and len("".join(stated)) < _LEAST_MATERIAL:
        # The reply must keep to something, and the user's own sentences are all there is.
        return [_statements(message["content"]) for message in prompt if message["role"] == "user"]
    return stated


def asked_in(evidence: Evidence) -> list[str]:
    """The question without its passages, and then the user's earlier turns, the latest first."""
    question = evidence.question
    for passage in evidence.context if isinstance(evidence.context, tuple) else ():
        question = question.replace(passage, "", 1)
    turns = [message["content"] for message in evidence.prompt if message["role"] == "user"]
    return [question.strip(), *reversed(turns[-_TURNS_READ - 1 : -1])]


def _stated(prompt: Sequence[Message]) -> Iterator[str]:
    roles = ("system", "developer")
    system = [_without(one["content"], _INSTRUCTS) for one in prompt if one["role"] in roles]
    yield from system
    topics = set(_LONG_WORD.findall(" ".join(system).casefold()))
    yield from (_material(one["content"], topics) for one in prompt if one["role"] == "user")
    for name, result in tool_results(prompt):
        yield f"{in_words(name)}:\n{result}" if name else result


def tool_results(prompt: Sequence[Message]) -> Iterator[tuple[str, str]]:
    """The name and the result of each tool call. Results are taken to come in call order."""
    names: list[str] = []
    for message in prompt:
        if message["role"] == "assistant":
            names = _CALL.findall(message["content"])
        elif message["role"] in ("tool", "function"):
            yield names.pop(0) if names else "", message["content"]


def _material(message: str, topics: set[str]) -> str:
    """A user's message without the part that asks, which is its last, or else its first."""
    message = message.strip()
    is_pasted = len(message) > _LONGEST_ASKING or _LABELLED.match(message)
    parts = message.split("\n" if is_pasted and "\n\n" not in message else "\n\n")
    labelled = [n for n, part in enumerate(parts) if _LABELS_QUESTION.match(part)]
    marked = [n for n in (len(parts) - 1, 0) if re.search("[?？؟]", parts[n])]
    asking = [*labelled[-1:], *marked, len(parts) - 1][0]
    part = parts[asking]
    parts[asking] = (
        _statements(part) if _LABELLED.match(part) or len(part) > _LONGEST_ASKING else ""
    )
    return "\n".join(part for part in parts if not _is_premise(part, topics))


def _is_premise(paragraph: str, topics: set[str]) -> bool:
    """Whether a user's paragraph is only their own assumption, and so no source.

    That is so if they speak of themselves, or remark on a topic that the system text covers.
    """
    if len(paragraph) > _LONGEST_ASKING or _LABELLED.match(paragraph):
        return False
    is_remark = len(split_sentences(paragraph)) == 1 and not is_data(paragraph)
    is_covered = not topics.isdisjoint(_LONG_WORD.findall(paragraph.casefold()))
    return bool(_HEARSAY.match(paragraph)) or (is_remark and is_covered)


def _statements(text: str) -> str:
    return _without(text, _ASKS)


def _without(text: str, unwanted: re.Pattern[str]) -> str:
    """The text without the sentences that match `unwanted`. Other lines keep their layout."""

    def kept(line: str) -> str:
        sentences = split_sentences(line)
        wanted = [sentence for sentence in sentences if not unwanted.match(sentence)]
        return line if len(wanted) == len(sentences) else " ".join(wanted)

    return "\n".join(map(kept, text.split("\n")))
