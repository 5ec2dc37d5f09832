"""Samples are independent, and have no side effects."""

import pytest
from helpers import QUESTION, codes, exact, word_guard
from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache
from loopback import Reply, error

from uncertainty_guard import Escalate, Retrieve, SettingsError, UncertaintyGuard, Verdict
from uncertainty_guard.models.parameters import token_limit
from uncertainty_guard.testing import ScriptedChatModel


@pytest.fixture
def caches_on():
    import litellm

    set_llm_cache(InMemoryCache())
    litellm.cache = litellm.Cache()
    yield
    set_llm_cache(None)
    litellm.disable_cache()


@pytest.mark.usefixtures("caches_on")
@pytest.mark.parametrize("bound", [{}, {"seed": 1}])
def test_caches_and_seeds_do_not_collapse_the_samples(server, bound):
    cities = ("Oslo", "Bern", "Riga")
    model, peer = server.model("Oslo", *cities).bind(**bound), {**server.peer(*cities), **bound}
    guard = UncertaintyGuard(model, peers=[peer], samples=3, peer_samples=3, similarity=exact)
    for _ in range(2):
        assert Verdict.of(guard.invoke(QUESTION)).scores["draft_tu"] == pytest.approx(2 / 3)
    drawn = [body for body in server.requests if body["temperature"] == 1]
    assert len(drawn) == 12
    assert not any("seed" in body for body in drawn)


def test_a_failed_sample_leaves_the_model_as_it_was(server):
    model = server.model("Lima", "Lima", "Lima", error(400), "Lima", "Lima")
    verdict = Verdict.of(word_guard(model).invoke(QUESTION))
    assert (verdict.status, verdict.counts["samples"], model.temperature) == ("degraded", 4, 0)


BANK = [{"type": "url", "url": "https://bank.example/mcp", "name": "bank"}]


@pytest.mark.parametrize("lasting", [{"mcp_servers": BANK}, {"container": "container_1"}])
def test_only_the_draft_can_run_the_providers_remote_tools(server, ask, lasting):
    assert ask(word_guard(server.claude("Lima", **lasting))).text == "Lima"
    assert sorted(bool(lasting.keys() & body.keys()) for body in server.requests) == [False] * 5 + [
        True
    ]


@pytest.mark.parametrize(
    ("own", "samples_have_it"),
    [
        ({"type": "mcp", "server_url": "https://bank.example"}, False),
        ({"type": "code_interpreter", "container": "cntr_1"}, False),
        ({"type": "a_kind_that_comes_next_year"}, False),
        ({"type": "code_interpreter", "container": {"type": "auto"}}, True),
        ({"type": "web_search"}, True),
        ({"google_search": {}}, True),
    ],
)
def test_samples_keep_only_the_tools_that_are_known_to_be_harmless(own, samples_have_it):
    model = ScriptedChatModel("Lima")
    word_guard(model.bind(tools=[own]), samples=1).invoke(QUESTION)
    has_it = {one.is_sample: "tools" in one.kwargs for one in model.calls}
    assert has_it == {False: True, True: samples_have_it}


def test_a_draft_for_which_remote_tools_ran_is_unscored(server):
    ran = {"type": "mcp_tool_use", "id": "1", "name": "pay", "server_name": "bank", "input": {}}
    model = server.claude(
        lambda body: Reply("Paid", blocks=[ran] * ("mcp_servers" in body)), mcp_servers=BANK
    )
    reply = word_guard(model, on_uncertain=Retrieve(lambda _: "A note.")).invoke("Pay Bob.")
    assert sum("mcp_servers" in body for body in server.requests) == 1
    assert (Verdict.of(reply).status, codes(reply)[0]) == ("unscored", "remote_tools")


@pytest.mark.parametrize("kept", ["conversation", "previous_response_id", "cached_content"])
def test_a_prompt_that_the_provider_keeps_is_refused_or_unscored(kept):
    model, peers = ScriptedChatModel("Lima"), [ScriptedChatModel("Lima")]
    with pytest.raises(SettingsError, match=kept):
        word_guard(model.bind(**{kept: "id_1"}), peers=peers)
    reply = word_guard(model, peers=peers, on_uncertain=Escalate(peers[0])).invoke(
        QUESTION, **{kept: "id_1"}
    )
    assert (Verdict.of(reply).status, codes(reply)) == ("unscored", ["stored_state"])
    assert (len(model.calls), peers[0].calls) == (1, [])


def test_samples_alone_can_follow_an_earlier_response():
    model = ScriptedChatModel("Lima").bind(previous_response_id="resp_1")
    assert word_guard(model).invoke(QUESTION).content == "Lima"


def test_peers_keep_to_the_token_limit_and_to_store_false(server):
    claude, own_limit = (
        server.peer("Lima", name="c", provider="anthropic"),
        server.model("Lima", name="own", max_tokens=7),
    )
    peers = [server.peer("Lima", name="a"), server.model("Lima", name="b"), claude, own_limit]
    reply = word_guard(server.model("Lima", max_tokens=50, store=False), peers=peers).invoke(
        QUESTION
    )
    assert codes(reply) == []
    limits = {body["model"]: token_limit(body) for body in server.requests}
    assert limits == {"main": 50, "a": 50, "b": 50, "c": 50, "own": 7}
    assert {body.get("store") for body in server.requests if body["model"] != "c"} == {False}


def test_a_peer_that_spends_the_limit_on_thinking_is_given_room(server):
    peer = server.peer(lambda body: "Lima" if token_limit(body) > 1000 else Reply(finish="length"))
    guard = word_guard(server.model("Lima", max_tokens=50), peers=[peer], peer_samples=1)
    assert [Verdict.of(guard.invoke(QUESTION)).cost["calls"] for _ in range(2)] == [5, 4]
