import json

import pytest
from helpers import ABSTENTION, QUESTION
from loopback import KEY, error, in_turn

from uncertainty_guard.cli import demo, main

pytestmark = pytest.mark.slow


@pytest.fixture
def command(server, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_BASE", f"{server.url}/v1")

    def run(draft, *options):
        server.scripts |= {"main": in_turn(draft), "peer": in_turn("Lima")}
        status = main(
            ["ask", QUESTION, "--model", "openai/main", "--peer", "openai/peer", *options]
        )
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize(("draft", "answer"), [("Lima", "Lima"), ("Cusco", ABSTENTION)])
def test_the_answer_comes_with_its_verdict(command, draft, answer):
    status, output, _ = command(draft, "--json")
    result = json.loads(output)
    assert (status, result["answer"], result["verdict"]["method"]) == (0, answer, "claim_tu")


def test_everyone_reads_the_context(command, server, tmp_path):
    (tmp_path / "page").write_bytes("\ufeffPerú\r\nLima\r\n".encode())
    assert command("Lima", "--context", str(tmp_path / "page"))[0] == 0
    assert server.asked("main")[0]["messages"][0]["content"] == f"Perú\nLima\n\n{QUESTION}"
    assert "Perú" in server.asked("peer")[0]["messages"][-1]["content"]


def test_a_claim_is_marked_beside_the_passage_that_contradicts_it(command, tmp_path):
    (tmp_path / "page").write_text("Lima is the capital of Peru. It was founded in 1535.")
    options = "--context", str(tmp_path / "page")
    draft = "Lima is the capital. It was founded in 1635."
    _, output, _ = command(draft, *options)
    marked, passage = output.partition("DOUBTFUL")[2].splitlines()[:2]
    assert 'contradicted: "It was founded in 1635."' in marked
    assert "It was founded in 1535." in passage
    strict = json.loads(command(draft, *options, "--threshold", "0.2", "--json")[1])["verdict"]
    assert (strict["method"], strict["threshold"]) == ("claim_tu", 0.2)


@pytest.mark.parametrize("data", [b"", bytes(range(256)), None])
def test_an_unusable_context_is_named_before_any_call(command, server, tmp_path, data):
    if data is not None:
        (tmp_path / "page").write_bytes(data)
    status, _, complaint = command("Lima", "--context", str(tmp_path / "page"))
    assert (status, "page" in complaint, server.requests) == (2, True, [])


def test_an_answer_cannot_act_on_the_terminal(command):
    _, output, _ = command("Lima\x1b[2J [bold]")
    assert "\x1b" not in output
    assert "Lima\\u001b[2J [bold]" in output


def test_a_failed_model_is_an_error_without_the_key(command):
    status, output, complaint = command(error(401, f"Bad key {KEY}"))
    assert (status, output, "check the key" in complaint, KEY in complaint) == (1, "", True, False)


def test_the_demo_runs_each_method_on_real_models(monkeypatch, capsys):
    # Its smallest model in every role, and one question a part, to keep the suite short.
    monkeypatch.setattr(demo, "_MODEL", "google/flan-t5-small")
    monkeypatch.setattr(demo, "_PEERS", ("google/flan-t5-small",))
    for name in ("_WITH_PEERS", "_ALONE"):
        monkeypatch.setattr(demo, name, getattr(demo, name)[1:2])
    assert main(["demo", "--json"]) == 0
    verdicts = [check["verdict"] for check in json.loads(capsys.readouterr().out)["checks"]]
    assert [verdict["method"] for verdict in verdicts] == [
        "claim_context",
        "claim_tu",
        "claim_cocoa",
    ]
