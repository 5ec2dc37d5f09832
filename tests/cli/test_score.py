import gzip
import json
import math

import pytest
from helpers import read_log, word_guard

from uncertainty_guard import UncertaintyLog, Verdict
from uncertainty_guard.cli import main
from uncertainty_guard.testing import ScriptedChatModel, tool_call

GOOD = {"question": "Capital of Peru?", "answer": "Lima", "samples": ["Lima"], "correct": True}
WORDS = ("--similarity", "jaccard")


@pytest.fixture
def score(tmp_path):
    def run(rows, *options, name="rows.jsonl"):
        if not isinstance(rows, bytes):
            rows = "\n".join(r if isinstance(r, str) else json.dumps(r) for r in rows).encode()
        (tmp_path / name).write_bytes(rows)
        log = tmp_path / "log.jsonl"
        status = main(["score", str(tmp_path / name), "-o", str(log), *WORDS, *options])
        return status, read_log(log) if log.exists() else None

    return run


def test_one_record_a_row_in_order_with_its_labels(score, capsys):
    disputed = {**GOOD, "id": 7, "peers": {"p": ["Cusco"]}, "gold": ["Lima"], "quality": 0.5}
    status, (first, second) = score([GOOD, disputed], "--json")
    assert (status, json.loads(capsys.readouterr().out)["accepted"]) == (0, 1)
    assert (first["verdict"]["method"], first["correct"]) == ("claim_au", True)
    assert (second["verdict"]["action"], second["verdict"]["id"]) == ("abstain", "7")
    assert (second["gold"], second["quality"]) == (["Lima"], 0.5)


def test_a_rows_context_is_declared_and_its_log_scores_again(score, tmp_path):
    row = {"question": "When do you open?", "context": ["We open at 9 am.", "Parking costs $2."]}
    rows = [{**row, "answer": f"We open at {hour} am."} for hour in (9, 11)]
    _, records = score(rows, "--similarity", "jaccard")
    assert [record["verdict"]["action"] for record in records] == ["accept", "abstain"]
    assert records[1]["verdict"]["method"] == "claim_context"
    (tmp_path / "log.jsonl").unlink()
    _, again = score(records, "--similarity", "jaccard")
    assert [one["verdict"] for one in again] == [one["verdict"] for one in records]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('{"question": ', "not JSON"),
        ("[1]", "not a JSON object"),
        ({"question": "?"}, "answer"),
        ({**GOOD, "answer": {"text": "a", "logprobs": [0.5]}}, "at most 0"),
        ({**GOOD, "answer": "a" * 200_001}, "200000"),
        ("[" * 100_000, "levels deep"),
        ({**GOOD, "samples": ["a"] * 501}, "at most 500"),
        ({"format": 3, "verdict": {}}, "format 3"),
    ],
    ids=range(8),
)
def test_a_bad_row_is_reported_and_the_rest_are_kept(score, capsys, row, cause):
    status, records = score([GOOD, "", row, GOOD])
    complaint = capsys.readouterr().err
    assert (status, len(records)) == (1, 2)
    assert "line 3" in complaint
    assert cause in complaint


def test_a_line_past_the_limit_is_passed_over(score, capsys, monkeypatch):
    monkeypatch.setattr("uncertainty_guard.evaluation.logs.lines.MAX_LINE_BYTES", 200)
    status, records = score([{**GOOD, "answer": "a" * 300}, GOOD])
    assert (status, len(records), "line 1" in capsys.readouterr().err) == (1, 1, True)


def test_an_empty_answer_is_not_a_bad_row(score):
    status, records = score(
        [{**GOOD, "answer": ""}, {**GOOD, "samples": ["", None, "Lima", "Lima"]}]
    )
    assert (status, [one["verdict"]["status"] for one in records]) == (0, ["unscored", "degraded"])
    assert records[1]["verdict"]["counts"]["samples"] == 2


@pytest.mark.parametrize("packed", [False, True])
def test_a_file_as_people_save_it_scores_the_same(score, packed):
    row = json.dumps({key.title(): value for key, value in GOOD.items()})
    data = f"\ufeff{row}\r\n\r\n".encode()
    status, (record,) = score(gzip.compress(data), name="r.gz") if packed else score(data)
    assert (status, record["verdict"]["score"], record["correct"]) == (0, 0, True)


def test_an_existing_log_is_replaced_only_on_request(score, capsys):
    assert score([GOOD])[0] == 0
    status, records = score([GOOD, GOOD])
    assert (status, len(records), "--overwrite" in capsys.readouterr().err) == (2, 1, True)
    assert len(score(["not a row"], "--overwrite")[1]) == 1
    assert len(score([GOOD, GOOD], "--overwrite")[1]) == 2


