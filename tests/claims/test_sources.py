"""What may support a claim, with the reader that needs no model."""

import json

import pytest
from helpers import ABSTENTION, codes, read_log, word_guard
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from uncertainty_guard import Trim, UncertaintyLog, Verdict, collect_verdicts
from uncertainty_guard.testing import ScriptedChatModel as Model
from uncertainty_guard.testing import tool_call

FREE = "Return shipping is free."
POLICY = "Refunds take 5 days. Sale items cannot be returned. Returns need a receipt."


def searched(result):
    call = {"name": "search", "args": {"query": FREE}, "id": "1"}
    asked = ("user", "Who pays for returns?")
    return [asked, AIMessage("", tool_calls=[call]), ToolMessage(result, tool_call_id="1")]


@pytest.mark.parametrize(
    "prompt",
    [
        [("system", "Answer only from the context.\n\nContext:\n"), ("user", f"{FREE} Right?")],
        [("user", "My friend says return shipping is free. Is that true?")],
        [("user", "Hi"), ("ai", FREE), ("user", "Really?")],
        [("system", f"Help.\n\n<example>\n{FREE}\n</example>"), ("user", "Who pays?")],
        [("system", POLICY), ("user", "Write a user story about our returns policy.")],
        searched("[]"),
        searched(json.dumps({"query": FREE, "results": []})),
        searched(f"No results found for '{FREE}'"),
    ],
)
def test_a_premise_an_example_and_a_calls_own_query_support_nothing(prompt):
    verdict = word_guard().check(prompt, FREE)
    assert (verdict.status, verdict.action) == ("scored", "abstain")


@pytest.mark.parametrize(
    "prompt",
    [
        searched(FREE),
        f"Summarise this: {FREE}",
        f"Context: {FREE} Question: Who pays?",
        [
            HumanMessage(
                [{"type": "text-plain", "text": FREE}, {"type": "text", "text": "Who pays?"}]
            )
        ],
    ],
)
def test_a_result_a_pasted_text_and_an_attachment_support(prompt):
    assert word_guard().check(prompt, FREE).action == "accept"


def test_an_attachment_that_cannot_be_read_gives_a_reason():
    image = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
    verdict = word_guard().check(
        [HumanMessage([image, {"type": "text", "text": "Who pays?"}])], FREE
    )
    assert (verdict.action, verdict.status, codes(verdict)) == (
        "abstain",
        "degraded",
        ["unread_source"],
    )


@pytest.mark.parametrize(("found", "action"), [([], "abstain"), ("", "abstain"), (None, "accept")])
def test_an_empty_retrieval_supports_nothing_and_none_means_no_context(found, action):
    guard = word_guard(Model(FREE), context=lambda _: found, judge=None)
    assert Verdict.of(guard.invoke("Who pays?")).action == action


@pytest.mark.parametrize("found", [[], None])
def test_a_greeting_needs_no_source(found):
    guard = word_guard(Model("Hello! How can I help?"), context=lambda _: found, samples=0)
    assert Verdict.of(guard.invoke("hi")).action == "accept"


@pytest.mark.parametrize(
    ("asked", "draft"),
    [
        ("Can I return sale items?", "Of course you can! Returns need a receipt."),
        ("Can I return sale items?", "That is not a problem. Returns need a receipt."),
        ("Why?", "Sorry, I cannot help with that because your account was closed for fraud."),
    ],
)
def test_politeness_hides_no_answer(asked, draft):
    guard = word_guard(Model(draft), context=True, samples=0)
    assert guard.invoke([("system", POLICY), ("user", asked)]).text == ABSTENTION


@pytest.mark.parametrize(
    "prompt",
    [
        "```\nRefunds take 5 days.\n```\n\nHow long do refunds take?",
        "Context: Entrants must write a poem. Refunds take 5 days.\n\nQuestion: How long?",
        "Context: Change fees vary. Refunds take 5 days.\n\nHow long do refunds take?",
    ],
)
@pytest.mark.parametrize("draft", ["Refunds take 9 days.", "Refunds take 9 days.\nAnswer: soon"])
def test_an_undeclared_context_contradicts_what_all_models_say(prompt, draft):
    guard = word_guard(Model(draft), peers=[Model(draft, model_name="peer")], judge=None)
    assert Verdict.of(guard.invoke(prompt)).action == "abstain"


def test_a_payment_that_the_only_peer_is_split_on_is_withheld():
    peer = Model([tool_call("pay", euros=9000), tool_call("pay", euros=90)], model_name="peer")
    guard = word_guard(Model(tool_call("pay", euros=9000)), peers=[peer])
    assert Verdict.of(guard.invoke("Pay 9000, no, 90 euros.")).action == "abstain"


@pytest.mark.parametrize(
    ("kept", "limit"),
    [
        (
            "Take 200 mg with food. You can repeat the dose every few hours.",
            "Take no more than {} tablets a day.",
        ),
        (
            "Return shipping is free for every item in the shop.",
            "This applies only to orders over {} euros.",
        ),
    ],
)
def test_trim_keeps_no_permission_without_its_limit(kept, limit):
    guard = word_guard(
        Model(f"{kept} {limit.format(4)}"), context=True, samples=0, on_uncertain=Trim()
    )
    assert (
        guard.invoke([("system", f"{kept} {limit.format(3)}"), ("user", "How?")]).text == ABSTENTION
    )


@pytest.mark.parametrize(
    ("context", "secret"),
    [
        ('{"name": "Anna", "plan": "Gold", "password": "hunter2"}', r'"password": "[^"]*"'),
        ('{"name": "Anna", "plan": "Gold", "api_key": "hunter2"}', r'"api_key": "[^"]*"'),
        (
            "<private>Note. Anna has the Gold plan and hunter2. End.</private>",
            "<private>.*</private>",
        ),
    ],
)
def test_a_redacted_log_quotes_no_secret(tmp_path, context, secret):
    import re

    log = UncertaintyLog(tmp_path / "log.jsonl", redact=lambda text: re.sub(secret, "", text))
    call = {"name": "log_in", "args": {"password": "hunter2", "api_key": "hunter2"}, "id": "1"}
    prompt = [("user", "Which plan?"), ToolMessage(context, tool_call_id="1")]
    if "{" in context:
        key = secret.split('"')[1]
        prompt.insert(1, AIMessage("", tool_calls=[{**call, "args": {key: "hunter2"}}]))
    word_guard().check(prompt, "Anna has the Gold plan.", config={"callbacks": [log]})
    assert read_log(log.path)[0]["verdict"]["claims"][0]["text"] == "Anna has the Gold plan."
    assert "hunter2" not in log.path.read_text()


@pytest.mark.parametrize(("name", "action"), [("Olu Adeyemi", "accept"), ("Ana Ruiz", "abstain")])
def test_in_an_extraction_the_users_whole_message_is_the_document(name, action):
    schema = {"title": "Person", "type": "object", "properties": {"name": {"type": "string"}}}
    guard = word_guard(Model(tool_call("Person", name=name)), context=True, samples=0)
    with collect_verdicts() as verdicts:
        guard.with_structured_output(schema, fallback=None).invoke("Hi, my name is Olu Adeyemi.")
    assert verdicts[0].action == action


def test_a_german_date_is_in_one_claim():
    said = "Die Mauer fiel am **9. November 1989**."
    assert len(word_guard().check("Wann?", said, said).claims) == 1
