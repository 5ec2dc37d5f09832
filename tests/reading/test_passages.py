"""How sources become passages, and which of them a claim is read with."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from uncertainty_guard.core.sources import Source
from uncertainty_guard.reading.index import Witness
from uncertainty_guard.reading.pairs import pair_of
from uncertainty_guard.reading.passages import read_passages
from uncertainty_guard.reading.split import split_reply


def passages(text, **fields):
    return Witness.of([Source("passage", text, **fields)]).passages


def pair(reply, text, question="", kind="passage", **fields):
    return pair_of(question, split_reply(reply)[-1], Witness.of([Source(kind, text, **fields)]))


@pytest.mark.parametrize("write", [json.dumps, repr])
def test_a_record_stays_whole_and_apart_from_the_next(write):
    goals = [
        {"id": "g1", "team": {"name": "Köln"}, "own_goal": False},
        {"id": "g2", "team": {"name": "Mainz"}, "own_goal": None},
    ]
    found = passages(f"Results follow. {write({'goals': goals})} That is all.")
    assert [(one.in_full, one.label) for one in found] == [
        ("Results follow.", ""),
        ("goals: id: g1; team (name: Köln); own goal: no", "g1"),
        ("goals: id: g2; team (name: Mainz); own goal: not given", "g2"),
        ("That is all.", ""),
    ]


def test_a_first_row_of_data_is_not_taken_for_a_header():
    rows = read_passages(Source("passage", "Kettle | $39.99 | sent\nLamp | $24.99 | lost"))
    assert [row.text for row in rows] == ["Kettle; $39.99; sent", "Lamp; $24.99; lost"]


def test_a_row_has_the_names_of_its_columns():
    table = {"columns": ["city", "sales"], "rows": [["Oslo", 4], ["Bergen", 7]]}
    assert passages(json.dumps(table))[-1].text == "city: Bergen; sales: 7"


@pytest.mark.parametrize(
    "text", ['{"price": 12.50, "name": "ke', '{"a": ' * 5000 + '{"price": 12.50}']
)
def test_broken_data_is_still_read(text):
    assert "price: 12.50" in " ".join(one.text for one in passages(text))


_VALUES = st.recursive(
    st.integers(100, 10**6) | st.none(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["a_b", "a b", "cols"]), inner),
)


def numbers_in(value):
    inner = value.values() if isinstance(value, dict) else value
    if isinstance(value, dict | list):
        return [number for item in inner for number in numbers_in(item)]
    return [] if value is None else [str(value)]


@given(_VALUES)
def test_no_value_is_lost(value):
    witness = Witness.of([Source("passage", json.dumps({"data": value}))])
    assert all(map(witness.holds, numbers_in(value)))


@pytest.mark.parametrize(
    ("result", "failed", "premise"),
    [
        ("[]", False, "find parts (model: K2): Nothing was found."),
        ('{"parts": []}', False, "find parts (model: K2): parts: nothing found."),
        ("Timed out. Try later.", True, "find parts (model: K2) failed: Timed out. Try later."),
    ],
)
def test_a_result_is_read_with_its_call(result, failed, premise):
    assert (
        pair("No parts.", result, call='find_parts(model="K2")', failed=failed).premise == premise
    )


def test_a_claim_gets_each_passage_that_it_needs_in_the_sources_order():
    filler = " ".join(f"Aisle {n} of the store holds other goods." for n in range(100, 200))
    text = f"The kettle is made of steel. {filler} Its warranty lasts two years."
    premise = pair("A two-year warranty covers the steel kettle.", text).premise
    assert premise.startswith("The kettle is made of steel.")
    assert premise.endswith("Its warranty lasts two years.")
    assert len(premise) < 600


@pytest.mark.parametrize(
    ("reply", "hypothesis"),
    [
        ("Oslo.", "Where is it made? Oslo."),
        ("## Origin\n- Oslo", "Origin: Oslo"),
        ("The kettle is made in Oslo, in Norway.", "The kettle is made in Oslo, in Norway."),
    ],
)
def test_a_bare_claim_is_read_with_what_it_answers(reply, hypothesis):
    assert pair(reply, "Made in Oslo.", "Where is it made").hypothesis == hypothesis


def test_a_claim_that_repeats_the_question_is_read_without_it():
    [claim], witness = split_reply("We accept Bitcoin."), Witness.of([Source("passage", "Visa.")])
    assert pair_of("As you accept Bitcoin, is it cheaper?", claim, witness).lead == ""


def test_the_question_joins_only_another_models_answer():
    assert pair("Oslo.", "Bergen", "Where?", "answer").premise == "Where? Bergen."
    assert pair("Oslo.", "Bergen", "Where?").premise == "Bergen."
