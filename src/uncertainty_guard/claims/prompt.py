"""Finds what a prompt states: system text, passages and tool results.

A question, its premise and the assistant's own earlier words state nothing.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from uncertainty_guard.evidence import Evidence
from uncertainty_guard.text.fields import in_words
from uncertainty_guard.text.sentences import split_sentences

_LONGEST_ASKING = 600
"""Characters. A longer paragraph of the user's is material, even if it holds the question."""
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
_FAILED = re.compile(
    r"""(?ix)\A\W{0,3}(?:\w+\ ){0,2}(?:error|failed|failure|denied|declined|rejected)\b|
    \b(?:status|result|state|outcome)["']?\s?[:=]\s?["']?(?:error|fail|denied|declined|rejected)|
    \b(?:success|ok)["']?\s?[:=]\s?false"""
)

Message = Mapping[str, Any]


def context_of(evidence: Evidence) -> list[str]:
    if isinstance(evidence.context, tuple):
        return list(evidence.context)
    if evidence.context is False:
        return []
    prompt = evidence.prompt or ({"role": "user", "content": evidence.question},)
    stated = list(_stated(prompt))
    if evidence.context and len("".join(stated)) < _LEAST_MATERIAL:
        # The reply must keep to something, and the user's own sentences are all there is.
        return [_statements(message["content"]) for message in prompt if message["role"] == "user"]
    return stated


def failed_steps(evidence: Evidence) -> list[str]:
    """What it means that the latest call of a tool failed, in a sentence that a model can read."""
    latest = {name: result for name, result in _tool_results(evidence.prompt) if name}
    return [
        f"The {in_words(name)} failed: no {in_words(name)} was done."
        for name, result in latest.items()
        if _FAILED.search(result[:500]) and evidence.context in (None, True)
    ]


def asked_in(evidence: Evidence) -> list[str]:
    """The question without its passages, and then the user's turn before it, if there is one."""
    question = evidence.question
    for passage in evidence.context if isinstance(evidence.context, tuple) else ():
        question = question.replace(passage, "", 1)
    turns = [message["content"] for message in evidence.prompt if message["role"] == "user"]
    return [question.strip(), *turns[-2:-1]]


def _stated(prompt: Sequence[Message]) -> Iterator[str]:
    for message in prompt:
        if message["role"] == "user":
            yield _material(message["content"])
        elif message["role"] in ("system", "developer"):
            yield _without(message["content"], _INSTRUCTS)
    for name, result in _tool_results(prompt):
        yield f"{in_words(name)}:\n{result}" if name else result


def _tool_results(prompt: Sequence[Message]) -> Iterator[tuple[str, str]]:
    """Each with the name of its tool. Results come in the order of the calls."""
    names: list[str] = []
    for message in prompt:
        if message["role"] == "assistant":
            names = _CALL.findall(message["content"])
        elif message["role"] in ("tool", "function"):
            yield names.pop(0) if names else "", message["content"]


def _material(message: str) -> str:
    """A user's message without the part that asks, which is its last, or else its first."""
    parts = message.strip().split("\n\n" if "\n\n" in message.strip() else "\n")
    labelled = [n for n, part in enumerate(parts) if _LABELS_QUESTION.match(part)]
    marked = [n for n in (len(parts) - 1, 0) if re.search("[?？؟]", parts[n])]
    asking = [*labelled[-1:], *marked, len(parts) - 1][0]
    part = parts[asking]
    parts[asking] = (
        _statements(part) if _LABELLED.match(part) or len(part) > _LONGEST_ASKING else ""
    )
    return "\n".join(parts)


def _statements(text: str) -> str:
    return _without(text, _ASKS)


def _without(text: str, unwanted: re.Pattern[str]) -> str:
    """Lines keep their layout unless a sentence has to go."""

    def kept(line: str) -> str:
        sentences = split_sentences(line)
        wanted = [sentence for sentence in sentences if not unwanted.match(sentence)]
        return line if len(wanted) == len(sentences) else " ".join(wanted)

    return "\n".join(map(kept, text.split("\n")))
