import json

import pytest
from evaluation.builders import read_csv, record, traffic

from uncertainty_guard.cli import main
from uncertainty_guard.core.evidence import Answer
from uncertainty_guard.scoring.policy import Policy


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return call


def test_calibrate_writes_a_policy_and_keeps_an_existing_one(run, labelled_log):
    command = "calibrate", labelled_log, "-o", "p.json", "--json", "--max-error"
    status, out, _ = run(*command, "10%")
    policy = Policy.load("p.json")
    assert (status, json.loads(out)["threshold"]) == (0, policy.threshold)
    status, _, err = run(*command, 0.2)
    assert status == 2
    assert "--overwrite" in err
    assert "still holds the earlier policy" in run(*command, 0.001, "--overwrite")[2]
    assert Policy.load("p.json") == policy


def test_not_certified_is_an_ordinary_result(run, log, tmp_path):
    status, out, err = run("calibrate", log(traffic(30)), "--max-error", 0.01, "-o", "p", "--json")
    result = json.loads(out)
    assert (status, result["certified"], result["threshold"]) == (0, False, None)
    assert "was not written" in err
    assert not (tmp_path / "p").exists()


def test_warnings_stay_out_of_the_json(run, log):
    path = log(traffic(10))
    path.write_bytes(path.read_bytes()[:-9])
    status, out, err = run("evaluate", path, "--json")
    assert (status, json.loads(out)["records"]) == (0, 9)
    assert "torn" in err


def test_logged_names_stay_text_in_a_terminal(run, log):
    name = "[bold]\x1b[2Jpeer[/x]"
    spent = {"calls": 1234, "money": None}
    verdict = {"cost": {**spent, "by_model": {name: spent}}}
    _, out, _ = run(
        "evaluate", log([record(1, 0.9, False, peers={name: (Answer("x"),)}, verdict=verdict)])
    )
    assert "[bold]\\u001b[2Jpeer[/x]" in out
    assert "\x1b[2J" not in out
    assert "Each wrong answer caught" in out
    assert "1,234" in out
    assert "--also-score eu" in out


@pytest.mark.parametrize(
    "command", [("evaluate", "--html"), ("calibrate", "--max-error", 0.5, "-o")], ids=lambda c: c[0]
)
def test_no_output_replaces_the_log(run, log, command):
    path = log(traffic(40))
    before = path.read_bytes()
    status, _, err = run(command[0], path, *command[1:], path, "--overwrite")
    assert (status, path.read_bytes()) == (2, before)
    assert "is an input" in err


def test_label_then_export(run, log, tmp_path):
    path = log([record(1, gold=("Oslo",)), record(2, gold=("Riga",))])
    assert json.loads(run("label", path, "--match", "-o", "s.csv", "--json")[1])["rows"] == 2
    assert run("export", path, "--labels", "s.csv", "-o", "out.csv")[0] == 0
    assert [row["correct"] for row in read_csv(tmp_path / "out.csv")] == ["True", "False"]


def test_a_judge_is_called_through_litellm(run, log, server, tmp_path, monkeypatch):
    judge = server.peer(lambda body: "correct" if "Oslo" in str(body["messages"]) else "incorrect")
    monkeypatch.setenv("OPENAI_API_KEY", judge["api_key"])
    path = log([record(1), record(2, draft="Riga")])
    run("label", path, "--judge", judge["model"], "--api-base", judge["api_base"], "-o", "s.csv")
    rows = {row["id"]: (row["correct"], row["labelled_by"]) for row in read_csv(tmp_path / "s.csv")}
    source = f"judge: {judge['model']}"
    assert rows == {"v1": ("yes", source), "v2": ("no", source)}


def test_a_missing_file_is_one_line(run):
    assert run("evaluate", "none.jsonl") == (2, "", "error: There is no log file at none.jsonl.\n")
