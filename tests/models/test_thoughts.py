import operator
from functools import reduce

import pytest
from helpers import ABSTENTION
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.output_parsers import StrOutputParser
from shop import ASKED, CHANGED, MAIN, REFUNDS, shop_guard

from uncertainty_guard import Verdict
from uncertainty_guard.models.reply import ThoughtFilter, with_thoughts_apart

THOUGHT = "<think> Shipping is free. </think>\n\n"
ANSWER = f"{MAIN} {REFUNDS}"


@pytest.mark.parametrize("stream_draft", [None, False, True, "checked"])
def test_the_text_holds_only_what_was_checked(server, stream_draft):
    guard = shop_guard(server.model(THOUGHT + ANSWER), stream_draft=stream_draft or False)
    chunks = [guard.invoke(ASKED)] if stream_draft is None else guard.stream(ASKED)
    reply = reduce(operator.add, chunks)
    assert reply.text == ANSWER
    assert reply.additional_kwargs["reasoning_content"] == "Shipping is free."
    assert [ANSWER[c["start"] : c["end"]] for c in Verdict.of(reply).claims] == [MAIN, REFUNDS]


def test_a_withheld_drafts_thought_is_withheld_too(server):
    reply = shop_guard(server.model(THOUGHT + CHANGED)).invoke(ASKED)
    assert reply.text == ABSTENTION
    assert "Shipping is free" not in repr(reply)


@pytest.mark.parametrize("is_parsed", [False, True])
def test_a_wrapped_chain_gives_no_thought_either(server, is_parsed):
    model = server.model(THOUGHT + ANSWER)
    answer = shop_guard(model).wrap(model | StrOutputParser() if is_parsed else model).invoke(ASKED)
    assert (answer if is_parsed else answer.text) == ANSWER


@pytest.mark.parametrize(
    ("written", "text", "reasoning"),
    [
        (" <think>a</think>\n<think>b</think> Lima", "Lima", "a\n\nb"),
        ("<think>never closed", "", "never closed"),
        ("Lima <think>a</think>", "Lima <think>a</think>", None),
        (" <thi", " <thi", None),
    ],
)
def test_however_the_text_is_cut_into_chunks_or_blocks(written, text, reasoning):
    for content in (written, [{"type": "text", "text": letter} for letter in written]):
        apart = with_thoughts_apart(AIMessage(content))
        assert (apart.text, apart.additional_kwargs.get("reasoning_content")) == (text, reasoning)
    sent = []
    listener = ThoughtFilter(sent.append)
    for letter in written:
        listener.push(AIMessageChunk(letter))
    listener.flush()
    assert "".join(chunk.text for chunk in sent) == text
