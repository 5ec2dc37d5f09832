"""Turns the replies and errors that came back into Evidence."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from langchain_core.messages import AIMessage

from uncertainty_guard.check.replies import read_answer
from uncertainty_guard.check.request import Request
from uncertainty_guard.core.evidence import MODEL, Answer, Evidence
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.models.client import Source
from uncertainty_guard.models.messages import transcript


@dataclass(frozen=True)
class Failure:
    code: str
    cause: str
    is_outage: bool = False


Outcome = tuple[str, AIMessage | Failure]
"""One extra answer that was asked for, under its source's name."""


@dataclass(frozen=True)
class Gathered:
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
    request: Request, alone: Gathered, outcomes: Sequence[Outcome], sources: Mapping[str, Source]
) -> Gathered:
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
    return Gathered(alone.draft, evidence, [reply for name, reply in replies if name == MODEL])


def _identity(source: str, message: AIMessage) -> tuple[str, ...] | None:
    """A gateway's cache shows itself by giving the same response id twice."""
    response_id = message.response_metadata.get("id")
    calls = [(call["name"], call["args"]) for call in message.tool_calls]
    return (source, str(response_id), str(message.text), repr(calls)) if response_id else None
