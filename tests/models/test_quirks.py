"""Each rule of the table of quirks, against a loopback server that enforces it."""

import re
from collections import Counter
from types import SimpleNamespace

import pytest
from helpers import QUESTION, codes, payments, word_guard
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_openai import custom_tool
from loopback import Reply, error
from pydantic import BaseModel

from uncertainty_guard import Escalate, Retrieve, Verdict
from uncertainty_guard.models.litellm.model import LiteLLMModel
from uncertainty_guard.models.quirks import QUIRKS
from uncertainty_guard.testing import ScriptedChatModel, tool_call

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
TESTED = set()


def quirk(*names):
    TESTED.update(names)
    return lambda test: test


def test_every_quirk_has_a_source_and_a_test():
    assert {name for name, one in QUIRKS.items() if one.source} == set(QUIRKS) == TESTED


def enforcing(rule, complaint, answer="Lima"):
    return lambda body: answer if rule(body) else error(400, complaint)


def after_a_call(call_id="call_" + "x" * 60, result="The atlas is open."):
    lookup = {"name": "lookup", "args": {"country": "Peru"}, "id": call_id}
    return [
        HumanMessage(QUESTION),
        AIMessage("", tool_calls=[lookup]),
        ToolMessage(result, tool_call_id=call_id),
    ]


def status(peer, prompt=QUESTION):
    return Verdict.of(word_guard(ScriptedChatModel("Lima"), peers=[peer]).invoke(prompt)).status


@pytest.fixture(params=["litellm", "ChatOpenAI"])
def peer(request, server):
    def make(answer, name="peer", provider="openai"):
        if request.param == "ChatOpenAI":
            return server.model(answer, name=name)
        return server.peer(answer, name=name, provider=provider)

    return make


def results_follow_calls(body):
    made = set()
    for message in body["messages"]:
        made |= {one["id"] for one in message.get("tool_calls") or ()}
        is_result = message["role"] == "tool"
        if is_result and not (
            message["tool_call_id"] in made and isinstance(message["content"], str)
        ):
            return False
    return True


@quirk("call_ids")
def test_call_ids_fit_mistral(peer):
    def rule(body):
        ids = [one["tool_call_id"] for one in body["messages"] if one["role"] == "tool"]
        fit = all(re.fullmatch("[a-zA-Z0-9]{9}", one) for one in ids)
        return fit and len(set(ids)) == 2 and results_follow_calls(body)

    history = [*after_a_call(), *after_a_call()[1:]]
    assert status(peer(enforcing(rule, "bad id"), provider="mistral"), history) == "scored"


@quirk("tool_results")
def test_a_broken_call_and_an_image_from_a_tool_reach_the_peer(peer, server):
    broken = {"name": "lookup", "args": "{country", "id": "bad", "error": None}
    image = {"type": "image", "base64": PIXEL, "mime_type": "image/png"}
    history = [
        *after_a_call(result=[{"type": "text", "text": "A map."}, image]),
        AIMessage("", invalid_tool_calls=[broken]),
        ToolMessage("That was not JSON.", tool_call_id="bad"),
    ]
    assert status(peer(enforcing(results_follow_calls, "orphan")), history) == "scored"
    assert all(part in str(server.requests[0]) for part in (PIXEL, "A map.", "not JSON"))


@quirk("documents")
@pytest.mark.parametrize(
    "block",
    [
        {"type": "text-plain", "text": "The sign says Lima.", "mime_type": "text/plain"},
        {"type": "text-plain", "base64": "VGhlIHNpZ24gc2F5cyBMaW1hLg==", "mime_type": "text/plain"},
        {"type": "input_text", "text": "The sign says Lima."},
        {"type": "document", "source": {"type": "text", "data": "The sign says Lima."}},
        {"type": "document", "source": {"type": "content", "content": "The sign says Lima."}},
    ],
)
def test_a_plain_text_document_reaches_the_peer_as_text(peer, block):
    def rule(body):
        return "The sign says Lima." in body["messages"][0]["content"]

    prompt = [HumanMessage([{"type": "text", "text": QUESTION}, block])]
    assert status(peer(enforcing(rule, "unknown block")), prompt) == "scored"


@pytest.mark.parametrize(
    "block",
    [
        {"type": "file", "url": "https://files.example/a.pdf", "mime_type": "application/pdf"},
        {"type": "document", "source": {"type": "url", "url": "https://files.example/a.pdf"}},
    ],
)
def test_a_files_address_reaches_a_peer_that_takes_one(server, block):
    claude = server.claude(enforcing(lambda body: "a.pdf" in str(body), "no file"))
    assert status(claude, [HumanMessage([{"type": "text", "text": QUESTION}, block])]) == "scored"


def test_what_a_providers_own_tool_found_reaches_the_peer(peer):
    found = {
        "type": "mcp_tool_result",
        "tool_use_id": "1",
        "content": [{"type": "text", "text": "412"}],
    }
    history = [
        HumanMessage("Look it up."),
        AIMessage([found, "I have it."]),
        HumanMessage(QUESTION),
    ]
    assert (
        status(peer(enforcing(lambda body: "412" in str(body["messages"]), "lost")), history)
        == "scored"
    )


