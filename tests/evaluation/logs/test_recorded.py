"""Rows that hold a whole conversation, or an object under a schema."""

import json

import pytest

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.evidence import ToolCall
from uncertainty_guard.evaluation.logs.recorded import parse_line

CALL = {"id": "c1", "type": "function", "function": {"name": "pay", "arguments": '{"sum": 5}'}}
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Pay it."},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "Card expired", "status": "error"},
]
SCHEMA = {"type": "object", "properties": {"days": {"type": "integer"}}, "required": ["days"]}


def evidence(**row):
    return parse_line(json.dumps({"answer": "Paid.", **row})).evidence()


def test_a_conversation_is_its_own_context():
    found = evidence(messages=MESSAGES)
    assert (found.question, found.context) == ("Pay it.", True)
    assert found.prompt == (
        *MESSAGES[:2],
        {
            "role": "assistant",
            "content": "",
            "calls": [{"id": "c1", "name": "pay", "args": {"sum": 5}}],
        },
        {"role": "tool", "content": "Card expired", "call_id": "c1", "name": "pay", "failed": True},
    )


def test_one_sample_one_peer_and_the_wanted_decision():
    peer = {"name": "pay", "args": {"sum": 5}}
    found = evidence(messages=MESSAGES, want="withhold", sample="No.", peer=peer, kind="action")
    assert found.draft.correct is False
    assert [one.text for one in found.samples] == ["No."]
    assert found.peers["peer"][0].calls == (ToolCall("pay", {"sum": 5}),)
    assert evidence(messages=MESSAGES, want="withhold", correct=True).draft.correct is True


@pytest.mark.parametrize(("title", "name"), [({"title": "Terms"}, "Terms"), ({}, "output")])
def test_answers_under_a_schema_are_objects(title, name):
    samples = ['```json\n{"days": 6}\n```', '{"days": "six"}', "Six.", '{"days": NaN}']
    found = evidence(question="?", schema=SCHEMA | title, answer='{"days": 5}', samples=samples)
    assert (found.outputs, found.draft.calls) == ((name,), (ToolCall(name, {"days": 5}),))
    assert [one.flaw for one in found.samples] == [None, "invalid", "invalid", "invalid"]


def test_beside_a_question_a_databases_schema_is_the_users_own_key():
    found = evidence(question="?", schema="CREATE TABLE t (a int)", want="a query")
    assert (found.outputs, found.draft.flaw, found.draft.correct) == ((), None, None)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({}, "needs 'question', or 'messages'"),
        ({"question": "?", "messages": MESSAGES}, "this has both"),
        ({"messages": []}, "messages: .*at least 1"),
        ({"messages": [{"role": "robot", "content": "Hi"}]}, "messages.0.role"),
        ({"messages": MESSAGES, "want": "acept"}, "'accept' or 'withhold'"),
        ({"messages": MESSAGES, "schema": "Terms"}, "JSON Schema"),
        ({"messages": MESSAGES, "sample": ["a", "b"]}, "write 'samples'"),
        ({"messages": MESSAGES, "peer": {"gpt": "a"}}, "write 'peers'"),
    ],
)
def test_a_bad_row_names_its_fault(row, cause):
    with pytest.raises(InputError, match=cause):
        evidence(**row)
