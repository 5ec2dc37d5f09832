"""Turns the replies and errors that came back into the plain `Evidence` that is scored."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from langchain_core.messages import AIMessage
from langchain_core.utils.json import parse_json_markdown
from pydantic import BaseModel

from uncertainty_guard.check.logprobs import UnusableLogprobsError, with_logprobs
from uncertainty_guard.check.request import Request
from uncertainty_guard.core.evidence import (
    MAX_ANSWER_CHARS,
    MAX_CALLS,
    MODEL,
    Answer,
    Evidence,
    ToolCall,
    declares,
    nests_too_deeply,
)
from uncertainty_guard.core.verdict import METADATA_KEY, Reason
from uncertainty_guard.models.client import ModelClient
from uncertainty_guard.models.messages import blocks_of
from uncertainty_guard.models.output_spec import OutputSpec
from uncertainty_guard.models.reply import answered_by, flaw_in_ending, split_thoughts
from uncertainty_guard.models.transcript import tool_entries
from uncertainty_guard.scoring.arguments import fits_schema

_NEVER_REPEATED_WORDS = 30
_CANNOT_BE_COMPARED = {"image", "image_url", "image_generation_call", "audio", "video", "file"}
_UNREAD_MEDIA = Reason("not_compared", "The draft holds media, which was not compared.")


class _TooLargeError(ValueError):
    pass


def read_answer(message: AIMessage, spec: OutputSpec) -> tuple[Answer, str | None]:
    """The answer, and what was wrong with its logprobs if they had to be left out."""
    text, model = visible_text(message), answered_by(message)
    if len(text) > MAX_ANSWER_CHARS:
        return Answer(text[:MAX_ANSWER_CHARS], flaw="too_large", model=model), None
    # The model may be another guard.
    abstained = message.response_metadata.get(METADATA_KEY, {}).get("action") == "abstain"
    flaw = "refusal" if abstained else flaw_in_ending(message)
    answer = Answer(text, flaw=flaw, offset=len(message.text) - len(text), model=model)
    try:
        calls = read_calls(message, spec)
    except (_TooLargeError, RecursionError):
        return replace(answer, flaw=flaw or "too_large"), None
    except (ValueError, TypeError):
        return replace(answer, flaw=flaw or "invalid"), None
    answer = replace(answer, calls=calls)
    if not all(_fits(call, spec) for call in calls):
        return replace(answer, flaw=flaw or "invalid"), None
    if flaw or message.tool_calls or not text.strip():
        return answer, None
    try:
        return with_logprobs(answer, message), None
    except UnusableLogprobsError as error:
        return answer, str(error)


def visible_text(message: AIMessage) -> str:
    """The text blocks alone. Some servers leave the model's thinking at the front of them."""
    return split_thoughts(str(message.text))[1]


def read_calls(message: AIMessage, spec: OutputSpec) -> tuple[ToolCall, ...]:
    """Under a schema, an object counts as a call, whether it came as one or as JSON text."""
    if message.invalid_tool_calls:
        raise ValueError("a tool call's arguments are not JSON")
    calls = [(call["name"], call["args"]) for call in message.tool_calls]
    if not calls and (legacy := message.additional_kwargs.get("function_call")):
        calls = [(legacy.get("name"), dict(json.loads(legacy.get("arguments") or "{}")))]
    if not calls and spec.output:
        value = parse_json_markdown(visible_text(message), parser=json.loads)
        calls = [(spec.output[0], value if isinstance(value, dict) else {"value": value})]
    if len(calls) > MAX_CALLS or any(nests_too_deeply(args) for _, args in calls):
        raise _TooLargeError
    # The round trip refuses NaN and objects, which no log or checkpoint could hold.
    return tuple(ToolCall(n, json.loads(json.dumps(args, allow_nan=False))) for n, args in calls)


@dataclass(frozen=True)
class Failure:
    code: str
    cause: str
    is_outage: bool = False


Outcome = tuple[str, AIMessage | Failure]
"""One extra answer that was asked for, under its source's name."""


@dataclass(frozen=True)
class Replies:
    draft: AIMessage
    evidence: Evidence
    samples: Sequence[AIMessage] = ()
    """In the order of `evidence.samples`."""


