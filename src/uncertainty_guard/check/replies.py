"""Turns the replies and errors that came back into the plain `Evidence` that is scored."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.utils.json import parse_json_markdown
from pydantic import BaseModel

from uncertainty_guard.check.logprobs import UnusableLogprobsError, with_logprobs
from uncertainty_guard.check.request import Request
from uncertainty_guard.core.evidence import (
    MAX_ANSWER_CHARS,
    MODEL,
    Answer,
    Evidence,
    Flaw,
    ToolCall,
    nests_too_deeply,
)
from uncertainty_guard.core.verdict import METADATA_KEY, Reason
from uncertainty_guard.models.client import ModelClient
from uncertainty_guard.models.messages import transcript
from uncertainty_guard.models.output_spec import OutputSpec

_FINISH_KEYS = ("finish_reason", "stop_reason", "done_reason", "stopReason", "status")
_CUT_OFF = {"length", "max_tokens", "incomplete", "model_context_window_exceeded", "pause_turn"}
_REFUSED = {"content_filter", "content_filtered", "refusal", "safety", "guardrail_intervened"}


def read_answer(message: AIMessage, spec: OutputSpec) -> tuple[Answer, str | None]:
    """The answer, and what was wrong with its logprobs if they had to be left out."""
    text = visible_text(message)
    answer = Answer(text, flaw=_provider_flaw(message), offset=len(message.text) - len(text))
    if len(answer.text) > MAX_ANSWER_CHARS:
        return Answer(answer.text[:MAX_ANSWER_CHARS], flaw="too_large"), None
    try:
        calls = read_calls(message, spec)
    except (ValueError, TypeError, RecursionError):
        return replace(answer, flaw=answer.flaw or "invalid"), None
    answer = replace(answer, calls=calls)
    if not all(_fits(call, spec) for call in calls):
        return replace(answer, flaw=answer.flaw or "invalid"), None
    if answer.flaw or message.tool_calls or not answer.text.strip():
        return answer, None
    try:
        return with_logprobs(answer, message), None
    except UnusableLogprobsError as error:
        return answer, str(error)


def visible_text(message: AIMessage) -> str:
    """The text blocks alone. Some servers leave the model's thinking at the front of them."""
    text = str(message.text)
    if text.lstrip().startswith("<think>"):
        return text.partition("</think>")[2].lstrip()
    return text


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
    if any(nests_too_deeply(args) for _, args in calls):
        raise ValueError("nested too deeply")
    # The round trip refuses NaN and objects, which no log or checkpoint could hold.
    return tuple(ToolCall(n, json.loads(json.dumps(args, allow_nan=False))) for n, args in calls)


def _provider_flaw(message: AIMessage) -> Flaw | None:
    metadata = message.response_metadata
    endings = {str(metadata.get(key)).lower() for key in _FINISH_KEYS}
    blocks = {block.get("type") for block in message.content if isinstance(block, dict)}
    another_guard_abstained = metadata.get(METADATA_KEY, {}).get("action") == "abstain"
    declined = message.additional_kwargs.get("refusal") or "refusal" in blocks
    if declined or another_guard_abstained or endings & _REFUSED:
        return "refusal"
    return "cut_off" if endings & _CUT_OFF else None


def _fits(call: ToolCall, spec: OutputSpec) -> bool:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    if call.name not in spec.schemas:
        return not spec.schemas
    wanted = spec.structured.schema if spec.structured else None
    if isinstance(wanted, type) and issubclass(wanted, BaseModel):
        try:
            wanted.model_validate(call.args)
        except ValueError:
            return False
        return True
    schema = spec.schemas[call.name]
    value = call.args.get("value") if schema.get("type", "object") != "object" else call.args
    # An empty registry, so that a `$ref` is never fetched over the network.
    errors = Draft202012Validator(schema, registry=Registry()).iter_errors(value)
    return all(map(_is_harmless, errors))


def _is_harmless(error: Any) -> bool:
    """Tools take "10" for 10 and null for an optional argument, so those are not invalid."""
    if error.validator not in ("type", "anyOf"):
        return False
    if error.instance is None:
        return "default" in error.schema
    is_number = isinstance(error.instance, str) and error.instance.replace(".", "", 1).isdecimal()
    return is_number and any(kind in str(error.validator_value) for kind in ("integer", "number"))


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
    return Evidence(
        question=request.question,
        draft=answer,
        notes=(Reason("no_logprobs", trouble, MODEL),) if trouble else (),
        prompt=transcript(request.messages),
        schemas=request.portable.schemas,
        ignored_fields=request.ignored_fields,
        context=request.context,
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
        for parameter in source.refused
    ]
    evidence = replace(
        alone.evidence,
        samples=tuple(answers.pop(MODEL)),
        peers={name: tuple(given) for name, given in answers.items()},
        failures=tuple(
            Reason(
                lost.code, f"{count} of the answers from {name} did not come: {lost.cause}", name
            )
            for (name, lost), count in failures.items()
        ),
        notes=(*alone.evidence.notes, *dropped),
    )
    return Replies(alone.draft, evidence, [reply for name, reply in replies if name == MODEL])


def _identity(source: str, message: AIMessage) -> tuple[str, ...] | None:
    """A gateway's cache shows itself by giving the same response id twice."""
    response_id = message.response_metadata.get("id")
    calls = [(call["name"], call["args"]) for call in message.tool_calls]
    return (source, str(response_id), str(message.text), repr(calls)) if response_id else None