@quirk("signed_thinking")
def test_the_turn_after_retrieve_sends_no_thinking_of_another_prompt(server):
    def claude(body):
        prompt = str(body["messages"][0])
        signed_for = re.findall(r"signature': '(\w+)", str(body["messages"]))
        mark = "documents" if "Document 1" in prompt else "plain"
        if set(signed_for) - {mark}:
            return error(400, "bound to a different conversation")
        return Reply(
            "Lima" if mark == "documents" else "Oslo", blocks=[{**THOUGHT, "signature": mark}]
        )

    model = server.claude(claude)
    guard = word_guard(
        model, peers=[ScriptedChatModel("Lima")], on_uncertain=Retrieve(lambda _: "Lima")
    )
    earlier = [
        HumanMessage(QUESTION),
        AIMessage([{**THOUGHT, "signature": "plain"}], tool_calls=after_a_call("a")[1].tool_calls),
        after_a_call("a")[2],
    ]
    reply = guard.invoke(earlier)
    assert (reply.text, Verdict.of(reply).action) == ("Lima", "retrieve")
    assert model.invoke([*earlier, reply, HumanMessage("Thanks.")]).text == "Oslo"


@quirk("own_thinking")
def test_a_guarded_litellm_model_keeps_its_thinking_and_its_cache_marks(server):
    def claude(body):
        if len(body["messages"]) == 1:
            return Reply(calls=[("pay", {"euros": 40})], blocks=[THOUGHT])
        return "Done" if body["messages"][1]["content"][0] == THOUGHT else error(400, "no thinking")

    pay, paid = payments()
    guard = word_guard(server.peer(claude, name="claude-haiku-4-5", provider="anthropic"))
    marked = {"type": "text", "text": "Pay Anna.", "cache_control": {"type": "ephemeral"}}
    state = create_agent(guard, [pay]).invoke({"messages": [HumanMessage([marked])]})
    assert (paid, state["messages"][-1].text) == ([40], "Done")
    assert all(body["messages"][0]["content"] == [marked] for body in server.requests)


class Book(BaseModel):
    author: str


@quirk("forced_tool")
@pytest.mark.parametrize("name", ["claude-sonnet-5-6", "claude-opus-5-5", "claude-haiku-4-5"])
def test_a_claude_that_refuses_a_forced_tool_is_asked_another_way(server, name):
    def is_free(body):
        return body.get("tool_choice", {}).get("type", "auto") == "auto"

    script = enforcing(
        is_free, "tool_choice: forced tool use is not supported", '{"author": "Eliot"}'
    )
    peers = [server.peer(script, name=name, provider="anthropic")]
    guard = word_guard(ScriptedChatModel(tool_call("Book", author="Eliot")), peers=peers)
    assert guard.with_structured_output(Book).invoke("Who?") == Book(author="Eliot")


@quirk("strict_tools")
@pytest.mark.parametrize("escalated", [False, True])
def test_a_chat_openai_peer_takes_tools_beside_a_response_format(server, escalated):
    from langchain.agents.structured_output import ProviderStrategy

    right = '{"author": "Eliot"}'
    model = server.model('{"author": "Austen"}' if escalated else right)
    peers, big = [server.model(right, name="peer")], server.model(right, name="big")
    guard = word_guard(model, peers=peers, on_uncertain=Escalate(big))
    agent = create_agent(guard, [payments()[0]], response_format=ProviderStrategy(Book))
    assert agent.invoke({"messages": "Who?"})["structured_response"] == Book(author="Eliot")


@custom_tool
def shout(text: str) -> str:
    """Say it loudly."""
    return text.upper()


@quirk("provider_tools")
@pytest.mark.parametrize(
    ("own", "shared"),
    [
        ({"google_search": {}}, []),
        ({"type": "mcp_toolset", "mcp_server_name": "bank"}, []),
        ({"type": "web_search_20250305", "name": "web_search"}, []),
        ({"type": "bash_20250124", "name": "bash"}, []),
        (
            {
                "type": "function",
                "name": "flat",
                "parameters": {"type": "object", "properties": {}},
            },
            ["flat"],
        ),
        ({"function_declarations": [{"name": "flat", "parameters": {"type": "object"}}]}, ["flat"]),
        (shout, ["shout"]),
    ],
)
def test_a_peer_gets_the_functions_and_none_of_the_providers_own_tools(server, own, shared):
    def rule(body):
        return [one["function"]["name"] for one in body["tools"]] == ["pay", *shared]

    model = ScriptedChatModel("Lima").bind(tools=[payments()[0], own])
    reply = word_guard(model, peers=[server.peer(enforcing(rule, "unknown tool"))]).invoke(QUESTION)
    assert (reply.content, codes(reply)) == ("Lima", [] if shared else ["tools_left_out"])