def draft_alone(request: Request, draft: AIMessage, wants_logprobs: bool = False) -> Evidence:
    """The evidence of a draft before there is anything to compare it with."""
    answer, trouble = read_answer(draft, request.portable)
    if wants_logprobs and not (trouble or answer.logprobs or answer.flaw or answer.calls):
        trouble = "No logprobs came back with the draft."
    has_media = any(block.get("type") in _CANNOT_BE_COMPARED for block in blocks_of(draft))
    output = request.portable.output
    # The results of the provider's own tools are sources, which a judge or a reader can use.
    is_grounded = declares(request.context) and not draft.tool_calls
    return Evidence(
        labels=request.labels,
        outputs=(*request.outputs, output[0]) if output else request.outputs,
        failures=(_UNREAD_MEDIA,) * has_media,
        obstacle=None if is_grounded else request.obstacle_in(draft),
        question=request.question,
        draft=answer,
        notes=(Reason("no_logprobs", trouble, MODEL),) if trouble else (),
        prompt=(*request.transcript, *tool_entries(draft)),
        schemas=request.portable.schemas,
        ignored_fields=request.ignored_fields,
        context=request.context,
        read_only=request.read_only_tools,
    )


def assemble(
    request: Request,
    alone: Replies,
    outcomes: Sequence[Outcome],
    sources: Mapping[str, ModelClient],
) -> Replies:
    answers: dict[str, list[Answer]] = {name: [] for name in sources}
    failures = Counter((name, one) for name, one in outcomes if isinstance(one, Failure))
    replies = [(name, one) for name, one in outcomes if isinstance(one, AIMessage)]
    seen = {_identity(MODEL, alone.draft)}
    for name, reply in replies:
        answer, identity = read_answer(reply, request.portable)[0], _identity(name, reply)
        if (identity and identity in seen) or reply.response_metadata.get("cache_hit"):
            answer = replace(answer, flaw="cached")
        seen.add(identity)
        answers[name].append(answer)
    dropped = [
        Reason("parameter_dropped", f"{name} refuses {parameter}, so it was left out.", name)
        for name, source in sources.items()
        for parameter in source.refusals.worth_telling()
    ]
    if len(sources) > 1 and (own := request.portable.provider_tools):
        message = f"The peers answered without the provider's own tools: {', '.join(own)}."
        dropped.append(Reason("tools_left_out", message))
    if "temperature" in sources[MODEL].refusals.worth_telling():
        answers[MODEL] = _unless_greedy(alone.evidence.draft, answers[MODEL])
    causes = (
        Reason(lost.code, f"{count} of the answers from {name} did not come: {lost.cause}", name)
        for (name, lost), count in failures.items()
    )
    evidence = replace(
        alone.evidence,
        samples=tuple(answers.pop(MODEL)),
        peers={name: tuple(given) for name, given in answers.items()},
        failures=(*alone.evidence.failures, *causes),
        lost=dict(Counter(name for name, one in outcomes if isinstance(one, Failure))),
        notes=(*alone.evidence.notes, *dropped),
    )
    return Replies(alone.draft, evidence, [reply for name, reply in replies if name == MODEL])


def _identity(source: str, message: AIMessage) -> tuple[str, ...] | None:
    """A gateway's cache shows itself by giving the same response id twice."""
    response_id = message.response_metadata.get("id")
    calls = [(call["name"], call["args"]) for call in message.tool_calls]
    return (source, str(response_id), str(message.text), repr(calls)) if response_id else None


def _unless_greedy(draft: Answer, samples: list[Answer]) -> list[Answer]:
    """A model that took no temperature, and repeats a long text to the letter, is not sampling."""
    is_long = len(draft.text.split()) >= _NEVER_REPEATED_WORDS
    if is_long and len(samples) > 1 and all(one.text == draft.text for one in samples):
        return [replace(one, flaw="cached") for one in samples]
    return samples


def _fits(call: ToolCall, spec: OutputSpec) -> bool:
    if call.name not in spec.schemas:
        return not spec.schemas or call.name in spec.provider_tools
    wanted = spec.structured.schema if spec.structured else None
    if isinstance(wanted, type) and issubclass(wanted, BaseModel):
        try:
            wanted.model_validate(call.args)
        except ValueError:
            return False
        return True
    return fits_schema(call.args, spec.schemas[call.name])
