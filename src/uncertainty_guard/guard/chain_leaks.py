"""Whether a chain's last prompt already holds its answer, as it does before a call that rewords.

Peers that are shown an answer repeat it, so their agreement would be no evidence.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.utils.json import parse_json_markdown

from uncertainty_guard.check.replies import visible_text
from uncertainty_guard.claims.index import PassageIndex
from uncertainty_guard.claims.passages import read_passages
from uncertainty_guard.claims.statements import Statement, language_of
from uncertainty_guard.guard.chain_trace import TracedCall
from uncertainty_guard.text.scripts import encodable

_MOSTLY = 0.5


def shows_the_answer(call: TracedCall, earlier: Sequence[AIMessage], given: Any) -> bool:
    """`earlier` are the chain's replies before `call`, and `given` is the chain's input."""
    prompt = "\n".join(str(message.text) for message in call.messages)
    shown = [text for reply in earlier for text in _statements(reply) if text in prompt]
    if not shown:
        return False
    for text in shown:
        prompt = prompt.replace(text, " ", 1)
    from_models, from_user, rest = map(_index, ("\n".join(shown), "\n".join(_texts(given)), prompt))
    said = "\n".join(
        [visible_text(call.reply), *_texts([c["args"] for c in call.reply.tool_calls])]
    )
    new = [word for word in Statement(said, language_of(said)).words if not from_user.holds(word)]
    carried = [word for word in new if from_models.holds(word)]
    # A rewritten query is in the prompt too, but the answer's words then come from the passages.
    if any(not rest.holds(word) for word in carried) or len(carried) >= _MOSTLY * len(new):
        return True
    # A translation shares no word with anything, and its prompt does not even hold the question.
    asked = [word for passage in from_user.passages for word in passage.words]
    return not any(rest.holds(word) for word in (*new, *asked))


def _statements(reply: AIMessage) -> list[str]:
    """What a later prompt may quote of a reply. A question or a call answers nothing."""
    text = visible_text(reply).strip()
    try:
        texts = _texts(parse_json_markdown(text, parser=json.loads))
    except (ValueError, RecursionError):
        texts = []
    parts = [] if reply.tool_calls else [text, *texts]
    return [part for part in dict.fromkeys(parts) if part and not part.endswith(("?", "？"))]


def _texts(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [text for item in value for text in _texts(item)]
    return [str(value.text if isinstance(value, BaseMessage) else value)]


def _index(text: str) -> PassageIndex:
    return PassageIndex(read_passages(encodable(text)))
