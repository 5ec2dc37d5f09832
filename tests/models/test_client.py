"""Peers: their forms, their failures, and the keys that they hold."""

import logging
import traceback

import pytest
from helpers import ABSTENTION, QUESTION, codes, word_guard
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from loopback import KEY, Reply, error

from uncertainty_guard import (
    Escalate,
    SettingsError,
    UncertaintyLog,
    Verdict,
)
from uncertainty_guard.testing import ScriptedChatModel

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501


def check(*peers, prompt=QUESTION, **settings):
    guard = word_guard(ScriptedChatModel("Lima"), peers=peers, **settings)
    return Verdict.of(guard.invoke(prompt))


def test_a_peer_is_a_name_or_params_or_a_chat_model(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    by_name = server.peer("Lima", name="a")["model"]
    by_params = server.peer("Lima", name="b", provider="anthropic")
    verdict = check(by_name, by_params, server.model("Lima", name="c"))
    assert verdict.counts["peers"] == {"openai/a": 2, "anthropic/b": 2, "c": 2}
    assert {body["temperature"] for body in server.requests} == {1}


def test_peers_with_one_name_stay_apart():
    twins = [ScriptedChatModel(city, model_name="model") for city in ("Lima", "Cusco")]
    assert check(*twins).counts == {"samples": 2, "peers": {"model#2": 2, "model#3": 2}}


@pytest.mark.parametrize("answer", [error(400), "", Reply("Lima", finish="length")])
def test_agreeing_samples_do_not_stand_in_for_peers(server, answer):
    verdict = check(server.peer(answer))
    assert (verdict.status, verdict.action) == ("unscored", "abstain")
    assert codes(verdict)[0] == "too_few_peers"


def test_a_peer_that_declines_is_a_vote_against_a_claim_and_no_whole_answer(server):
    by_claims, whole = (check(server.peer("I don't know."), method=m) for m in ("auto", "draft_tu"))
    assert (by_claims.status, by_claims.action) == ("degraded", "abstain")
    assert (whole.status, codes(whole)[0]) == ("unscored", "too_few_peers")


def test_min_peers_counts_peers_and_not_answers(server):
    assert check(server.peer("Lima"), server.peer(error(400)), min_peers=2).status == "unscored"


@pytest.mark.parametrize("form", ["openai", "anthropic", "chat model"])
@pytest.mark.parametrize(("status", "requests"), [(400, 1), (401, 1), (429, 3), (503, 3)])
def test_there_is_one_retry_layer_for_passing_errors(server, monkeypatch, form, status, requests):
    monkeypatch.setattr("uncertainty_guard.models.resilience._backoff", lambda state: 0)
    if form == "chat model":
        peer = server.model(error(status), max_retries=2)
    else:
        peer = server.peer(error(status), provider=form)
    verdict = check(peer, peer_samples=1)
    assert len(server.requests) == requests
    assert f"HTTP {status}" in verdict.reasons[1].message


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_retry_after_is_honoured(server, provider):
    peer = server.peer(error(429, retry_after="1"), "Lima", provider=provider)
    assert check(peer, peer_samples=1).status == "scored"
    first, second = server.requests
    assert second["at"] - first["at"] >= 1


def test_retry_after_is_not_awaited_past_the_deadline(server):
    verdict = check(server.peer(error(429, retry_after="600"), "Lima"), peer_samples=1, timeout=300)
    assert (verdict.status, len(server.requests)) == ("unscored", 1)


def test_a_stalled_peer_is_named_and_hung_up_on(server, ask):
    peers = [ScriptedChatModel("Lima"), server.peer(Reply("Lima", delay=600), name="slow")]
    verdict = Verdict.of(ask(word_guard(ScriptedChatModel("Lima"), peers=peers, timeout=1.5)))
    assert verdict.status == "degraded"
    assert [(one.code, one.source) for one in verdict.reasons] == [("timeout", "openai/slow")]
    server.wait_until(lambda: len(server.abandoned) == len(server.requests))


def test_the_timeout_does_not_cover_the_draft(server, ask):
    model = server.model(Reply("Lima", delay=0.8))
    guard = word_guard(model, samples=0, peers=[ScriptedChatModel("Lima")], timeout=0.5)
    assert ask(guard).content == "Lima"


def test_keys_reach_no_verdict_log_trace_or_repr(server, tmp_path, caplog):
    secret = "plain-words-only"
    leak = error(401, f"Incorrect API key provided: {secret}")
    peer = {**server.peer(leak), "api_key": secret}
    guard = word_guard(server.model("Lima"), peers=[peer], on_uncertain=Escalate(peer))
    tracer = RunCollectorCallbackHandler()
    with caplog.at_level(logging.INFO, "uncertainty_guard"):
        reply = guard.invoke(QUESTION, {"callbacks": [tracer, UncertaintyLog(tmp_path / "log")]})
    runs = [tracer.traced_runs[0], *tracer.traced_runs[0].child_runs]
    shown = [reply, guard, dumpd(guard), guard.model_dump(), guard.bind_tools([]), caplog.text]
    shown += [(run.serialized, run.extra, run.error) for run in runs]
    everything = repr(shown) + str(guard) + (tmp_path / "log").read_text()
    assert reply.content == ABSTENTION
    assert "check the key" in everything
    assert secret not in everything
    assert KEY not in everything


def test_a_settings_error_does_not_quote_a_key(server):
    with pytest.raises(SettingsError) as caught:
        word_guard(peers=[server.peer("Lima")], samples=-1)
    assert KEY not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_conversation_reaches_peers_without_private_parts(server, provider):
    cached = {"cache_control": {"type": "ephemeral"}}
    thinking = {"type": "thinking", "thinking": "private idea", "signature": "signed"}
    lookup = {"name": "lookup", "args": {"country": "Peru"}, "id": "call_1"}
    image = {"type": "image", "base64": PIXEL, "mime_type": "image/png"}
    conversation = [
        SystemMessage([{"type": "text", "text": "Be brief.", **cached}]),
        HumanMessage([{"type": "text", "text": QUESTION, **cached}, image]),
        AIMessage([thinking, {"type": "text", "text": "Looking."}], tool_calls=[lookup]),
        ToolMessage("The atlas says Lima.", tool_call_id="call_1"),
    ]
    assert check(server.peer("Lima", provider=provider), prompt=conversation).status == "scored"
    sent = str(server.requests[0])
    assert all(part in sent for part in ("Be brief.", PIXEL, "lookup", "The atlas says Lima."))
    assert not any(part in sent for part in ("private idea", "signed", "cache_control"))


def test_a_peer_that_cannot_take_images_is_named():
    blind = ScriptedChatModel("Lima", model_name="blind", profile={"image_inputs": False})
    prompt = [HumanMessage([{"type": "image", "base64": PIXEL, "mime_type": "image/png"}])]
    (reason,) = check(ScriptedChatModel("Lima"), blind, prompt=prompt).reasons
    assert (reason.source, blind.calls) == ("blind", [])
    assert "images" in reason.message


@pytest.mark.parametrize("status", [401, 200])
def test_a_key_that_a_chat_openai_peers_server_repeats_goes_no_further(server, caplog, ask, status):
    secret = "words-in-a-header"
    said = f"Neither {KEY} nor {secret} is known."
    leak = error(401, said) if status == 401 else Reply(extra={"error": {"message": said}})
    peer = server.model(leak, name="peer", default_headers={"x-team": secret})
    guard = word_guard(ScriptedChatModel("Lima"), peers=[peer, server.peer("Lima")])
    tracer = RunCollectorCallbackHandler()
    with caplog.at_level(logging.INFO, "uncertainty_guard"):
        reply = ask(guard, config={"callbacks": [tracer]})
    runs = [(run.error, run.outputs) for run in tracer.traced_runs[0].child_runs]
    everything = repr([reply, runs, caplog.text, guard.peers[1]])
    assert "[redacted]" in repr(runs)
    assert not any(key in everything for key in (KEY, secret))
