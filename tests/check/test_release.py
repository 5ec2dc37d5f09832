import asyncio
import threading
import time
from itertools import pairwise

import pytest
from helpers import ABSTENTION, codes, word_guard
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.messages import AIMessageChunk
from langchain_core.output_parsers import StrOutputParser
from langchain_core.outputs import ChatGenerationChunk
from shop import ASKED, CHANGED, INVENTED, LABEL, MAIN, PASSAGES, REFUNDS, shop_guard

from uncertainty_guard import Escalate, Trim, Verdict
from uncertainty_guard.cli.show_check import Keeper
from uncertainty_guard.testing import ScriptedChatModel


class Chunked(ScriptedChatModel):
    """Streams these pieces. A piece that is a function is called, and may wait."""

    pieces: list

    def _stream(self, *_, **__):
        for piece in self.pieces:
            if callable(piece):
                piece()
            else:
                yield ChatGenerationChunk(message=AIMessageChunk(content=piece))


def checked(model, **settings):
    return shop_guard(model, stream_draft="checked", **settings)


def texts(guard, is_async=False, config=None, seen=None):
    def note(chunk):
        if seen:
            seen.set()
        return chunk

    async def read():
        return [note(chunk) async for chunk in guard.astream(ASKED, config)]

    return asyncio.run(read()) if is_async else list(map(note, guard.stream(ASKED, config)))


@pytest.mark.parametrize("is_async", [False, True])
def test_the_first_sentence_does_not_wait_for_the_draft(is_async):
    seen, waited = threading.Event(), []
    model = Chunked(
        "unused", pieces=[f"{MAIN} Refunds", lambda: waited.append(seen.wait(10)), REFUNDS[7:]]
    )
    peer = ScriptedChatModel(f"{MAIN} {REFUNDS}", model_name="peer")
    chunks = texts(checked(model, peers=[peer], judge=None), is_async, seen=seen)
    assert ([chunk.text for chunk in chunks], waited) == ([MAIN, f" {REFUNDS}"], [True])
    assert Verdict.of(chunks[-1]).action == "accept"


@pytest.mark.parametrize(
    ("route", "rest"),
    [
        (None, f"\n\n{ABSTENTION}"),
        (Trim(""), f" {LABEL}"),
        (Escalate(ScriptedChatModel(f"{MAIN} {REFUNDS}", model_name="strong")), f" {REFUNDS}"),
        (
            Escalate(ScriptedChatModel(f"{REFUNDS} {MAIN}", model_name="strong")),
            f"\n\n{REFUNDS} {MAIN}",
        ),
    ],
)
def test_the_ladder_goes_on_from_what_was_shown(route, rest):
    guard = checked(f"{MAIN} {CHANGED} {LABEL}", on_uncertain=route)
    assert list((guard | StrOutputParser()).stream(ASKED)) == [MAIN, rest]


def test_the_verdict_says_which_claims_were_delivered():
    verdict = Verdict.of(texts(checked(f"{MAIN} {CHANGED} {LABEL}"))[-1])
    assert [claim["delivered"] for claim in verdict.claims] == [True, False, False]
    assert (verdict.action, codes(verdict)) == ("abstain", ["partly_shown"])


def test_without_a_context_nothing_goes_before_the_peers_have_answered():
    model = Chunked(
        "Cusco is the capital.",
        pieces=["Cusco is the capital. It", lambda: time.sleep(0.1), " is high."],
    )
    peer = ScriptedChatModel(lambda _: time.sleep(0.2) or "Lima", model_name="peer")
    chunks = word_guard(model, peers=[peer], stream_draft="checked").stream("What is the capital?")
    assert [chunk.text for chunk in chunks] == [ABSTENTION]


def test_an_agent_streams_and_keeps_the_same_text():
    agent, shown = create_agent(checked(f"{MAIN} {CHANGED} {LABEL}", on_uncertain=Trim(""))), []
    for mode, item in agent.stream({"messages": ASKED}, stream_mode=["messages", "values"]):
        if mode == "messages":
            shown.append(item[0].text)
    assert (shown[0], "".join(shown), item["messages"][-1].text) == (MAIN, *[f"{MAIN} {LABEL}"] * 2)


def test_a_turn_that_is_not_checked_streams_freely():
    chunks = texts(checked("One two three", check_if=lambda _: False))
    assert [chunk.text for chunk in chunks] == ["One", " two", " three", ""]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    sentences=st.lists(
        st.sampled_from([*PASSAGES, CHANGED, INVENTED, "Thanks for asking!"]),
        min_size=1,
        max_size=5,
    ),
    joint=st.sampled_from([" ", "\n", "\n\n", "\n- "]),
    cuts=st.sets(st.integers(0, 250), max_size=25),
    pauses=st.booleans(),
    route=st.sampled_from([None, Trim()]),
    is_async=st.booleans(),
)
def test_however_it_is_chunked_no_doubtful_claim_is_shown(
    sentences, joint, cuts, pauses, route, is_async
):
    text, places, keeper = joint.join(sentences), [0, *sorted(cuts), None], Keeper()
    pieces = [
        piece
        for start, end in pairwise(places)
        for piece in (text[start:end], *[lambda: time.sleep(0.003)] * pauses)
    ]
    guard = checked(Chunked("unused", pieces=pieces), on_uncertain=route)
    shown = "".join(chunk.text for chunk in texts(guard, is_async, {"callbacks": [keeper]}))
    verdict = keeper.record.verdict
    assert shown == keeper.record.reply.text
    assert not any(claim["text"] in shown for claim in filter(verdict.doubts, verdict.claims))
    assert "Members" not in shown
    assert "19" not in shown
    assert sentences[0] not in PASSAGES or shown.startswith(sentences[0])


@pytest.mark.parametrize(
    ("draft", "shown"),
    [
        (f"**{MAIN}** {CHANGED} {LABEL}", f"**{MAIN}**"),
        (f"{MAIN}\n**{LABEL} {CHANGED}**", MAIN),
        (f"{MAIN}\n\n---\n\n{CHANGED}", MAIN),
        (f"{MAIN}\n{REFUNDS[:-1]}\nfor Zorblat members who pay 15 euros.", MAIN),
        (f"{MAIN}\n* {LABEL[:-1]}\n* {CHANGED}", f"{MAIN}\n* {LABEL[:-1]}"),
    ],
)
def test_it_pauses_only_after_a_whole_sentence_in_whole_markdown(draft, shown):
    assert "".join(chunk.text for chunk in texts(checked(draft))) == f"{shown}\n\n{ABSTENTION}"


def test_a_later_replys_reasoning_does_not_land_in_the_middle():
    strong = ScriptedChatModel(f"<think>Hm.</think>{MAIN} {REFUNDS}", model_name="strong")
    chunks = texts(checked(f"{MAIN} {CHANGED}", on_uncertain=Escalate(strong)))
    assert "".join(chunk.text for chunk in chunks) == f"{MAIN} {REFUNDS}"
