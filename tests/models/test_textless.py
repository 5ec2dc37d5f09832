import asyncio
from contextvars import ContextVar

import pytest
from helpers import ABSTENTION, QUESTION, word_guard
from langchain_core.callbacks import (
    AsyncCallbackHandler,
    BaseCallbackHandler,
    UsageMetadataCallbackHandler,
    get_usage_metadata_callback,
)
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers import LangChainTracer
from langchain_core.tracers.context import register_configure_hook
from loopback import Reply

from uncertainty_guard import Escalate

HIDDEN = ("DRAFT", "SAMPLE", "PEER", "STRONG")
HOOKS = [name for name in dir(BaseCallbackHandler) if name.startswith("on_")]
ambient = ContextVar("ambient", default=None)
register_configure_hook(ambient, inheritable=True)


def recorder(is_async=False, hooks=HOOKS):
    heard = []

    def hook(self, *args, **kwargs):
        heard.append(repr((args, kwargs)))

    async def async_hook(self, *args, **kwargs):
        hook(self, *args, **kwargs)

    base, method = (AsyncCallbackHandler, async_hook) if is_async else (BaseCallbackHandler, hook)
    return type("Recorder", (base,), dict.fromkeys(hooks, method))(), heard


def leaked(heard):
    return [word for word in HIDDEN if word in "".join(heard)]


def doubting(server, model=None):
    """Its routes are shown the draft: one as a function's input, and one in a prompt."""
    talker = server.model("STRONG", name="talker")

    def reread(case):
        talker.invoke(repr(case))

    model = model or server.model(Reply("DRAFT", logprobs=-3), "SAMPLE", logprobs=True)
    routes = [reread, Escalate(talker)]
    return word_guard(model, peers=[server.peer("PEER")], samples=2, on_uncertain=routes)


def run(runnable, how, config=None):
    async def gather():
        return [chunk async for chunk in runnable.astream(QUESTION, config)]

    if how == "astream":
        return asyncio.run(gather())
    return [runnable.invoke(QUESTION, config)]


@pytest.mark.parametrize("how", ["invoke", "astream"])
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("hooks", [HOOKS, ["on_llm_start", "on_llm_end"]], ids=["all", "llm"])
def test_no_hook_hears_a_text_that_was_not_delivered(server, how, is_async, hooks):
    handler, heard = recorder(is_async, hooks)
    run(doubting(server), how, {"callbacks": [handler]})
    assert not leaked(heard)
    assert QUESTION in heard[0]
    assert ABSTENTION in heard[-1]


@pytest.mark.parametrize("how", ["invoke", "astream"])
@pytest.mark.parametrize("place", ["model", "binding", "listener", "outer chain", "context"])
def test_wherever_the_handler_is_attached(server, how, place):
    handler, heard = recorder()
    model = server.model("DRAFT", "SAMPLE", callbacks=[handler] if place == "model" else None)
    if place == "listener":
        model = model.with_listeners(on_end=lambda run: heard.append(repr(run.outputs)))
    model = model.with_fallbacks([server.model("DRAFT", name="spare")]).with_retry()
    if place == "binding":
        model = model.with_config(callbacks=[handler])
    chain = RunnableLambda(str) | doubting(server, model)
    token = ambient.set(handler if place == "context" else None)
    try:
        run(chain, how, {"callbacks": [handler]} if place == "outer chain" else None)
    finally:
        ambient.reset(token)
    assert heard
    assert not leaked(heard)


def test_a_wrapped_chain_keeps_its_draft_too(server):
    handler, heard = recorder()
    model = server.model("DRAFT", "SAMPLE", streaming=True)
    chain = word_guard(model, samples=2).wrap(model | StrOutputParser())
    assert chain.invoke(QUESTION, {"callbacks": [handler]}) == ABSTENTION
    assert not leaked(heard)


@pytest.mark.parametrize("how", ["invoke", "astream"])
def test_each_request_is_counted_once(server, how):
    given = UsageMetadataCallbackHandler()
    guard = word_guard(server.model("DRAFT", "SAMPLE", callbacks=[given]), samples=2)
    with get_usage_metadata_callback() as in_context:
        run(guard, how, {"callbacks": [given]})
    assert [one.usage_metadata["main"]["total_tokens"] for one in (given, in_context)] == [24, 24]


def test_langsmith_and_a_handler_that_asks_get_everything(server):
    class Client:
        def create_run(self, **run):
            traced.append(repr(run))

        def update_run(self, *_, **run):
            traced.append(repr(run))

    traced, (handler, heard) = [], recorder()
    handler.sees_withheld_text = True
    run(doubting(server), "invoke", {"callbacks": [handler, LangChainTracer(client=Client())]})
    assert leaked(heard) == leaked(traced) == list(HIDDEN)
