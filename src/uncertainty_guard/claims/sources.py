"""Lists what a draft may rest on, from the typed messages and the declared context."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from uncertainty_guard.core.evidence import MODEL, Answer, Evidence, ToolCall
from uncertainty_guard.core.pacing import paced
from uncertainty_guard.core.sources import Kind, Source
from uncertainty_guard.text.fields import is_data, read_fields

_KIND_OF_ROLE: dict[str, Kind] = {"user": "user", "assistant": "reply"}
_NOT_DONE = r"(?:error|fail(?:ed|ure)?|denied|declined|rejected|timed out|timeout)\b"
_OPENS_WITH_FAILURE = re.compile(rf"(?i)\W{{0,3}}(?!no |0 )(?:[a-z]+ ){{0,2}}{_NOT_DONE}")
MOVED = re.compile(r"⟦S\d+⟧")
"""Stands in a message for a declared passage, which is a source of its own."""
_NO_VALUE = ("null", "none", "false", "", "0")

Message = Mapping[str, Any]


def sources_of(evidence: Evidence) -> list[Source]:
    """In the order of the conversation, after any passages that were declared."""
    if evidence.has_too_much_context:
        return []
    declared = evidence.context if isinstance(evidence.context, tuple) else ()
    labels = dict(enumerate(evidence.labels))
    passages = [
        Source("passage", text, f"passage {number + 1}", labels.get(number, ""))
        for number, text in enumerate(declared)
    ]
    prompt = evidence.prompt or ({"role": "user", "content": evidence.question},)
    found = (_within(evidence, one) for one in _of_messages(prompt, declared))
    return [
        *passages,
        *_with_outranked([one for one in found if one.call or MOVED.sub("", one.text).strip()]),
    ]


def answers_of(evidence: Evidence) -> list[Source]:
    """The whole answers of the samples and the peers. The draft's own model is one voice."""
    return [
        Source(
            "answer",
            spelled(answer),
            f"answer {number} of {name}",
            voice=MODEL if answer.model and answer.model == evidence.draft.model else name,
        )
        for name, answers in [(MODEL, evidence.samples), *evidence.peers.items()]
        for number, answer in enumerate(answers, start=1)
        if not answer.flaw and (answer.text.strip() or answer.calls)
    ]


def spelled(answer: Answer) -> str:
    """Its text, and what it would do."""
    return "\n\n".join(filter(None, [answer.text, *map(spelled_call, answer.calls)]))


def spelled_call(call: ToolCall) -> str:
    arguments = (f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in call.args.items())
    return f"{call.name}({', '.join(arguments)})"


def unread_in(evidence: Evidence) -> list[str]:
    """Why each attachment that has no text could not be read."""
    attached = (one for message in evidence.prompt for one in message.get("attachments", ()))
    return [one["unread"] for one in attached if "unread" in one]


def _within(evidence: Evidence, source: Source) -> Source:
    """Declared passages take the place of the prompt's text, but never of what a tool did."""
    is_replaced = isinstance(evidence.context, tuple) and source.kind == "instruction"
    is_barred = source.kind == "reply" or is_replaced or evidence.context is False
    return replace(source, may_support=not is_barred)


def _of_messages(prompt: Sequence[Message], declared: Sequence[str]) -> Iterator[Source]:
    calls: dict[Any, ToolCall] = {}
    for number, message in enumerate(prompt, start=1):
        place, text = f"message {number}", message["content"]
        calls |= {one["id"]: ToolCall(one["name"], one["args"]) for one in message.get("calls", ())}
        if message["role"] in ("tool", "function"):
            call = calls.get(message.get("call_id")) or ToolCall(message.get("name") or "tool", {})
            failed = bool(message.get("failed")) or _reports_failure(text)
            has_files = bool(message.get("attachments"))
            text = "See its attachments." if has_files and not text else text
            yield Source("call", text, place, call=spelled_call(call), failed=failed)
        else:
            for order, passage in enumerate(paced(declared), start=1):
                # The mark shows a judge under which number or name the prompt gave the passage.
                text = text.replace(passage, f"⟦S{order}⟧", 1)
            yield Source(_KIND_OF_ROLE.get(message["role"], "instruction"), text.strip(), place)
        for order, one in enumerate(message.get("attachments", ()), start=1):
            where = f"{place}, attachment {order}"
            yield Source("attachment", one.get("text", ""), where, one.get("label", ""))


def _with_outranked(sources: Sequence[Source]) -> list[Source]:
    latest = {one.call: one.text for one in sources if one.call}
    return [
        replace(one, is_outranked=True) if one.call and latest[one.call] != one.text else one
        for one in sources
    ]


def _reports_failure(result: str) -> bool:
    """For a tool that fails without saying so in its status. A failed record is no failed call."""
    if not is_data(result):
        return _OPENS_WITH_FAILURE.match(result) is not None
    start = len(result) - len(result.lstrip())
    fields = list(read_fields(result[:5000]))
    own = {one.name.lower(): one.value.lower() for one in fields if one.owner == start}
    errors = (one for one in fields[:1] if one.name.lower().startswith("error"))
    return (
        any(one.value.lower() not in _NO_VALUE for one in errors)
        or own.get("error", "") not in _NO_VALUE
        or "false" in (own.get("success"), own.get("ok"))
        or any(re.match(_NOT_DONE, own.get(key, "")) for key in ("status", "result", "outcome"))
    )
