"""Which replies count as evidence."""

import json

import pytest
from helpers import ABSTENTION, QUESTION, codes, word_guard
from langchain_core.messages import AIMessage
from loopback import Reply, error
from pydantic import BaseModel, Field

from uncertainty_guard import AbstentionError, Verdict
from uncertainty_guard.testing import ScriptedChatModel, tool_call


def test_a_gateway_that_repeats_one_response_gives_no_evidence(server):
    reply = word_guard(server.model(Reply("Lima", id="same"))).invoke(QUESTION)
    assert (reply.content, Verdict.of(reply).status) == (ABSTENTION, "unscored")
    assert "cached" in codes(reply)


def test_no_extra_answers_is_unscored(server, ask):
    reply = ask(word_guard(server.model("Lima", error(400))))
    verdict = Verdict.of(reply)
    assert (reply.content, verdict.status, verdict.score) == (ABSTENTION, "unscored", None)


def test_a_refusal_does_not_end_its_batch(server):
    def answer(body):
        declined = Reply(refusal="No.", logprobs={"content": []})
        return declined if body["messages"][0]["content"] == "2" else Reply("Lima", logprobs=-0.01)

    replies = word_guard(server.model(answer)).batch(["1", "2", "3"])
    assert [Verdict.of(reply).status for reply in replies] == ["scored", "unscored", "scored"]
    assert codes(replies[1])[0] == "refusal"


def test_answers_that_ran_out_of_tokens_do_not_agree(server):
    verdict = Verdict.of(word_guard(server.model(Reply(finish="length"))).invoke(QUESTION))
    assert (verdict.status, verdict.action) == ("unscored", "abstain")
    assert "truncated" in verdict.reasons[0].message


def test_only_the_text_of_content_blocks_is_compared():
    def blocks(number):
        thinking = {"type": "thinking", "thinking": f"idea {number}", "signature": f"t{number}"}
        return AIMessage([thinking, {"type": "text", "text": "Quito", "extras": {"sig": number}}])

    model = ScriptedChatModel(blocks(0), samples=[blocks(number) for number in range(1, 6)])
    reply = word_guard(model).invoke("Capital of Ecuador?")
    assert (Verdict.of(reply).score, reply.content) == (0, blocks(0).content)


@pytest.mark.parametrize(
    "ending", ["error", "abort", "model_length", "sensitive", "insufficient_system_resource", "new"]
)
@pytest.mark.parametrize("client", ["model", "peer"])
def test_only_a_good_ending_makes_a_reply_whole(server, client, ending):
    model = getattr(server, client)(Reply("The dose is 5", finish=ending))
    assert Verdict.of(word_guard(model).invoke("Which dose?")).status == "unscored"


@pytest.mark.parametrize(
    "ending", ["RECITATION", "SPII", "OTHER", "MALFORMED_FUNCTION_CALL", "STOP"]
)
def test_geminis_endings(server, ending):
    reply = word_guard(server.gemini(Reply("The dose is 5", finish=ending))).invoke("Which dose?")
    assert Verdict.of(reply).status == ("scored" if ending == "STOP" else "unscored")


@pytest.mark.parametrize("client", ["model", "peer"])
def test_another_servers_word_for_a_good_ending_is_taken(server, client):
    assert (
        word_guard(getattr(server, client)(Reply("Lima", finish="eos"))).invoke(QUESTION).text
        == "Lima"
    )


@pytest.mark.parametrize(("allowed", "status"), [(None, "unscored"), (False, "scored")])
def test_a_stream_that_names_no_ending_was_broken_off(server, allowed, status):
    model = server.model(Reply("Lima", finish="none"), "Lima", require_finish_signal=allowed)
    *_, last = word_guard(model, stream_draft=True).stream(QUESTION)
    assert Verdict.of(last).status == status


@pytest.mark.parametrize(("words", "status"), [(40, "unscored"), (1, "scored")])
def test_a_server_that_takes_no_temperature_and_repeats_itself_is_greedy(server, words, status):
    text = " ".join(["Lima"] * words)
    model = server.model(
        lambda b: error(400, "temperature") if "temperature" in b else text, temperature=None
    )
    assert Verdict.of(word_guard(model).invoke(QUESTION)).status == status


def test_media_in_a_draft_is_said_to_be_uncompared():
    draft = AIMessage(
        [{"type": "text", "text": "Lima"}, {"type": "image", "url": "https://a.example/b"}]
    )
    reply = word_guard(ScriptedChatModel(draft)).invoke(QUESTION)
    assert (Verdict.of(reply).status, codes(reply)[0]) == ("degraded", "not_compared")


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("draft", "limit"),
    [
        ("x" * 200_001, "200,000 characters"),
        (tool_call("f", **nested(34)), "32 levels"),
        (AIMessage("", tool_calls=tool_call("f").tool_calls * 129), "128 calls"),
    ],
    ids=["long", "deep", "many"],
)
def test_an_answer_over_a_limit_is_refused_by_name(draft, limit):
    verdict = Verdict.of(word_guard(ScriptedChatModel(draft)).invoke(QUESTION))
    assert (verdict.status, limit in verdict.reasons[0].message) == ("unscored", True)


def test_an_enum_behind_a_reference_is_still_exact():
    status = {"enum": ["the refund is approved now", "the refund is partly approved now"]}
    schema = {"properties": {"status": {"$ref": "#/$defs/s"}}, "$defs": {"s": status}}
    draft, other = (json.dumps({"status": value}) for value in status["enum"])
    guard = word_guard(ScriptedChatModel(draft), peers=[ScriptedChatModel(other)])
    with pytest.raises(AbstentionError):
        guard.invoke(
            "?",
            response_format={"type": "json_schema", "json_schema": {"name": "R", "schema": schema}},
        )


@pytest.mark.parametrize(("name", "action"), [("Zoë", "accept"), ("R2", "abstain")])
def test_a_pattern_that_python_does_not_know_is_still_applied(name, action):
    class Greet(BaseModel):
        name: str = Field(pattern=r"^\p{L}+$")

    guard = word_guard(ScriptedChatModel(tool_call("Greet", name=name))).bind_tools([Greet])
    assert Verdict.of(guard.invoke("Hello")).action == action
