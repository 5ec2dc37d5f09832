"""The real proxy with two workers, driven by the openai client and by curl."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from helpers import ABSTENTION, QUESTION, read_log
from langchain_core.messages import AIMessage
from litellm.types.utils import ModelResponseStream
from loopback import KEY, Reply, Server, call, error, in_turn
from proxy_process import MASTER_KEY, StartError, proxy
from shop import ASKED as ABOUT_RETURNS
from shop import CHANGED, MAIN, PASSAGES, REFUNDS
from websockets.sync.client import connect

from uncertainty_guard.core.verdict import Verdict, without_quotes
from uncertainty_guard.integrations.proxy.responses import checked_stream

ASKED = [{"role": "user", "content": QUESTION}]
PAY = {"type": "function", "function": {"name": "pay", "parameters": {"type": "object"}}}


@pytest.fixture(scope="module")
def upstream():
    server = Server()
    yield server
    server.close()


def models(server):
    names = ("main", "one", "two", "strong", "free")
    claude = server.peer("Lima", name="claude", provider="anthropic")
    return {"claude": claude, **{name: server.peer("Lima", name=name) for name in names}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("proxy")


@pytest.fixture(scope="module")
def client(upstream, folder):
    log = str(folder / "checks.jsonl")
    settings = {"peers": ["one", "two"], "escalate_to": "strong", "exempt": ["free"], "log": log}
    settings |= {"metadata_keys": ["desk"], "group_key": "chat"}
    with proxy(folder, models(upstream), settings) as url:
        yield openai.OpenAI(base_url=url, api_key=MASTER_KEY, max_retries=0)


@pytest.fixture
def script(upstream):
    def say(draft, peers, strong="Quito"):
        upstream.reset()
        for name, answer in {
            "main": draft,
            "free": draft,
            "one": peers,
            "two": peers,
            "strong": strong,
        }.items():
            upstream.scripts[name] = in_turn(answer)

    return say


def create(client, **options):
    return client.chat.completions.create(**{"model": "main", "messages": ASKED, **options})


def curl(client, path, body):
    command = ["curl", "--silent", "--include", "--noproxy", "*", f"{client.base_url}{path}"]
    command += ["-H", f"Authorization: Bearer {MASTER_KEY}", "--json", json.dumps(body)]
    head, _, text = subprocess.check_output(command, text=True).partition("\n\n")
    return head, text


def test_an_accepted_answer_has_its_verdict_in_the_body_the_headers_and_the_log(
    client, script, upstream, folder
):
    script("Lima", "It is Lima.")
    head, text = curl(client, "chat/completions", {"model": "main", "messages": ASKED})
    body = json.loads(text)
    verdict = body["uncertainty"]
    assert (body["choices"][0]["message"]["content"], verdict["action"]) == ("Lima", "accept")
    assert f"x-uncertainty-id: {verdict['id']}" in head
    assert "x-uncertainty-action: accept" in head
    assert len(upstream.requests) == verdict["cost"]["calls"] == 7
    logged = Verdict.from_dict(read_log(folder / "checks.jsonl")[-1]["verdict"])
    assert without_quotes(logged).to_dict() == verdict
    assert KEY not in text + (folder / "checks.jsonl").read_text()


def test_the_log_keeps_a_requests_tags_and_only_its_named_metadata(client, script, folder):
    script("Lima", "Lima")
    metadata = {"desk": "billing", "chat": "c-7", "email": "ann@example.com", "tags": ["beta"]}
    create(client, extra_body={"metadata": metadata})
    kept = read_log(folder / "checks.jsonl")[-1]
    assert (kept["metadata"], kept["group"], kept["tags"]) == ({"desk": "billing"}, "c-7", ["beta"])
    assert "ann@" not in json.dumps(kept)


def test_a_declared_context_alone_checks_a_reply(upstream, script, tmp_path):
    messages = [{"role": "system", "content": "Returns are accepted within 30 days."}, *ASKED]
    with proxy(tmp_path, models(upstream), {"context": True, "samples": 0}, workers=1) as url:
        client = openai.OpenAI(base_url=url, api_key=MASTER_KEY, max_retries=0)
        for days, status in ((30, "supported"), (60, "contradicted")):
            script(draft := f"You can make a return within {days} days.", "unused")
            response = create(client, messages=messages)
            [claim] = response.model_extra["uncertainty"]["claims"]
            assert (claim["status"], len(upstream.requests)) == (status, 1)
            assert (draft in response.model_dump_json()) == (status == "supported")


@pytest.mark.parametrize(("strong", "answer"), [("Lima", "Lima"), ("Quito", ABSTENTION)])
def test_a_disputed_answer_is_escalated_or_withheld(client, script, upstream, strong, answer):
    script(Reply("Cusco", logprobs=-0.1), "Lima", strong)
    response = create(client, logprobs=True)
    assert response.choices[0].message.content == answer
    assert "Cusco" not in response.model_dump_json()
    assert len(upstream.requests) == 8


@pytest.mark.parametrize(
    ("draft", "answer"), [("It is Lima.", "It is Lima."), ("It is Cusco.", ABSTENTION)]
)
def test_a_stream_holds_the_checked_reply_and_one_verdict(client, script, draft, answer):
    script(draft, "Lima")
    chunks = list(create(client, stream=True, stream_options={"include_usage": True}))
    assert "".join(c.delta.content or "" for chunk in chunks for c in chunk.choices) == answer
    assert sum("uncertainty" in chunk.model_extra for chunk in chunks) == 1
    assert chunks[-1].usage.total_tokens == 8
    _, text = curl(client, "chat/completions", {"model": "main", "messages": ASKED, "stream": True})
    assert (text.count('"uncertainty"'), "Cusco" in text) == (1, False)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("peers", "strong", "paid"), [(10, 1, 10), (20, 20, 20), (20, 30, None)])
def test_only_a_supported_tool_call_reaches_the_client(client, script, stream, peers, strong, paid):
    script(call("pay", amount=10), call("pay", amount=peers), call("pay", amount=strong))
    response = create(client, tools=[PAY], stream=stream)
    said = (
        [c.delta for chunk in response for c in chunk.choices]
        if stream
        else [response.choices[0].message]
    )
    arguments = "".join(one.function.arguments for part in said for one in part.tool_calls or ())
    assert json.loads(arguments or "{}").get("amount") == paid


def test_a_withheld_object_is_a_refusal(client, script):
    script('{"city": "Cusco"}', '{"city": "Lima"}')
    message = create(client, response_format={"type": "json_object"}).choices[0].message
    assert (message.content, message.refusal) == (None, ABSTENTION)


@pytest.mark.parametrize("stream", [False, True])
def test_each_choice_is_judged(client, script, upstream, stream):
    script("Lima", "Lima")
    drafts = in_turn("Lima", "Cusco")
    upstream.scripts["main"] = lambda body: drafts(body) if "n" in body else Reply("Lima")
    upstream.honouring_n = {"main"}
    response = create(client, n=2, stream=stream)
    if stream:
        parts = [choice for chunk in response for choice in chunk.choices]
        texts = ["".join(c.delta.content or "" for c in parts if c.index == i) for i in (0, 1)]
    else:
        texts = [choice.message.content for choice in response.choices]
        assert [c.uncertainty["action"] for c in response.choices] == ["accept", "abstain"]
    assert texts == ["Lima", ABSTENTION]


@pytest.mark.parametrize(
    "extra",
    [
        {"guardrails": []},
        {"guardrails": [{"uncertainty": {"extra_body": {"threshold": 1, "peers": ["free"]}}}]},
        {"uncertainty": {"threshold": 1, "on_uncertain": "flag", "peers": ["free"]}},
        {"disable_global_guardrails": True, "metadata": {"disable_global_guardrails": True}},
        {"seed": 1, "temperature": 0, "top_p": 0.001},
    ],
)
def test_a_client_cannot_loosen_the_policy_or_add_peers(client, script, upstream, extra):
    script("Cusco", "Lima")
    _, text = curl(client, "chat/completions", {"model": "main", "messages": ASKED, **extra})
    assert "Cusco" not in text
    assert not upstream.asked("free")
    assert sum(body.get("seed") == 1 for body in upstream.requests) <= 1


def test_an_exempt_model_is_left_alone(client, script, upstream):
    script("Cusco", "Lima")
    response = create(client, model="free")
    assert (response.choices[0].message.content, len(upstream.requests)) == ("Cusco", 1)


def test_a_model_is_not_its_own_peer(client, script):
    script("Lima", "Lima")
    assert list(create(client, model="one").uncertainty["counts"]["peers"]) == ["two"]


@pytest.mark.parametrize("options", [{"n": 9}, {"functions": [PAY["function"]]}])
def test_a_request_that_cannot_be_checked_is_withheld_and_says_so(client, script, options):
    script("Lima", "Lima")
    response = create(client, **options)
    verdict = response.uncertainty
    assert (verdict["status"], verdict["reasons"][0]["code"]) == ("unscored", "unsupported_request")
    assert response.choices[0].message.content == ABSTENTION


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("completions", {"prompt": QUESTION}),
        ("responses", {"input": QUESTION}),
        ("messages", {"messages": ASKED, "max_tokens": 9}),
        ("chat/completions", {"messages": ASKED, "model": "main,free"}),
    ],
)
def test_other_ways_to_an_answer_are_refused(client, script, path, body):
    script("Cusco", "Lima")
    head, text = curl(client, path, {"model": "main", **body})
    assert (head.split()[1], "Cusco" in text, "cannot check" in text) == ("400", False, True)


def test_a_failed_draft_is_the_clients_error_and_ends_the_check(client, script, upstream):
    script(Reply("no", status=400, delay=1), Reply("Lima", delay=600))
    with pytest.raises(openai.BadRequestError):
        create(client)
    # The samples end at about the same moment as the draft, so they may be hung up on or not.
    upstream.wait_until(lambda: sum(body["model"] != "main" for body in upstream.abandoned) == 4)


def test_many_clients_with_a_failing_peer_get_their_own_answers(client, script, upstream, folder):
    def echo(body):
        return body["messages"][0]["content"].split()[-1]

    def ask(number):
        asked = [{"role": "user", "content": f"Repeat the number {number}"}]
        return create(client, messages=asked, extra_headers={"x-litellm-call-id": "shared"})

    script(echo, echo)
    upstream.scripts["two"] = in_turn(error(400), echo)
    with ThreadPoolExecutor(32) as pool:
        responses = list(pool.map(ask, range(32)))
    assert [one.choices[0].message.content for one in responses] == list(map(str, range(32)))
    logged = {record["verdict"]["id"] for record in read_log(folder / "checks.jsonl")}
    assert {one.uncertainty["id"] for one in responses} <= logged


def test_flagging_delivers_what_could_not_be_checked(upstream, script, tmp_path):
    settings = {"peers": ["one"], "on_unscored": "flag", "similarity": "jaccard"}
    with proxy(tmp_path, models(upstream), settings, workers=1) as url:
        client = openai.OpenAI(base_url=url, api_key=MASTER_KEY)
        script("Cusco", error(400))
        response = create(client)
        upstream.scripts["claude"] = in_turn("Cusco")
        head, text = curl(
            client, "messages", {"model": "claude", "messages": ASKED, "max_tokens": 9}
        )
    assert (response.choices[0].message.content, response.uncertainty["action"]) == (
        "Cusco",
        "flag",
    )
    assert ("x-uncertainty-status: unscored" in head, "Cusco" in text) == (True, True)


def test_a_wrong_setting_stops_the_proxy(upstream, tmp_path):
    with (
        pytest.raises(StartError, match="Did you mean threshold"),
        proxy(tmp_path, models(upstream), {"treshold": 0.1}, workers=1),
    ):
        pass


def test_samples_answer_the_same_request_without_the_deployments_seed(upstream, script, tmp_path):
    narrowed = {name: {**one, "seed": 7, "top_p": 0.01} for name, one in models(upstream).items()}
    settings = {"peers": ["one"], "similarity": "jaccard"}
    with proxy(tmp_path, narrowed, settings, workers=1) as url:
        client = openai.OpenAI(base_url=url, api_key=MASTER_KEY, max_retries=0)
        cited = Reply("Cusco", extra={"citations": ["https://cusco.example"]})
        script(cited, "Lima")
        asked = {"store": False, "safety_identifier": "u1", "service_tier": "flex"}
        response = create(client, **asked, extra_body={"guided_choice": ["Lima", "Cusco"]})
        sent = list(upstream.requests)
        streamed = [chunk.model_dump_json() for chunk in create(client, stream=True)]
    assert sorted("seed" in body or "top_p" in body for body in sent) == [False] * 4 + [True]
    own = [body for body in sent if body["model"] == "main"]
    assert {tuple(map(body.get, asked)) for body in own} == {(False, "u1", "flex")}
    assert [body.get("guided_choice") for body in own] == [["Lima", "Cusco"]] * 3
    assert {body["store"] for body in sent} == {False}
    assert response.choices[0].message.content == ABSTENTION
    assert "cusco" not in (response.model_dump_json() + "".join(streamed)).lower()


# In a stream, the proxy turns an ending that it does not know into "stop" before any hook sees it.
@pytest.mark.parametrize(
    ("stream", "finish"), [(False, "insufficient_system_resource"), (True, "length")]
)
def test_a_draft_that_the_server_broke_off_is_not_accepted(client, script, stream, finish):
    script(Reply("Lima", finish=finish), "Lima", strong=error(400))
    response = create(client, stream=stream)
    last = [one for one in response if "uncertainty" in one.model_extra][-1] if stream else response
    assert last.model_extra["uncertainty"]["status"] == "unscored"


def test_a_reply_is_trimmed_revised_and_streamed_in_checked_sentences(upstream, script, tmp_path):
    messages = [
        {"role": "system", "content": " ".join(PASSAGES)},
        {"role": "user", "content": ABOUT_RETURNS},
    ]
    settings = {"context": True, "samples": 0, "similarity": "jaccard", "stream_draft": "checked"}
    settings |= {"on_uncertain": "trim", "trim_note": "", "revise_with": "strong", "judge": "one"}
    with proxy(tmp_path, models(upstream), settings, workers=1) as url:
        client = openai.OpenAI(base_url=url, api_key=MASTER_KEY, max_retries=0)
        for second, revision, action, text in [
            (REFUNDS, "unused", "accept", f"{MAIN} {REFUNDS}"),
            (CHANGED, CHANGED, "trim", MAIN),
            (CHANGED, f"{MAIN} {REFUNDS}", "revise", f"{MAIN} {REFUNDS}"),
        ]:
            script(f"{MAIN} {second}", "unused", revision)
            whole = create(client, messages=messages)
            chunks = list(create(client, messages=messages, stream=True))
            pieces = [chunk.choices[0].delta.content or "" for chunk in chunks]
            assert whole.choices[0].message.content == "".join(pieces) == text
            assert chunks[-1].model_extra["uncertainty"]["action"] == action
            assert action == "accept" or pieces[0] == MAIN


@pytest.fixture(scope="class")
def aliased(upstream, tmp_path_factory):
    """Its peer is a Claude model under another name."""
    listed = models(upstream) | {"haiku": models(upstream)["claude"]}
    settings = {"peers": ["haiku"], "similarity": "jaccard", "english_only": True}
    with pytest.MonkeyPatch.context() as patch:
        # A vector store is not in the model list, and has only this for an address.
        patch.setenv("OPENAI_BASE_URL", f"{upstream.url}/v1")
        patch.setenv("OPENAI_API_BASE", f"{upstream.url}/v1")
        with proxy(tmp_path_factory.mktemp("aliased"), listed, settings, workers=1) as url:
            yield openai.OpenAI(base_url=url, api_key=MASTER_KEY, max_retries=0)


class TestOtherCalls:
    def test_a_websocket_gives_no_answer(self, aliased, script, upstream):
        script("Cusco", "Lima")
        address = f"{aliased.base_url.copy_with(scheme='ws')}responses"
        headers = {"Authorization": f"Bearer {MASTER_KEY}"}
        with connect(address, additional_headers=headers, proxy=None) as socket:
            socket.send(json.dumps({"type": "response.create", "model": "main", "input": QUESTION}))
            said = socket.recv(timeout=60)
        assert ("cannot check" in said, upstream.requests) == (True, [])

    @pytest.mark.parametrize(
        ("path", "body"),
        [
            ("responses/compact", {"input": QUESTION}),
            ("rag/query", {"messages": ASKED, "retrieval_config": {"vector_store_id": "vs_1"}}),
        ],
    )
    def test_a_call_that_is_not_listed_is_refused(self, aliased, script, upstream, path, body):
        script("Cusco", "Lima")
        head, text = curl(aliased, path, {"model": "main", **body})
        assert (head.split()[1], "cannot check" in text, upstream.requests) == ("400", True, [])

    def test_embeddings_pass(self, aliased):
        head, text = curl(aliased, "embeddings", {"model": "two", "input": "Lima"})
        # The refusal is the upstream server's, which has no embeddings.
        assert (head.split()[1], "cannot check" in text) == ("404", False)

    def test_a_peers_quirks_go_by_its_model_and_not_its_alias(self, aliased, script, upstream):
        script("Lima", "Lima")
        upstream.scripts["claude"] = in_turn("Lima")
        marked = [{"type": "text", "text": "The atlas.", "cache_control": {"type": "ephemeral"}}]
        chunks = create(
            aliased, messages=[{"role": "system", "content": marked}, *ASKED], stream=True
        )
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "Lima"
        assert [body["system"] for body in upstream.asked("claude")] == [marked, marked]


@pytest.mark.parametrize("action", ["accept", "trim"])
def test_only_an_accepted_stream_keeps_what_came_beside_its_shown_text(action):
    cited = {"type": "url_citation", "url_citation": {"url": "https://atlas.example"}}
    paying = {"index": 0, "id": "c1", "function": {"name": "pay", "arguments": "{}"}}
    deltas = [
        {"role": "assistant", "reasoning_content": "Hm."},
        {"thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": "signed"}]},
        {"content": "It is "},
        {"content": "Lima. I will", "annotations": [cited]},
        {"content": " pay."},
        {"tool_calls": [paying]},
    ]
    stream = [ModelResponseStream(choices=[{"delta": delta}]) for delta in deltas]
    before = [chunk.model_dump() for chunk in stream]
    metadata = {"uncertainty": {"action": action}}
    reply = AIMessage("It is Lima. I will pay.", response_metadata=metadata)
    chunks = list(checked_stream(0, stream, reply, shown="It is Lima."))
    sent = [chunk.choices[0].delta.model_dump(exclude_none=True) for chunk in chunks]
    assert "".join(delta.get("content", "") for delta in sent) == " I will pay."
    beside = {"reasoning_content", "thinking_blocks", "annotations", "tool_calls"}
    assert set().union(*sent) - {"content"} == (beside if action == "accept" else set())
    assert chunks[-1].model_extra["uncertainty"] == {"action": action}
    assert [chunk.model_dump() for chunk in stream] == before
