"""Finds the model call that a chain's answer came from, and whether its prompt gave it away."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from statistics import fmean
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import LLMResult
from langchain_core.utils.json import parse_json_markdown
from pydantic import BaseModel

from uncertainty_guard.check.replies import visible_text
from uncertainty_guard.reading.index import words_of
from uncertainty_guard.reading.words import content_words
from uncertainty_guard.text.sentences import split_sentences

_LEAST_SHARE = 0.5
_TRAILING_ZEROS = re.compile(r"(?<=\d)(\.\d{0,20}?)0{1,20}\b")
_MOSTLY = 0.5
_LONGEST_TURN = 600
"""A longer text in the chain's input is taken for a passage."""
_NAME_OR_NUMBER = re.compile(r"\b[A-Z\d][\w.,]*")
_AFTER_A_LABEL = re.compile(r": |</?\w+>")


@dataclass(frozen=True)
class TracedCall:
    messages: list[BaseMessage]
    params: Mapping[str, Any]
    reply: AIMessage


class ModelCallTracer(BaseCallbackHandler):
    run_inline = sees_withheld_text = True

    def __init__(self) -> None:
        self._started: dict[UUID, tuple[list[BaseMessage], Mapping[str, Any]]] = {}
        self._calls: list[TracedCall] = []

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **kwargs: Any
    ) -> None:
        self._started[run_id] = (messages[0], kwargs.get("invocation_params") or {})

    def on_llm_start(
        self, serialized: Any, prompts: list[str], *, run_id: UUID, **kwargs: Any
    ) -> None:
        self.on_chat_model_start(serialized, [[HumanMessage(prompts[0])]], run_id=run_id, **kwargs)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        first = response.generations[0][0]
        reply = getattr(first, "message", None) or AIMessage(first.text)
        self._calls.append(TracedCall(*self._started.pop(run_id), reply))

    def behind(self, answer: Any) -> TracedCall | None:
        """By shared words, since a rewriter may come before that call and a grader after it."""
        wanted = _words(answer)
        best, best_overlap = None, 0.0
        for call in self._calls:
            said = _words(call.reply)
            shared = len(wanted & said)
            overlap = shared / len(wanted | said) if wanted | said else 1.0
            if best and overlap == best_overlap and _hands_back(call, best):
                continue
            if overlap >= best_overlap and (shared or not wanted):
                best, best_overlap = call, overlap
        return best

    def before(self, call: TracedCall) -> list[AIMessage]:
        """The replies that had come when `call` ended."""
        return [one.reply for one in takewhile(lambda one: one is not call, self._calls)]


def mostly_within(text: str, reply: AIMessage) -> bool:
    return len(_words(text) & _words(reply)) >= _LEAST_SHARE * len(_words(text))


def values_within(value: Any, reply: AIMessage) -> bool:
    return _words(value, with_keys=False) <= _words(reply)


def is_part_of(value: Any, said: Any) -> bool:
    """By structure, since words would not show that two fields had traded values."""
    if isinstance(value, BaseModel):
        # Parsing may respell a value, such as a date.
        with suppress(ValueError):
            if value == value.model_validate(said):
                return True
    are_objects = isinstance(value, Mapping) and isinstance(said, Mapping)
    if are_objects and value and value.items() <= said.items():
        return True
    parts = said.values() if isinstance(said, Mapping) else said if isinstance(said, list) else ()
    return value == said or any(is_part_of(value, part) for part in parts)


def _hands_back(later: TracedCall, earlier: TracedCall) -> bool:
    """An editor that is shown the answer repeats it, and so would any peer in its place."""
    said = visible_text(earlier.reply).strip()
    was_shown = (any(said in one.text for one in call.messages) for call in (earlier, later))
    return tuple(was_shown) == (False, True)


def _words(value: Any, with_keys: bool = True) -> set[str]:
    if isinstance(value, AIMessage):
        value = [visible_text(value), [call["args"] for call in value.tool_calls]]
    elif isinstance(value, BaseModel):
        value = value.model_dump(mode="json", exclude_unset=True, by_alias=True)
    if isinstance(value, Mapping):
        value = list(value.items() if with_keys else value.values())
    if isinstance(value, list | tuple):
        return set().union(*(_words(item, with_keys) for item in value))
    text = "" if value is None else _TRAILING_ZEROS.sub(r"\1", str(value))
    return set(re.findall(r"(?<![\w-])-\d+|\w+", text.casefold()))


def shows_the_answer(call: TracedCall, earlier: Sequence[AIMessage], given: Any) -> bool:
    """Whether the prompt already holds the answer, as it does before a call that rewords.

    Peers that are shown an answer repeat it, so their agreement would be no evidence. `earlier`
    are the chain's replies before `call`, and `given` is the chain's input.
    """
    rest, shown = "\n".join(str(message.text) for message in call.messages), []
    for text in (text for reply in earlier for text in _statements(reply)):
        rest, found = re.subn(rf"(?<!\w){re.escape(text)}(?!\w)", " ", rest, count=1)
        shown += [text] * found
    if not shown:
        return False
    turns = [text for text in _texts(given) if len(text) <= _LONGEST_TURN]
    from_models, from_user, elsewhere = map(words_of, ("\n".join(shown), "\n".join(turns), rest))
    said = "\n".join(
        [visible_text(call.reply), *_texts([c["args"] for c in call.reply.tool_calls])]
    )
    new = content_words(said) - from_user
    # A rewritten query is in the prompt too, but the answer's facts then come from the passages.
    facts = new & words_of(" ".join(_NAME_OR_NUMBER.findall(said)))
    if facts & from_models - elsewhere:
        return True
    if new and fmean(word in from_models for word in facts or new) > _MOSTLY:
        return True
    # A translation shares no word with anything, and its prompt does not even hold the question.
    return bool(new) and elsewhere.isdisjoint(new | content_words("\n".join(turns)))


def _statements(reply: AIMessage) -> list[str]:
    """The pieces that a later prompt may quote of a reply. A question answers nothing."""
    text = visible_text(reply).strip()
    try:
        texts = _texts(parse_json_markdown(text, parser=json.loads))
    except (ValueError, RecursionError):
        texts = [text]
    texts += _texts([call["args"] for call in reply.tool_calls])
    sentences = (one for text in texts for one in split_sentences(text))
    pieces = (piece.strip(" \"'") for one in sentences for piece in _AFTER_A_LABEL.split(one))
    return [one for one in dict.fromkeys(pieces) if one and not one.endswith(("?", "？"))]


def _texts(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [text for item in value for text in _texts(item)]
    return [str(value.text if isinstance(value, BaseMessage) else value)]