@pytest.mark.parametrize("answers", [("Lima", "Cusco"), (tool_call("f", x=1), tool_call("f", x=2))])
def test_a_live_log_scores_again_without_a_model(score, tmp_path, answers):
    model, peer = ScriptedChatModel(answers[0]), ScriptedChatModel(list(answers))
    config = {"callbacks": [UncertaintyLog(tmp_path / "live")]}
    live = Verdict.of(word_guard(model, peers=[peer]).invoke("Capital of Peru?", config))
    _, (record,) = score((tmp_path / "live").read_bytes())
    assert (record["verdict"]["id"], record["verdict"]["score"]) == (live.id, live.score)
    _, (record,) = score((tmp_path / "live").read_bytes(), "--method", "tu", "--overwrite")
    assert record["verdict"]["score"] == pytest.approx(0.5, abs=0.05)


def test_a_misspelt_key_is_not_dropped_in_silence(tmp_path, capsys):
    row = {"question": "Capital?", "answer": "Cusco", "samples": ["Cusco"], "source": "atlas"}
    rows = tmp_path / "rows.jsonl"
    rows.write_text(f"{json.dumps(row)}\n{json.dumps({**row, 'peer': {'one': ['Lima']}})}")
    assert main(["score", str(rows), "-o", str(tmp_path / "log"), "--similarity", "jaccard"]) == 1
    assert (
        "line 2: peer: this holds one answer; for several, write 'peers'" in capsys.readouterr().err
    )


ZURICH = {**GOOD, "question": "Où est le café ?", "answer": "Zürich", "samples": ["Zürich"]}
LINE = json.dumps(ZURICH, ensure_ascii=False)


@pytest.mark.parametrize(
    "data",
    [
        f"{LINE}\r\n{LINE}\r\n".encode("utf-16"),
        f"{LINE}\r\n{LINE}\r\n".encode("utf-32"),
        json.dumps([ZURICH] * 2, indent=2).encode(),
        json.dumps([ZURICH] * 2).encode("utf-16"),
        f"{json.dumps({**ZURICH, 'samples': str(['Zürich'])})}\n{LINE}".encode(),
    ],
)
def test_rows_as_windows_and_pandas_save_them(score, data):
    status, records = score(data, "--similarity", "jaccard")
    seen = [(one["evidence"]["question"], one["evidence"]["samples"][0]["text"]) for one in records]
    assert (status, seen) == (0, [("Où est le café ?", "Zürich")] * 2)


@pytest.mark.parametrize(
    "data",
    [
        f"{LINE}\n".encode() + LINE.encode("cp1252"),
        f"{LINE}\n{LINE}".encode("utf-16")[:-1],
    ],
)
def test_a_line_that_is_not_unicode_is_named_and_the_rest_is_read(score, data, capsys):
    _, (record,) = score(data, "--similarity", "jaccard")
    assert record["evidence"]["question"] == "Où est le café ?"
    assert "Save the file as UTF-8" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize("blank", [math.nan, "", "n/a"])
def test_a_missing_label_does_not_cost_the_row(score, blank):
    row = {**GOOD, "correct": blank, "quality": blank, "answer": True, "samples": [True]}
    status, (record,) = score([row], "--similarity", "jaccard")
    assert (status, record["correct"], record["quality"], record["verdict"]["score"]) == (
        0,
        None,
        None,
        0,
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"peer_answers": {"p": ["Cusco"]}}, "write 'peers'"),
        ({"answer": "[1]", "samples": "[1]"}, "one answer or a list"),
    ],
)
def test_a_row_that_would_be_misread_is_named(score, capsys, change, cause):
    assert score([GOOD, {**GOOD, **change}], "--similarity", "jaccard")[0] == 1
    assert cause in capsys.readouterr().err


def test_a_record_too_long_to_read_back_loses_only_its_texts(score, monkeypatch):
    monkeypatch.setattr("uncertainty_guard.core.redaction.MAX_LINE_BYTES", 4000)
    _, (record,) = score([{**GOOD, "context": "Lima is here. " * 200}], "--similarity", "jaccard")
    assert (record["texts"], record["verdict"]["action"]) == ("dropped", "accept")


def test_recorded_calls_are_scored_against_their_tools(score):
    parameters = {
        "type": "object",
        "properties": {"euros": {"type": "integer"}},
        "required": ["euros"],
    }
    tools = [{"type": "function", "function": {"name": "pay", "parameters": parameters}}]
    as_openai = {"tool_calls": [{"function": {"name": "pay", "arguments": '{"euros": "40"}'}}]}
    row = {"question": "Pay 40 euros.", "tools": tools, "peers": {"p": [as_openai]}}
    drafts = (
        {"calls": [{"name": "pay", "args": args}]} for args in ({"euros": 40}, {"euros": 4}, {})
    )
    status, records = score(
        [{**row, "answer": draft} for draft in drafts], "--similarity", "jaccard"
    )
    assert (status, [one["verdict"]["score"] for one in records]) == (0, [0, 1, None])
    assert records[1]["verdict"]["field_scores"] == {"pay.euros": 1}