def test_a_custom_tools_call_is_valid_beside_an_ordinary_tool():
    model = ScriptedChatModel(tool_call("shout", __arg1="hello"))
    assert word_guard(model).bind_tools([payments()[0], shout]).invoke("Shout.").tool_calls


@quirk("retry_delay", "google_retries")
def test_geminis_wait_is_honoured_by_one_retry_layer(server):
    wait = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "1s"}
    busy = Reply("busy", status=429, extra={"code": 429, "details": [wait]})
    guard = word_guard(ScriptedChatModel("Lima"), peers=[server.gemini(busy)], peer_samples=1)
    assert Verdict.of(guard.invoke(QUESTION)).status == "unscored"
    first, second, _ = server.requests
    assert second["at"] - first["at"] >= 1


@quirk("google_logprobs")
def test_gemini_is_not_sent_half_a_request_for_logprobs(server):
    def rule(body):
        return "logprobs" not in body["generationConfig"]

    assert word_guard(server.gemini(enforcing(rule, "bad request"))).invoke(QUESTION).text == "Lima"


@quirk("reasoning_content")
def test_deepseek_can_follow_calls_that_it_did_not_make(peer):
    def rule(body):
        calls = [one for one in body["messages"] if one.get("tool_calls")]
        return all(one.get("reasoning_content") for one in calls) and "atlas" in str(body)

    script = enforcing(rule, "The reasoning_content must be passed back")
    assert (
        status(peer(script, name="deepseek-v4-pro", provider="deepseek"), after_a_call())
        == "scored"
    )


@quirk("sdk_retries")
def test_the_openai_sdk_does_not_retry_as_well(server):
    word_guard(
        ScriptedChatModel("Lima"), peers=[server.model(error(503), max_retries=2)], peer_samples=1
    ).invoke(QUESTION)
    assert len(server.requests) == 3


@quirk("sdk_timeout", "anthropic_drip")
@pytest.mark.parametrize("reply", [Reply(delay=600), Reply(drips=True)], ids=["silent", "dripping"])
@pytest.mark.parametrize("client", ["model", "claude"])
def test_a_sync_request_is_hung_up_on_after_the_deadline(server, client, reply):
    peers = [getattr(server, client)(reply)]
    guard = word_guard(ScriptedChatModel("Lima"), peers=peers, timeout=1)
    assert Verdict.of(guard.invoke(QUESTION)).status == "unscored"
    server.wait_until(lambda: server.requests and len(server.abandoned) == len(server.requests))


class LikeChatLiteLLM(LiteLLMModel):
    """It calls litellm with whatever it is given, as langchain-litellm does."""

    @property
    def _llm_type(self):
        return "litellm-chat"

    def _params(self):
        return dict(self._deployments[0])


@quirk("chat_litellm")
def test_chat_litellm_makes_one_attempt_at_a_time(server):
    word_guard(
        ScriptedChatModel("Lima"),
        peers=[LikeChatLiteLLM.from_params(server.peer(error(503)))],
        peer_samples=1,
    ).invoke(QUESTION)
    assert len(server.requests) == 3


class LikeChatHuggingFace(ScriptedChatModel):
    llm: object = SimpleNamespace(
        pipeline=object(), pipeline_kwargs={"max_new_tokens": 9, "top_k": 1}
    )


@quirk("greedy_pipeline")
def test_a_local_pipeline_is_told_to_sample():
    model = LikeChatHuggingFace("Lima")
    word_guard(model, samples=1).invoke(QUESTION)
    asked = {one.is_sample: one.kwargs.get("pipeline_kwargs") for one in model.calls}
    assert asked == {False: None, True: {"max_new_tokens": 9, "do_sample": True, "temperature": 1}}


@quirk("cache_marks")
@pytest.mark.parametrize("by_setting", [False, True])
def test_cache_marks_reach_the_samples_and_the_peers_that_take_them(server, by_setting):
    mark = {"type": "ephemeral"}
    blocks = [
        {"type": "text", "text": "The atlas.", "cache_control": mark},
        {"type": "text", "text": "Today."},
    ]
    peers = [
        server.claude("Lima", name="claude-a"),
        server.peer("Lima", name="claude-b", provider="anthropic"),
        server.model("Lima", name="gpt"),
        server.peer("Lima", name="other"),
    ]
    guard = word_guard(
        server.claude("Lima", name="claude-own"), peers=peers, samples=1, peer_samples=1
    )
    guard.invoke(
        [("system", "The atlas." if by_setting else blocks), ("user", QUESTION)],
        **({"cache_control": mark} if by_setting else {}),
    )
    marked = Counter(body["model"] for body in server.requests if "cache_control" in str(body))
    assert marked == {"claude-own": 2, "claude-a": 1, "claude-b": 1}
    if not by_setting:
        assert all(body["system"] == blocks for body in server.requests if "system" in body)
        assert server.asked("gpt")[0]["messages"][0]["content"] == "The atlas.\n\nToday."
