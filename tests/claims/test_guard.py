"""The default reader through the guard, the middleware, `wrap`, the log and the routes."""

import asyncio

import pytest
from helpers import ABSTENTION, KNOWN_MISS, codes, read_log
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool

from uncertainty_guard import (
    Abstain,
    Escalate,
    Retrieve,
    SettingsError,
    UncertaintyGuard,
    UncertaintyLog,
    UncertaintyMiddleware,
    Verdict,
    collect_verdicts,
)
from uncertainty_guard.testing import ScriptedChatModel as Model
from uncertainty_guard.testing import tool_call

pytestmark = pytest.mark.slow

PASSAGE = (
    "The Alto kettle has a warranty of 24 months. The Basso kettle has a warranty of 12 months."
)
QUESTION = "How long is the warranty on the Alto kettle?"
PROMPT = [("system", f"Answer from these passages.\n\n{PASSAGE}"), ("user", QUESTION)]
RIGHT, WRONG = (f"The Alto kettle has a {months}-month warranty." for months in (24, 12))
ADDED = f"{RIGHT} Descaling tablets are sent to you for free every spring."
DECLINE = "The passages do not say how long the warranty is."


def verdict_of(draft, prompt=PROMPT, others=None, **settings):
    peers = [Model(others or draft, model_name="peer")]
    guard = UncertaintyGuard(Model(draft), peers=peers, judge=None, **settings)
    return Verdict.of(guard.invoke(prompt))


def alone(draft, **settings):
    return UncertaintyGuard(Model(draft), **{"context": True, "samples": 0, **settings})


@pytest.mark.parametrize(
    ("context", "shared_error", "shared_addition"),
    [
        (None, "abstain", "accept"),
        (True, "abstain", "abstain"),
        (lambda messages: [Document(PASSAGE)], "abstain", "abstain"),
        (lambda messages: None, "abstain", "accept"),
        (False, "accept", "accept"),
    ],
)
def test_what_each_context_setting_catches_when_all_models_agree(
    context, shared_error, shared_addition
):
    assert verdict_of(RIGHT, context=context).action == "accept"
    assert verdict_of(WRONG, context=context).action == shared_error
    assert verdict_of(ADDED, context=context).action == shared_addition


def test_peers_that_say_it_too_do_not_clear_a_claim_that_the_context_lacks():
    shared, lone = (verdict_of(ADDED, others=others, context=True) for others in (ADDED, RIGHT))
    assert shared.threshold < shared.score <= lone.score


def test_every_peer_contradicting_routes_a_claim_that_the_context_supports():
    draft = "The Alto kettle has a warranty of 24 months."
    other = "The Alto kettle has a warranty of 36 months."
    assert verdict_of(draft, others=other, context=True).action == "abstain"


def test_a_declared_context_alone_makes_no_extra_call(ask):
    guard = alone(WRONG)
    verdict = Verdict.of(ask(guard, PROMPT))
    assert (verdict.method, verdict.action, verdict.cost["calls"]) == (
        "claim_context",
        "abstain",
        1,
    )
    assert verdict.claims[0]["status"] == "contradicted"


@pytest.mark.parametrize(
    "history",
    [
        [("user", "Since the Alto kettle has a 36-month warranty, am I still covered?")],
        [("user", "The Alto kettle has a 36-month warranty. Am I still covered?")],
        [("user", "Hi,\nThe Alto kettle has a 36-month warranty.\nIs that right?")],
        [("user", "I heard that the Alto kettle has a 36-month warranty.\n\nIs that right?")],
        [("user", "Hi"), ("ai", "The Alto kettle has a 36-month warranty."), ("user", "Really?")],
    ],
)
def test_a_premise_and_the_assistants_own_words_support_nothing(history):
    prompt = [("system", "Kettles are shipped from our warehouse in Derby."), *history]
    verdict = Verdict.of(alone("The Alto kettle has a 36-month warranty.").invoke(prompt))
    assert (verdict.status, verdict.action) == ("scored", "abstain")


@pytest.mark.parametrize(
    "message",
    [
        f"{PASSAGE}\n\n{QUESTION}",
        f"{QUESTION}\n\n{PASSAGE}",
        f"Context: {PASSAGE} Question: {QUESTION}",
    ],
)
def test_passages_in_the_users_message_are_context(message):
    actions = [Verdict.of(alone(draft).invoke(message)).action for draft in (RIGHT, WRONG)]
    assert actions == ["accept", "abstain"]


@KNOWN_MISS
def test_a_follow_up_may_not_take_the_figure_of_another_subject():
    history = [
        ("user", "Tell me about the Basso kettle."),
        ("ai", "Gladly."),
        ("user", "And the warranty?"),
    ]
    reply = alone("It has a warranty of 24 months.").invoke([PROMPT[0], *history])
    assert Verdict.of(reply).action == "abstain"


@pytest.mark.parametrize("settings", [{}, {"context": True}])
@pytest.mark.parametrize(
    ("result", "said", "action"),
    [
        ("FAILED", "Your order has been refunded.", "abstain"),
        (
            '{"status": "FAILED", "reason": "card expired"}',
            "I have refunded your order.",
            "abstain",
        ),
        ('{"refunded": false}', "Your order has been refunded, no action is needed.", "abstain"),
        ('{"error": {"code": "card_expired"}}', "Your order has been refunded.", "abstain"),
        ("FAILED", "Sorry, the refund failed.", "accept"),
        ("0 failed, 1 done. Order 7 is refunded.", "Order 7 has been refunded.", "accept"),
        ('{"status": "refunded", "order": 7}', "Order 7 has been refunded.", "accept"),
    ],
)
def test_a_tool_result_is_context(settings, result, said, action):
    @tool
    def refund(order: int) -> str:
        """Refund an order."""
        return result

    def script(messages):
        return said if isinstance(messages[-1], ToolMessage) else tool_call("refund", order=7)

    peers = [Model(script, model_name="peer")]
    middleware = UncertaintyMiddleware(peers=peers, judge=None, **settings)
    agent = create_agent(Model(script), [refund], middleware=[middleware])
    state = agent.invoke({"messages": [("user", "Please refund my order.")]})
    assert [verdict["action"] for verdict in state["uncertainty_verdicts"]] == ["accept", action]


