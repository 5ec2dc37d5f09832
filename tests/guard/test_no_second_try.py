import asyncio

import pytest
from helpers import QUESTION, word_guard
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel

from uncertainty_guard import AbstentionError
from uncertainty_guard.testing import ScriptedChatModel, tool_call


class City(BaseModel):
    name: str


LIMA, CUSCO = tool_call("City", name="Lima"), tool_call("City", name="Cusco")
SPARE = RunnableLambda(lambda _: "unchecked")
AT_ONCE = {"wait_exponential_jitter": False}
FORMS = {
    "object": lambda guard: guard.with_structured_output(City),
    "configured": lambda guard: guard.with_structured_output(City).with_config(tags=["a"]),
    "piped": lambda guard: (guard.with_structured_output(City) | repr).pipe(str),
    "forced call": lambda guard: guard.bind_tools([City], tool_choice="any"),
    "wrapped": lambda guard: guard.wrap(guard.model.with_structured_output(City)),
}


async def astream(runnable):
    return [chunk async for chunk in runnable.astream(QUESTION)]


CALLS = {
    "invoke": lambda runnable: runnable.invoke(QUESTION),
    "ainvoke": lambda runnable: asyncio.run(runnable.ainvoke(QUESTION)),
    "stream": lambda runnable: list(runnable.stream(QUESTION)),
    "astream": lambda runnable: asyncio.run(astream(runnable)),
    "batch": lambda runnable: runnable.batch([QUESTION]),
    "abatch": lambda runnable: asyncio.run(runnable.abatch([QUESTION])),
}


def guard_of(*drafts):
    peer = ScriptedChatModel(LIMA, model_name="peer")
    return word_guard(ScriptedChatModel(list(drafts)), peers=[peer], samples=0)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("call", CALLS)
def test_a_withheld_object_is_neither_replaced_nor_asked_for_again(form, call):
    guard = guard_of(CUSCO, LIMA)
    runnable = FORMS[form](guard).with_retry(**AT_ONCE).with_fallbacks([SPARE])
    with pytest.raises(AbstentionError):
        CALLS[call](runnable.with_retry(**AT_ONCE))
    assert len(guard.model.calls) == 1


def test_fallbacks_that_come_before_the_schema():
    guard = guard_of(CUSCO).with_fallbacks([ScriptedChatModel(CUSCO)])
    with pytest.raises(AbstentionError):
        guard.with_structured_output(City).invoke(QUESTION)


def test_an_outage_is_still_retried_and_fallen_back_on():
    down = ConnectionError("down")
    retried = guard_of(down, LIMA).with_structured_output(City).with_retry(**AT_ONCE)
    assert retried.invoke(QUESTION) == City(name="Lima")
    structured = guard_of(CUSCO, down).with_structured_output(City).with_fallbacks([SPARE])
    withheld, spare = structured.batch(
        [QUESTION] * 2, {"max_concurrency": 1}, return_exceptions=True
    )
    assert (type(withheld), spare) == (AbstentionError, "unchecked")


def test_naming_the_error_opts_in():
    named = (AbstentionError,)
    structured = guard_of(CUSCO).with_structured_output(City)
    assert structured.with_fallbacks([SPARE], exceptions_to_handle=named).invoke("?") == "unchecked"
    structured = guard_of(CUSCO, LIMA).with_structured_output(City)
    retried = structured.with_retry(retry_if_exception_type=named, **AT_ONCE)
    assert retried.invoke(QUESTION) == City(name="Lima")
