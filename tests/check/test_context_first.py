"""Waves beside a declared context, and the work that is done while the draft is written."""

import asyncio
import threading

import pytest
from helpers import codes, paying, payments, read_log
from langchain_core.callbacks import BaseCallbackHandler
from loopback import error
from shop import ASKED, CHANGED, INVENTED, LABEL, MAIN, REFUNDS, shop_guard

from uncertainty_guard import Trim, UncertaintyLog, Verdict
from uncertainty_guard.claims.checker import ClaimChecker
from uncertainty_guard.evaluation.logs.recorded import parse_line
from uncertainty_guard.evaluation.logs.score_row import score_row
from uncertainty_guard.testing import ScriptedChatModel

OPEN = "The return label is folded in the parcel."


def in_waves(draft, peer, **settings):
    return shop_guard(
        draft, **{"peers": [peer], "samples": 2, "adaptive": "waves", "judge": None, **settings}
    )


@pytest.mark.parametrize(
    ("second", "action"), [(REFUNDS, "accept"), (CHANGED, "trim"), (INVENTED, "trim")]
)
def test_what_the_context_settles_costs_no_call(ask, second, action):
    guard = in_waves(f"{MAIN} {second} {LABEL}", ScriptedChatModel(MAIN), on_uncertain=Trim())
    verdict = Verdict.of(ask(guard, ASKED))
    assert (verdict.action, verdict.status, verdict.cost["calls"]) == (action, "scored", 1)
    assert codes(verdict) == ["stopped_early"]


@pytest.mark.parametrize(
    ("theirs", "action"), [(OPEN, "accept"), ("The return label is not in the parcel.", "abstain")]
)
def test_an_open_claim_goes_to_the_peers_in_one_request(server, theirs, action):
    peer = server.peer(f"{MAIN} {theirs}", name="peer")
    server.honouring_n.add("peer")
    verdict = Verdict.of(in_waves(f"{MAIN} {OPEN}", peer).invoke(ASKED))
    assert (verdict.action, verdict.cost["calls"]) == (action, 2)
    assert verdict.counts == {"samples": 0, "peers": {"openai/peer": 2}}


def test_a_claim_stays_open_if_the_peers_fail(server):
    guard = in_waves(f"{MAIN} {OPEN}", server.peer(error(400)))
    assert Verdict.of(guard.invoke(ASKED)).status == "unscored"


def test_a_short_answer_is_not_settled_by_being_in_the_context():
    verdict = Verdict.of(in_waves("5 business days", ScriptedChatModel("30 days")).invoke(ASKED))
    assert (verdict.action, verdict.cost["calls"] > 1) == ("abstain", True)


def test_where_a_tool_is_on_offer_the_peers_are_asked():
    guard = in_waves(MAIN, paying(49, name="peer"))
    assert Verdict.of(guard.bind_tools([payments()[0]]).invoke(ASKED)).action == "abstain"


def test_a_turn_without_passages_asks_as_usual():
    guard = in_waves(MAIN, ScriptedChatModel(MAIN), context=lambda _: None)
    assert Verdict.of(guard.invoke(ASKED)).cost["calls"] > 1


def test_its_log_scores_the_same_again(tmp_path):
    guard, log = in_waves(MAIN, ScriptedChatModel(MAIN)), UncertaintyLog(tmp_path / "log.jsonl")
    guard.invoke(ASKED, {"callbacks": [log]})
    again = score_row(parse_line(log.path.read_text()), guard._engine.scorer).verdict
    assert (again.action, again.score) == ("accept", read_log(log.path)[0]["verdict"]["score"])


def test_the_context_is_indexed_while_the_draft_is_written(ask, monkeypatch):
    indexed, read = threading.Event(), ClaimChecker.read_ahead
    monkeypatch.setattr(ClaimChecker, "read_ahead", lambda *args: (read(*args), indexed.set()))

    class Slow(ScriptedChatModel):
        async def _agenerate(self, *args, **kwargs):
            assert await asyncio.to_thread(indexed.wait, 10)
            return await super()._agenerate(*args, **kwargs)

    model = Slow(lambda _: MAIN if indexed.wait(10) else CHANGED)
    assert Verdict.of(ask(shop_guard(model), ASKED)).action == "accept"


@pytest.mark.parametrize("how", ["stream", "invoke"])
def test_sentences_are_read_as_they_are_streamed(server, monkeypatch, how):
    starts, heard = [], threading.Event()

    def note(_, evidence):
        if evidence.draft.text:
            starts.append(evidence.draft.text)
            heard.set()

    monkeypatch.setattr(ClaimChecker, "read_ahead", note)

    class HoldsTheEnd(BaseCallbackHandler):
        def on_llm_end(self, *_, **__):
            heard.wait(10)

    model = server.model(
        f"{MAIN} {REFUNDS} {LABEL}",
        callbacks=[HoldsTheEnd()],
        **({"streaming": True} if how == "invoke" else {}),
    )
    guard = in_waves(model, ScriptedChatModel(MAIN))
    [last] = [guard.invoke(ASKED)] if how == "invoke" else guard.stream(ASKED)
    assert Verdict.of(last).action == "accept"
    assert starts[0] in (MAIN, f"{MAIN} {REFUNDS}")


@pytest.mark.parametrize("stream_draft", [False, "checked"])
@pytest.mark.parametrize("is_async", [False, True])
async def test_no_token_callback_hears_a_doubtful_claim(server, stream_draft, is_async):
    class Printer(BaseCallbackHandler):
        def on_llm_new_token(self, token, **_):
            heard.append(token)

        def on_llm_end(self, *_, **__):
            ended.append(self)

    heard, ended, own = [], [], Printer()
    model = server.model(f"{MAIN} {INVENTED} {LABEL}", callbacks=[own])
    guard, config = (
        shop_guard(model, stream_draft=stream_draft, on_uncertain=Trim()),
        {"callbacks": [Printer()]},
    )
    chunks = (
        [one async for one in guard.astream(ASKED, config)]
        if is_async
        else list(guard.stream(ASKED, config))
    )
    assert "".join(heard) == "".join(chunk.text for chunk in chunks)
    assert ("Zorblat" in "".join(heard), own in ended) == (False, True)


@pytest.mark.parametrize("draft", ["Ninety days, okay?", "Would you like our lifetime guarantee?"])
def test_a_question_back_is_held_to_the_context_too(draft):
    verdict = Verdict.of(in_waves(draft, ScriptedChatModel(MAIN)).invoke(ASKED))
    assert verdict.action == "abstain"
