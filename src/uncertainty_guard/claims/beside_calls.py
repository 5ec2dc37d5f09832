"""Reads the text that a model writes beside its tool calls."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from uncertainty_guard.claims.index import PassageIndex
from uncertainty_guard.claims.passages import read_passages
from uncertainty_guard.claims.prompt import asked_in
from uncertainty_guard.claims.statements import Statement, language_of
from uncertainty_guard.core.evidence import Answer, Evidence
from uncertainty_guard.text.scripts import encodable
from uncertainty_guard.text.segments import Segment

_ANNOUNCES = re.compile(
    r"\W*(?:\w+[,:!] )?(?:first,? |now,? |next,? )?(?:(?:to|in order to) [^,]{1,80}, )?"
    r"(?:I(?:'ll|’ll| will| am going to|'m going to| need to| should| can| am \w+ing|'m \w+ing)"
    r"|let(?: me|'s|’s| us)|we(?:'ll| will| need to)|the user (?:wants|is asking|asks)"
    r"|\w+ing (?:the|your|up|for|that|this)|one moment|just a moment)\b",
    re.IGNORECASE,
)


def with_announcements_marked(segments: Sequence[Segment], evidence: Evidence) -> list[Segment]:
    """To say what the calls will do is no claim, as long as its names and numbers are theirs.

    The calls themselves are compared with the other answers.
    """
    spelled = with_calls_spelled(replace(evidence.draft, text=""))
    known = PassageIndex(read_passages(encodable(f"{spelled}\n{asked_in(evidence)[0]}")))

    def only_announces(segment: Segment) -> bool:
        words = Statement(segment.text, language_of(segment.text)).words
        facts = [word for word in words if word.is_figure or word.is_name]
        return _ANNOUNCES.match(segment.text) is not None and all(map(known.holds, facts))

    return [
        replace(one, kind="lead_in") if one.kind == "claim" and only_announces(one) else one
        for one in segments
    ]


def with_calls_spelled(answer: Answer) -> str:
    sentences = [answer.text]
    for call in answer.calls:
        arguments = ", ".join(f"{key} {value}" for key, value in call.args.items())
        sentences.append(f"{call.name.replace('_', ' ')} with {arguments}.")
    return "\n\n".join(filter(None, sentences))
