"""Turns a log record of format 1 into one of the present format.

Its rulings name no judge, so they are kept and decide nothing. Its scores stay as they were logged.
"""

from __future__ import annotations

import ast
import json
import re
from dataclasses import replace
from typing import Any

from uncertainty_guard.core.evidence import MAX_ANSWER_CHARS, Evidence, nests_too_deeply
from uncertainty_guard.core.record import FORMAT, Record

_CALL = re.compile(r"\[([\w.-]+) (\{.*\})\]")


def migrated(record: Record) -> Record:
    attempts = tuple(replace(one, evidence=_evidence(one.evidence)) for one in record.attempts)
    return replace(record, format=FORMAT, evidence=_evidence(record.evidence), attempts=attempts)


def _evidence(evidence: Evidence) -> Evidence:
    # No passages meant no context. They now mean a context that supports nothing.
    context = False if evidence.context == () else evidence.context
    return replace(evidence, context=context, prompt=_with_typed_calls(evidence.prompt))


def _with_typed_calls(prompt: tuple[dict[str, Any], ...]) -> tuple[dict[str, Any], ...]:
    """Calls were the last lines of the assistant's text, and their results followed in order."""
    entries: list[dict[str, Any]] = []
    unanswered: list[dict[str, Any]] = []
    for number, entry in enumerate(prompt, start=1):
        if entry["role"] == "assistant" and "calls" not in entry:
            lines, unanswered = entry["content"].split("\n"), []
            while lines and (call := _CALL.fullmatch(lines[-1])):
                call_id = f"call_{number}_{len(lines)}"
                unanswered.insert(0, {"id": call_id, "name": call[1], "args": _arguments(call[2])})
                lines.pop()
            if unanswered:
                entry = {**entry, "content": "\n".join(lines), "calls": list(unanswered)}
        elif entry["role"] in ("tool", "function") and unanswered:
            asked = unanswered.pop(0)
            entry = {**entry, "role": "tool", "call_id": asked["id"], "name": asked["name"]}
        entries.append(entry)
    return tuple(entries)


def _arguments(written: str) -> dict[str, Any]:
    """They were written as Python prints a dict, and a redactor may have broken that."""
    try:
        args = ast.literal_eval(written) if len(written) <= MAX_ANSWER_CHARS else None
        args = json.loads(json.dumps(args, allow_nan=False))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        args = None
    return args if isinstance(args, dict) and not nests_too_deeply(args) else {"unparsed": written}
