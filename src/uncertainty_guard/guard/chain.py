"""The runnable that `guard.wrap(chain)` gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from pydantic import BaseModel

from uncertainty_guard.check.replies import read_answer, read_calls, visible_text
from uncertainty_guard.check.request import Request
from uncertainty_guard.check.sampler import in_hand
from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.verdict import METADATA_KEY, Reason, Verdict
from uncertainty_guard.guard.chain_trace import (
    ModelCallTracer,
    TracedCall,
    is_part_of,
    mostly_within,
    shows_the_answer,
    values_within,
)
from uncertainty_guard.guard.engine import CallPolicy, Engine
from uncertainty_guard.models.callbacks import as_ambient
from uncertainty_guard.models.messages import last_user_text
from uncertainty_guard.models.output_spec import OutputSpec
from uncertainty_guard.models.reply import split_thoughts, with_thoughts_apart
from uncertainty_guard.models.runtime import ASYNC, BLOCKING, Runtime, block_on
from uncertainty_guard.models.sampling_copy import flattened
from uncertainty_guard.routes.abstain import AbstentionError, abstention
from uncertainty_guard.tracing.callbacks import TraceContext

_NO_PROMPT = Reason(
    "no_prompt", "No LangChain model in the chain gave this answer, so no prompt can be repeated."
)
_ANSWER_SHOWN = Reason(
    "answer_shown",
    "The last prompt holds an earlier model's answer, which the others would only repeat. "
    "Guard the step that first gives the answer.",
)
_NOT_ALL_SAID = Reason(
    "no_prompt", "No one reply of a model holds all of this object. Name a part of it with answer=."
)
_QUESTION_KEYS = ("question", "input", "query")


@dataclass(frozen=True)
class GuardedChain:
    engine: Engine
    chain: Runnable[Any, Any]
    answer: str | None
    question: str | Callable[[Any], str] | None
    ignored_fields: tuple[str, ...]

    def runnable(self) -> Runnable[Any, Any]:
        if not isinstance(self.chain, Runnable):
            raise SettingsError(
                "wrap takes a runnable. For a function, use RunnableLambda(function)."
            )

        def run(given: Any, config: RunnableConfig) -> Any:
            return block_on(self._run(BLOCKING, given, config))

        async def arun(given: Any, config: RunnableConfig) -> Any:
            return await self._run(ASYNC, given, config)

        return RunnableLambda(run, arun, name="UncertaintyGuard")

    async def _run(self, io: Runtime, given: Any, config: RunnableConfig) -> Any:
        run, tracer = TraceContext(config, None), ModelCallTracer()
        path = self.answer.split(".") if self.answer else []
        question = _question_in(given, self.question)
        with as_ambient(inner := run.inner_config(tracer)):
            output = await io.invoke(self.chain, given, inner)
        answer = _find(output, path)
        answer = split_thoughts(answer)[1] if isinstance(answer, str) else answer
        call = tracer.behind(answer)
        request, draft = _as_request(answer, call, question)
        if isinstance(answer, Mapping) and not path and not request.replaceable:
            keys = ", ".join(map(str, answer))
            raise SettingsError(
                f"The chain gave a dict. Name its answer with answer=, from: {keys}."
            )
        request = replace(request, ignored_fields=self.ignored_fields)
        obstacle = _obstacle(answer, call, request)
        if call and not obstacle and (earlier := tracer.before(call)):
            is_shown = await io.offload(shows_the_answer, call, earlier, given)
            obstacle = _ANSWER_SHOWN if is_shown else None
        call_policy = CallPolicy(obstacle=obstacle)
        try:
            reply = await self.engine.check(io, run, request, call_policy, in_hand(draft))
        except AbstentionError as error:
            reply = abstention(error.verdict)
        output = _put(output, path, _like(answer, reply, draft, request))
        return _with_verdict(output, not path, reply.response_metadata[METADATA_KEY])


def _obstacle(answer: Any, call: TracedCall | None, request: Request) -> Reason | None:
    if call is None:
        return _NO_PROMPT
    # A text is scored as it stands. An object is scored by the reply, which must hold all of it.
    if isinstance(answer, str | AIMessage):
        return None
    if calls := read_answer(call.reply, request.portable)[0].calls:
        is_said = any(is_part_of(answer, one.args) for one in calls)
        is_said = is_said or answer == [one.args for one in calls]
    else:
        is_said = values_within(answer, call.reply)
    return None if is_said else _NOT_ALL_SAID


def _as_request(
    answer: Any, call: TracedCall | None, question: str | None
) -> tuple[Request, AIMessage]:
    """What the model was asked, and the message that stands for the chain's answer."""
    call = call or TracedCall([HumanMessage(question or "")], {}, AIMessage(""))
    draft, spec = call.reply, OutputSpec().portable(call.params)
    replaceable = True
    if isinstance(answer, AIMessage):
        draft = answer
    elif not isinstance(answer, str):
        as_json = replace(spec, json_text=True)
        calls = read_answer(draft, as_json)[0].calls
        spec = as_json if calls else spec
        # Another model's reply can take its place only if no parser of the chain's is needed.
        replaceable = len(calls) == 1 and (isinstance(answer, BaseModel) or answer == calls[0].args)
    elif spec.forbids_prose and mostly_within(answer, draft):
        replaceable = False
    elif answer.strip() != visible_text(draft).strip():
        # What is delivered is scored, even if a parser cut or added to the model's words.
        draft = AIMessage(answer, response_metadata=draft.response_metadata)
    stop = {"stop": call.params["stop"]} if call.params.get("stop") else {}
    question = question or last_user_text(call.messages)
    # Its other settings say whether the provider kept part of the prompt, or ran tools for it.
    request = Request(call.messages, question, spec, stop, flattened(call.params))
    return replace(request, replaceable=replaceable), with_thoughts_apart(draft)


