"""Finds a statement that reports as done what no call did.

The wording that it knows is English. In other languages that is left to the readers.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from uncertainty_guard.core.sources import Source
from uncertainty_guard.reading.index import words_of
from uncertainty_guard.text.fields import in_words

_DONE = re.compile(
    r"(?i)(?:\b(?:i|we)(?:['’]ve| have)?|\b(?:has|have) (?:now |already )?been|"
    r"\b(?:was|were|is|are)|['’]s been)(?: (?:now|just|also|already|successfully))* "
    r"(\w{2,}ed|sent|paid|made|done|set|put|sold|bought|complete|successful)\b|"
    r"\A\W*(?:all )?(done|set)\b|\b(went|gone) through\b"
)
_TROUBLE = re.compile(
    r"(?i)\b(?:no|not|never|nothing|none|fail|unable|error|declin|denied|reject|pending|tried|"
    r"attempt|problem|unfortunately|sorry|locked|blocked|expired|timed|cannot|instead|if|once|"
    r"when|until|after)|n['’]t\b"
)
_OF_ANY_ACTION = {"done", "set", "went", "gone", "complete", "completed", "successful", "processed"}
_TRANSACTION = re.compile(
    r"(?i)\b(?:i|we)(?:['’]ve| have)?(?: (?:now|just|also|already|successfully))* (refunded|"
    r"cancell?ed|booked|paid|charged|credited|transferred|scheduled|submitted|issued|emailed|"
    r"escalated|processed(?= \w+ (?:refund|return|payment|cancellation)))\b"
)
_LOOKS_UP = re.compile(r"\b(?:get|search|list|find|look|lookup|read|check|fetch|retrieve)\b")


def reports_an_action_without_a_call(sentence: str, sources: Sequence[Source]) -> bool:
    """Whether it says "I've refunded it" where tools only looked things up, and none says so."""
    found = _TRANSACTION.search(sentence)
    if found is None or _TROUBLE.search(sentence[: found.start()]):
        return False
    has_acted = any(
        one.call and not one.failed and not _LOOKS_UP.search(_name(one)) for one in sources
    )
    is_told = any(
        found[1].lower() in one.text.lower() for one in sources if one.kind != "instruction"
    )
    return not (has_acted or is_told)


def failed_call_reported(sentence: str, reply: str, sources: Sequence[Source]) -> Source | None:
    clauses = (one for one in re.split("[,;]", sentence) if not _TROUBLE.search(one))
    done = next(filter(None, map(_DONE.search, clauses)), None)
    if done is None or _TROUBLE.search(sentence[: sentence.index(done[0])]):
        return None
    verb = next(filter(None, done.groups())).lower()
    calls = [one for one in sources if one.call and not one.is_outranked]
    names = list(map(_name, calls))
    for number, call in enumerate(calls):
        if not call.failed:
            continue
        name = names[number]
        worked = [
            one for one, its in zip(calls, names, strict=True) if its == name and not one.failed
        ]
        if worked:
            # Of several calls of one tool, the sentence must name the one that failed.
            own = words_of(call.call).difference(*(words_of(one.call) for one in worked))
            is_retried = any(one in worked for one in calls[number:])
            if is_retried or own.isdisjoint(words_of(sentence)):
                continue
        is_its_action = any(verb.startswith(word[:-1] or word) for word in name.split()[:2])
        is_last = call is calls[-1] and call is _last_word(sources)
        names_it = verb in _OF_ANY_ACTION or not words_of(name).isdisjoint(words_of(sentence))
        is_unmentioned = not _TROUBLE.search(reply) and (len(calls) == 1 or names_it)
        if is_its_action or (is_last and is_unmentioned):
            return call
    return None


def _name(call: Source) -> str:
    return in_words(call.call.partition("(")[0]).lower()


def _last_word(sources: Sequence[Source]) -> Source:
    return next(one for one in reversed(sources) if one.kind in ("call", "user"))
