"""Whether a chain's last prompt already holds its answer, as it does before a call that rewords.

Peers that are shown an answer repeat it, so their agreement would be no evidence.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.utils.json import parse_json_markdown

from uncertainty_guard.check.replies import visible_text
from uncertainty_guard.guard.chain_trace import TracedCall
from uncertainty_guard.reading.index import words_of
from uncertainty_guard.reading.words import content_words
from uncertainty_guard.text.sentences import split_sentences

_MOSTLY = 0.5
_LONGEST_TURN = 600
"""A longer text in the chain's input is taken for a passage."""
_NAME_OR_NUMBER = re.compile(r"\b[A-Z\d][\w.,]*")
_AFTER_A_LABEL = re.compile(r": |</?\w+>")


def shows_the_answer(call: TracedCall, earlier: Sequence[AIMessage], given: Any) -> bool:
    """`earlier` are the chain's replies before `call`, and `given` is the chain's input."""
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
