"""Reads token log-probabilities in the shapes that providers send."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from langchain_core.messages import BaseMessage

from uncertainty_guard.core.evidence import LOWEST_LOGPROB, Answer
from uncertainty_guard.models.messages import blocks_of

# Word-boundary marks that some servers leave in their tokens.
_SPACE_MARKS = tuple(mark.encode() for mark in "▁ĠĊ")


class UnusableLogprobsError(ValueError):
    pass


@dataclass(frozen=True)
class _Token:
    text: str
    raw: bytes
    logprob: float
    alternatives: tuple[float, ...]
    entropy: float | None = None


def with_logprobs(answer: Answer, message: BaseMessage) -> Answer:
    try:
        tokens = _tokens(message)
    except (KeyError, TypeError, ValueError, AttributeError):
        raise UnusableLogprobsError("The logprobs are malformed, and were not used.") from None
    if not tokens:
        return answer
    tokens = _spelling(tokens, answer.text)
    answer = replace(
        answer,
        logprobs=tuple(token.logprob for token in tokens),
        tokens=tuple(token.text for token in tokens),
    )
    exact = tuple(token.entropy for token in tokens if token.entropy is not None)
    if len(exact) == len(tokens):
        return replace(answer, entropies=exact)
    if all(token.alternatives for token in tokens):
        entropies = tuple(sum(-math.exp(x) * x for x in token.alternatives) for token in tokens)
        return replace(answer, entropies=entropies, top_k=max(len(t.alternatives) for t in tokens))
    return answer


def _tokens(message: BaseMessage) -> list[_Token]:
    found = message.response_metadata.get("logprobs")
    if not found:
        found = [entry for block in blocks_of(message) for entry in block.get("logprobs") or ()]
    if isinstance(found, Sequence):
        return [_token(_fields(entry)) for entry in found]
    holder = _fields(found)
    if holder.get("content") or not holder.get("token_logprobs"):
        return [_token(_fields(entry)) for entry in holder.get("content") or ()]
    tops = holder.get("top_logprobs") or [None] * len(holder["tokens"])
    return [
        _Token(text, text.encode(), _clamp(logprob), tuple(map(_clamp, (top or {}).values())))
        for text, logprob, top in zip(holder["tokens"], holder["token_logprobs"], tops, strict=True)
    ]


def _token(entry: Mapping[str, Any]) -> _Token:
    alternatives = (_clamp(_fields(top)["logprob"]) for top in entry.get("top_logprobs") or ())
    raw = bytes(entry.get("bytes") or entry["token"].encode())
    entropy = entry.get("entropy")
    if entropy is not None and not math.isfinite(entropy):
        raise ValueError("not an entropy")
    return _Token(entry["token"], raw, _clamp(entry["logprob"]), tuple(alternatives), entropy)


def _fields(thing: Any) -> Mapping[str, Any]:
    return thing if isinstance(thing, Mapping) else vars(thing)


def _clamp(logprob: float) -> float:
    if math.isnan(logprob) or logprob > 1e-3:
        raise ValueError("not a logprob")
    return min(0.0, max(LOWEST_LOGPROB, float(logprob)))


def _spelling(tokens: list[_Token], text: str) -> list[_Token]:
    """The tokens that spell the answer, with its end token and without hidden reasoning."""
    sizes = [b"" if _is_special(token.text, text) else _squeeze(token.raw) for token in tokens]
    wanted = _squeeze(text.encode(errors="replace"))
    start = b"".join(sizes).rfind(wanted)
    if start < 0 or not wanted:
        raise UnusableLogprobsError("The logprobs do not spell the answer, and were not used.")
    ends = list(accumulate(map(len, sizes)))
    first = next(i for i, end in enumerate(ends) if end > start) if start else 0
    last = next(i for i, end in enumerate(ends) if end >= start + len(wanted))
    has_end_token = last + 1 < len(tokens) and not sizes[last + 1]
    return tokens[first : last + 1 + has_end_token]


def _is_special(token: str, text: str) -> bool:
    return token.startswith("<") and token.endswith(">") and token not in text


def _squeeze(raw: bytes) -> bytes:
    for mark in _SPACE_MARKS:
        raw = raw.replace(mark, b"")
    return b"".join(raw.split())