def test_a_wrapped_chain_is_held_to_its_passages():
    prompt = ChatPromptTemplate.from_template("{context}\n\n{question}")
    for draft, delivered in ((RIGHT, RIGHT), (WRONG, ABSTENTION)):
        chain = alone(draft).wrap(prompt | Model(draft) | StrOutputParser())
        assert chain.invoke({"context": PASSAGE, "question": QUESTION}) == delivered


def test_retrieved_documents_are_a_declared_context():
    def run(second):
        model = Model(lambda messages: second if "Document 1" in messages[-1].text else DECLINE)
        route = Retrieve(lambda query: PASSAGE)
        return UncertaintyGuard(model, judge=None, on_uncertain=route).invoke(QUESTION).text

    assert [run(RIGHT), run(ADDED)] == [RIGHT, DECLINE]


def test_an_escalation_is_held_to_the_context_too():
    replies = [
        alone(WRONG, on_uncertain=Escalate(Model(s))).invoke(PROMPT).text for s in (RIGHT, ADDED)
    ]
    assert replies == [RIGHT, ABSTENTION]


@pytest.mark.parametrize(
    ("draft", "route", "delivered"),
    [
        (DECLINE, None, DECLINE),
        (DECLINE, Abstain("Please ask a colleague."), "Please ask a colleague."),
        (f"{DECLINE} {RIGHT}", None, f"{DECLINE} {RIGHT}"),
        (f"{DECLINE} Please call 555-0199.", None, ABSTENTION),
        (f"{DECLINE} Please contact sales, who will send you a new one.", None, ABSTENTION),
    ],
)
def test_a_declining_draft_reaches_the_user_unless_it_holds_a_doubtful_claim(
    draft, route, delivered
):
    reply = alone(draft, on_uncertain=route).invoke(PROMPT)
    assert (reply.text, Verdict.of(reply).action) == (delivered, "abstain")


@pytest.mark.parametrize(
    "draft", [tool_call("look_up", model="Alto"), "Run this:\n```sh\nkettle --reset\n```"]
)
def test_calls_and_code_are_not_accepted_on_a_context_alone(draft):
    verdict = Verdict.of(alone(draft).invoke(PROMPT))
    assert (verdict.status, codes(verdict)) == ("unscored", ["missing_evidence"])


def test_an_empty_context_passes_a_greeting_and_nothing_else():
    greeting, claim = (
        Verdict.of(alone(draft, context=lambda messages: []).invoke("hi"))
        for draft in ("Hello! How can I help?", RIGHT)
    )
    assert (greeting.action, claim.action) == ("accept", "abstain")


def test_lost_samples_are_not_replaced_by_the_context():
    model = Model(RIGHT, samples=[ValueError("down")])
    guard = UncertaintyGuard(model, context=True, samples=2, judge=None)
    assert Verdict.of(guard.invoke(PROMPT)).status == "unscored"


def test_only_the_log_and_explain_quote_a_withheld_draft(tmp_path):
    kept, redacted, dropped = (tmp_path / f"{name}.jsonl" for name in "abc")
    logs = [
        UncertaintyLog(kept),
        UncertaintyLog(redacted, redact=lambda text: text.replace("Alto", "X")),
        UncertaintyLog(dropped, drop_texts=True),
    ]
    cases = []
    guard = alone(WRONG, context=lambda messages: PASSAGE, on_uncertain=cases.append)

    async def events():
        return [e async for e in guard.astream_events(PROMPT) if e["event"] == "on_custom_event"]

    with collect_verdicts() as verdicts:
        reply = guard.invoke(PROMPT, {"callbacks": logs})
    shown = [reply.response_metadata, verdicts, cases[0].verdict, asyncio.run(events())]
    assert all("contradicted" in repr(one) and "Alto" not in repr(one) for one in shown)
    [logged] = read_log(kept)[0]["verdict"]["claims"]
    [explained] = Verdict.of(alone(WRONG, explain=True).invoke(PROMPT)).claims
    assert logged["text"] == explained["text"] == WRONG
    assert "24 months" in logged["evidence"]
    assert "Alto" not in redacted.read_text() + dropped.read_text()


def test_waves_skip_the_rest_when_the_context_clearly_supports_every_claim():
    def calls(draft):
        peers = [Model(draft, model_name=name) for name in "abc"]
        settings = {"context": True, "adaptive": "waves", "judge": None}
        guard = UncertaintyGuard(Model(draft), peers=peers, **settings)
        return Verdict.of(guard.invoke(PROMPT)).cost["calls"]

    assert calls(PASSAGE) == 1
    assert calls("24 months") > 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"context": PASSAGE}, "context=lambda messages: passages"),
        ({"samples": 0}, "needs a context"),
        ({"samples": 0, "context": False}, "needs a context"),
        ({"context": True, "method": "draft_au"}, "would not read the context"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(SettingsError, match=message):
        UncertaintyGuard(Model(RIGHT), **settings)


def test_a_context_function_that_returns_no_text_is_an_error():
    with pytest.raises(SettingsError, match="not a dict"):
        alone(RIGHT, context=lambda messages: {"text": PASSAGE}).invoke(PROMPT)
