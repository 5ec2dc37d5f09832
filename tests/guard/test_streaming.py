import asyncio
import operator
import threading
from functools import reduce

import pytest
from helpers import ABSTENTION, QUESTION, word_guard, word_middleware
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler, get_usage_metadata_callback
from langchain_core.messages import AIMessageChunk
from langchain_core.output_parsers import StrOutputParser
from loopback import Reply, call

from uncertainty_guard import Escalate, Retrieve, Verdict
from uncertainty_guard.testing import ScriptedChatModel

PAY = {"name": "pay", "parameters": {"type": "object", "properties": {"amount": {}}}}
SAMPLES = [f"SAMPLE{number}" for number in range(5)]


@pytest.fixture(params=["sync", "async"])
def streamed(request):
    async def gather(runnable, value, **options):
        return [chunk async for chunk in runnable.astream(value, **options)]

    def run(runnable, value=QUESTION, **options):
        if request.param == "sync":
            return list(runnable.stream(value, **options))
        return asyncio.run(gather(runnable, value, **options))

    return run


def total(chunks):
    return reduce(operator.add, chunks)


def comparable(message):
    verdict = {**message.response_metadata["uncertainty"], "id": None, "cost": None}
    calls = [(one["name"], one["args"]) for one in message.tool_calls]
    return message.content, calls, verdict, message.usage_metadata


@pytest.mark.parametrize("stream_draft", [False, True])
@pytest.mark.parametrize("draft", ["It is Lima.", Reply("Paying now.", [("pay", {"amount": 1})])])
def test_chunks_add_up_to_what_invoke_gives(server, streamed, stream_draft, draft):
    guard = word_guard(server.model(draft), samples=2, stream_draft=stream_draft)
    guard = guard.bind_tools([PAY])
    with get_usage_metadata_callback() as usage:
        chunks = streamed(guard)
    assert all(isinstance(chunk, AIMessageChunk) for chunk in chunks)
    assert comparable(total(chunks)) == comparable(guard.invoke(QUESTION))
    assert usage.usage_metadata["main"]["total_tokens"] == 8 * 3


def test_escalating_to_a_second_guard_streams_one_verdict(server, streamed):
    second = word_guard(server.model("It is Lima.", name="strong"), samples=1)
    peers = [server.peer("It is Lima.")]
    guard = word_guard(server.model("Cusco"), peers=peers, on_uncertain=Escalate(second))
    with get_usage_metadata_callback() as usage:
        whole = total(streamed(guard))
    assert (whole.content, Verdict.of(whole).action) == ("It is Lima.", "escalate")
    assert comparable(whole) == comparable(guard.invoke(QUESTION))
    assert usage.usage_metadata["strong"]["total_tokens"] == 8 * 2


@pytest.mark.parametrize("as_middleware", [False, True])
def test_an_agents_message_stream_shows_only_the_abstention(server, streamed, as_middleware):
    model = server.model("DRAFT", *SAMPLES, streaming=True)
    talker = server.model("INNER", name="talker")
    finder = server.model("FOUND", name="finder")
    routes = [Retrieve(lambda q: finder.invoke(q).text), Escalate(talker)]
    settings = {"peers": [server.peer("PEER")], "on_uncertain": routes}
    if as_middleware:
        agent = create_agent(model, middleware=[word_middleware(**settings)])
    else:
        agent = create_agent(word_guard(model, **settings))
    parts = streamed(agent, {"messages": QUESTION}, stream_mode="messages")
    assert [message.content for message, _ in parts if message.content] == [ABSTENTION]


async def test_events_hold_no_hidden_text_and_one_verdict(server):
    guard = word_guard(server.model("DRAFT", *SAMPLES), peers=[server.peer("PEER")])
    events = [event async for event in (guard | StrOutputParser()).astream_events(QUESTION)]
    assert not any(word in str(events) for word in ("DRAFT", "SAMPLE", "PEER"))
    tokens = [e["data"]["chunk"].content for e in events if e["event"] == "on_chat_model_stream"]
    assert tokens == [ABSTENTION]
    (custom,) = [event for event in events if event["event"] == "on_custom_event"]
    assert (custom["name"], custom["data"]["action"]) == ("uncertainty", "abstain")


def test_a_token_callback_sees_no_withheld_text(server):
    class Printer(BaseCallbackHandler):
        def on_llm_new_token(self, token, **kwargs):
            seen.append(token)

    seen = []
    guard = word_guard(server.model("DRAFT", *SAMPLES, streaming=True))
    list(guard.stream(QUESTION, {"callbacks": [Printer()]}))
    assert seen == [ABSTENTION]


def test_the_draft_can_stream_before_the_check_ends():
    first_word_seen = threading.Event()

    def peer(messages):
        return "It is Lima." if first_word_seen.wait(20) else "too late"

    model = ScriptedChatModel("It is Lima.")
    guard = word_guard(model, peers=[ScriptedChatModel(peer)], stream_draft=True)
    chunks = [chunk for chunk in guard.stream(QUESTION) if not first_word_seen.set()]
    assert [chunk.content for chunk in chunks] == ["It", " is", " Lima.", ""]
    assert Verdict.of(chunks[-1]).action == "accept"


def test_a_streamed_draft_is_retracted_and_its_call_never_leaves(server, streamed):
    draft = Reply("Paying now.", [("pay", {"amount": 1})])
    guard = word_guard(server.model(draft, call("pay", amount=2)), stream_draft=True)
    *early, last = streamed(guard.bind_tools([PAY]))
    assert [chunk.content for chunk in early] == ["Paying", " now."]
    assert (last.content, last.response_metadata["uncertainty_retract"]) == (ABSTENTION, True)
    assert not total([*early, last]).tool_call_chunks


def test_an_agents_state_never_keeps_a_retracted_draft(server, streamed):
    agent = create_agent(word_guard(server.model("DRAFT", *SAMPLES), stream_draft=True))
    parts = streamed(agent, {"messages": QUESTION}, stream_mode=["messages", "values"])
    shown = [data[0].content for mode, data in parts if mode == "messages"]
    assert shown == ["DRAFT", ABSTENTION]
    assert parts[-1][1]["messages"][-1].content == ABSTENTION


@pytest.mark.parametrize("stream_draft", [False, True])
@pytest.mark.parametrize("how", ["astream", "ainvoke"])
async def test_cancelling_stops_the_outstanding_requests(server, stream_draft, how):
    stalled = Reply("Lima", delay=600)
    peers = [server.peer(stalled)]
    guard = word_guard(server.model(stalled), peers=peers, stream_draft=stream_draft)

    async def read():
        return [chunk async for chunk in guard.astream(QUESTION)]

    task = asyncio.create_task(read() if how == "astream" else guard.ainvoke(QUESTION))
    await asyncio.to_thread(server.wait_until, lambda: len(server.requests) == 5)
    task.cancel()
    await asyncio.to_thread(server.wait_until, lambda: len(server.abandoned) == 5)
    await asyncio.wait([task], timeout=10)
    assert task.cancelled()


def test_leaving_a_sync_stream_hangs_up_on_the_peers(server):
    peers = [server.peer(Reply("Lima", delay=600))]
    chunks = word_guard(ScriptedChatModel("It is"), peers=peers, stream_draft=True).stream("?")
    assert next(chunks).content == "It"
    server.wait_until(lambda: len(server.requests) == 2)
    chunks.close()
    server.wait_until(lambda: len(server.abandoned) == 2)