def _like(answer: Any, reply: AIMessage, draft: AIMessage, request: Request) -> Any:
    """The reply, in the form in which the chain gave its answer."""
    verdict = Verdict.of(reply)
    if isinstance(answer, AIMessage):
        return reply
    if verdict.action == "abstain" and not isinstance(answer, str):
        raise AbstentionError(verdict)
    if (reply.content, reply.tool_calls) == (draft.content, draft.tool_calls):
        return answer
    if isinstance(answer, str):
        return visible_text(reply)
    args = read_calls(reply, request.portable)[0].args
    return type(answer).model_validate(args) if isinstance(answer, BaseModel) else args


class GuardedText(str):
    """A plain string that still knows its verdict, for `Verdict.of`."""

    response_metadata: dict[str, Any]


def _find(holder: Any, path: Sequence[str]) -> Any:
    for key in path:
        try:
            if isinstance(holder, BaseModel):
                holder = dict(holder)
            holder = holder[int(key) if isinstance(holder, list) else key]
        except (LookupError, TypeError, ValueError):
            has = f" It has: {', '.join(map(str, holder))}." if isinstance(holder, Mapping) else ""
            raise SettingsError(
                f"The chain's {type(holder).__name__} has no {key!r}.{has}"
            ) from None
    return holder


def _put(holder: Any, path: Sequence[str], value: Any) -> Any:
    if not path:
        return value
    inner = _put(_find(holder, path[:1]), path[1:], value)
    if isinstance(holder, BaseModel):
        return holder.model_copy(update={path[0]: inner})
    copy: Any = list(holder) if isinstance(holder, list) else dict(holder)
    copy[int(path[0]) if isinstance(holder, list) else path[0]] = inner
    return copy


def _with_verdict(output: Any, is_the_answer: bool, verdict: dict[str, Any]) -> Any:
    if isinstance(output, str):
        output = GuardedText(output)
        output.response_metadata = {METADATA_KEY: verdict}
    elif isinstance(output, Mapping) and not is_the_answer:
        output = {**output, METADATA_KEY: verdict}
    return output


def _question_in(given: Any, where: str | Callable[[Any], str] | None) -> str | None:
    if where is not None:
        return where(given) if callable(where) else str(_find(given, where.split(".")))
    if isinstance(given, Mapping):
        texts = [value for value in given.values() if isinstance(value, str)]
        named = [given[key] for key in _QUESTION_KEYS if isinstance(given.get(key), str)]
        return next(iter(named or (texts if len(texts) == 1 else [])), None)
    if isinstance(given, list):
        return last_user_text(convert_to_messages(given))
    return given if isinstance(given, str) else None
