"""Reads drafts out of litellm's responses and streams, and writes the checked replies back."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Iterator, Mapping, Sequence
from typing import Any

import litellm
from langchain_core.messages import AIMessage, AIMessageChunk, convert_to_openai_messages
from litellm.types.utils import Choices, Delta, Message, StreamingChoices

from uncertainty_guard.core.verdict import METADATA_KEY
from uncertainty_guard.integrations.proxy.checks import Checks
from uncertainty_guard.models.litellm.loop import HIDDEN_PARAMS
from uncertainty_guard.models.litellm.messages import as_message


def drafts_in(response: Any) -> list[AIMessage]:
    data = response.model_dump(warnings=False)
    drafts = [
        as_message(data, choice, getattr(response, HIDDEN_PARAMS)) for choice in data["choices"]
    ]
    for later in drafts[1:]:
        # The usage and the price are the whole request's, and count once.
        later.usage_metadata = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
        later.response_metadata["response_cost"] = 0.0
    return drafts


def checked_response(response: Any, replies: Sequence[AIMessage]) -> Any:
    """The response with the checked replies in it. It is a copy, as the original may be cached."""
    choices = []
    for choice, reply in zip(response.choices, replies, strict=True):
        if _is_the_draft(reply):
            choice = choice.model_copy()
        else:
            choice = Choices(_finish(reply), choice.index, Message(**_fields(reply)))
        choices.append(_marked(choice, reply))
    checked = response.model_copy(update={"choices": choices})
    return _marked(checked if all(map(_is_the_draft, replies)) else _bare(checked), replies[0])


def by_choice(chunks: Sequence[Any]) -> dict[int, list[Any]]:
    """Maps each choice's index to its chunks. A chunk that holds only usage belongs to none."""
    streams: dict[int, list[Any]] = {}
    for chunk in chunks:
        for choice in chunk.choices:
            if choice.finish_reason or choice.delta.model_dump(exclude_none=True):
                own = chunk.model_copy(update={"choices": [choice]})
                streams.setdefault(choice.index, []).append(own)
    return dict(sorted(streams.items()))


def usage_chunks(chunks: Sequence[Any]) -> list[Any]:
    return [c for c in chunks if getattr(c, "usage", None) and not by_choice([c])]


def draft_of(stream: Sequence[Any]) -> AIMessage:
    return drafts_in(litellm.stream_chunk_builder([c.model_copy(deep=True) for c in stream]))[0]


def checked_stream(
    index: int, stream: Sequence[Any], reply: AIMessage, shown: str
) -> Iterator[Any]:
    """The chunks to send for one choice: the draft's own, or one with the reply in its place.

    The verdict goes on the last of them, since the proxy may strip a chunk that has only usage.
    """
    if _is_the_draft(reply):
        *before, last = _without(shown, stream) if shown else stream
        yield from before
        yield _marked(last, reply)
        return
    fields = _fields(reply)
    if shown:
        fields |= {"role": None, "content": reply.text[len(shown) :]}
    fields["tool_calls"] = [
        {**c, "index": n} for n, c in enumerate(fields.get("tool_calls", ()))
    ] or None
    choice = StreamingChoices(_finish(reply), index, Delta(**fields))
    yield _marked(_bare(stream[-1].model_copy(update={"choices": [choice]})), reply)


def _without(shown: str, stream: Sequence[Any]) -> Iterator[Any]:
    """The draft's own chunks, so its thinking and citations too, less what has been sent."""
    left = len(shown)
    for chunk in stream:
        (choice,) = chunk.choices
        text = choice.delta.content or ""
        delta = choice.delta.model_copy(update={"role": None, "content": text[left:] or None})
        left = max(left - len(text), 0)
        has_more = choice.finish_reason or getattr(choice, "logprobs", None) or chunk is stream[-1]
        if has_more or delta.model_dump(exclude_none=True) or getattr(chunk, "citations", None):
            yield chunk.model_copy(update={"choices": [choice.model_copy(update={"delta": delta})]})


def text_chunk(like: Any, text: str, is_first: bool) -> Any:
    """Only the first has the role, since clients join the strings of each field."""
    choice = StreamingChoices(None, 0, Delta(content=text, role="assistant" if is_first else None))
    return _bare(like.model_copy(update={"choices": [choice]}))


def checked_usage(chunk: Any, replies: Sequence[AIMessage]) -> Any:
    return chunk if all(map(_is_the_draft, replies)) else _bare(chunk.model_copy())


def headers(verdict: Mapping[str, Any]) -> dict[str, str]:
    names = ("id", "status", "action", "score", "threshold")
    return {f"x-uncertainty-{n}": str(verdict[n]) for n in names if verdict[n] is not None}


def _bare(copy: Any) -> Any:
    """Remove a provider's own fields, such as `citations`, which belong to the withheld draft."""
    for name in set(copy.model_extra or ()) - {"usage", "service_tier"}:
        delattr(copy, name)
    if getattr(copy, "provider_specific_fields", None):
        copy.provider_specific_fields = None
    return copy


def _is_the_draft(reply: AIMessage) -> bool:
    return reply.response_metadata[METADATA_KEY]["action"] in ("accept", "flag")


def _fields(reply: AIMessage) -> dict[str, Any]:
    if refusal := reply.additional_kwargs.get("refusal"):
        return {"role": "assistant", "content": None, "refusal": refusal}
    return dict(convert_to_openai_messages([reply])[0])


def _finish(reply: AIMessage) -> str:
    return str(reply.response_metadata.get("finish_reason") or "stop")


def _marked(holder: Any, reply: AIMessage) -> Any:
    setattr(holder, METADATA_KEY, reply.response_metadata[METADATA_KEY])
    return holder


async def checked_chunks(upstream: AsyncIterable[Any], checks: Checks) -> AsyncGenerator[Any, None]:
    """Passes a stream through its checks: held back whole, or sentence by sentence."""
    chunks: list[Any] = []
    reading = asyncio.create_task(_read_and_check(upstream, checks, chunks))
    reading.add_done_callback(lambda _: checks.released.put_nowait(None))
    is_first = True
    try:
        while (text := await checks.released.get()) is not None:
            yield text_chunk(chunks[0], text, is_first)
            is_first = False
        replies = await reading
    finally:
        reading.cancel()
        checks.cancel()
    shown = checks.releaser.shown if checks.releaser else ""
    for (index, stream), reply in zip(by_choice(chunks).items(), replies, strict=True):
        for chunk in checked_stream(index, stream, reply, shown):
            yield chunk
    for chunk in usage_chunks(chunks):
        yield checked_usage(chunk, replies)


async def _read_and_check(
    upstream: AsyncIterable[Any], checks: Checks, chunks: list[Any]
) -> list[AIMessage]:
    async for chunk in upstream:
        chunks.append(chunk)
        if checks.releaser and chunk.choices:
            checks.releaser.push(AIMessageChunk(content=chunk.choices[0].delta.content or ""))
    usage = usage_chunks(chunks)
    streams = by_choice(chunks).values()
    return await checks.replies_to([draft_of([*stream, *usage]) for stream in streams])
