import io
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import read_log
from loopback import KEY, in_turn
from rulings import ruling

from uncertainty_guard import Verdict
from uncertainty_guard.testing import ScriptedChatModel

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(monkeypatch, tmp_path, capsys, server):
    monkeypatch.chdir(tmp_path)
    for provider, address in (("OPENAI", f"{server.url}/v1"), ("ANTHROPIC", server.url)):
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
        monkeypatch.setenv(f"{provider}_API_BASE", address)

    def script(path, *arguments, typed=""):
        monkeypatch.setattr(sys, "argv", [path, *arguments])
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        runpy.run_path(str(ROOT / path), run_name="__main__")
        return capsys.readouterr().out

    return script


def test_the_rag_chain_retrieves_more_only_when_unsure():
    def reader(guess):
        facts = ("Tallinn", "2011")
        return ScriptedChatModel(lambda said: next((f for f in facts if f in said[0].text), guess))

    example = runpy.run_path(str(ROOT / "examples/rag.py"))
    chain = example["build"](reader("Paris"), [reader("Oslo")])
    known, unknown = (chain.invoke({"question": question}) for question in example["QUESTIONS"])
    assert (known["answer"], Verdict.of(known).action) == ("2011", "accept")
    assert (unknown["answer"], Verdict.of(unknown).action) == ("Tallinn", "retrieve")
    assert "contact.md" in Verdict.of(unknown).steps[0].sources


def test_the_hosted_example_escalates_and_logs(run, server, tmp_path):
    answers = {
        "gpt-4o-mini": "Jane Austen",
        "claude-haiku-4-5": "George Eliot",
        "gpt-4o": "George Eliot",
    }
    server.scripts |= {name: in_turn(answer) for name, answer in answers.items()}
    assert run("examples/hosted.py").startswith("George Eliot\nescalate")
    assert len(read_log(tmp_path / "checks.jsonl")) == 1


def test_the_hosted_rag_example_trims_what_the_peer_doubts(run, server, tmp_path):
    def judge(body):
        said = "".join(block["text"] for block in body["messages"][-1]["content"])
        return in_turn(ruling(voucher="unsupported 90")({"messages": [{"content": said}]}))(body)

    draft = "Refunds take 5 days. You also get a voucher."
    server.scripts |= {"gpt-4o-mini": in_turn(draft), "claude-haiku-4-5": judge}
    (tmp_path / "policy.txt").write_text("Refunds take 5 days.")
    first, *_, last = run("examples/hosted_rag.py", "policy.txt", "How long?").splitlines()
    assert (first, len(server.requests)) == ("Refunds take 5 days.", 2)
    assert last.startswith("Left out: You also get a voucher.")


def test_the_agent_holds_back_the_disputed_payment(run):
    output = run("examples/payment_agent.py")
    assert [line.split()[1] for line in output.splitlines() if "PAID" in line] == ["40.0"]
    assert "I have not paid." in output


def test_the_extraction_marks_only_its_doubtful_field(run):
    lines = run("examples/extraction.py").splitlines()
    assert lines == ["number: A-17", "due: 2027-03-04  <- check this", "total: 80.0"]


def test_the_review_app_resumes_a_review_after_a_restart(run, server):
    server.scripts |= {"main": in_turn("Cusco"), "peer": in_turn("Lima")}
    app = ("integrations/review_app/app.py", "--model", "openai/main", "--peer", "openai/peer")
    assert "draft: 'Cusco'" in run(*app, typed="Capital of Peru?\n")
    assert "[review] 'Lima'" in run(*app, typed="maybe\nedit\nLima\n")
    assert len(server.requests) == 5


def test_the_telemetry_app_prints_spans_and_metrics():
    output = subprocess.check_output([sys.executable, ROOT / "integrations/opentelemetry/app.py"])
    assert output.count(b'"name": "uncertainty.check"') == 2
    assert b'"name": "uncertainty.checks"' in output


def test_the_support_agent_finishes_and_stops_a_wrong_refund(run):
    right, wrong = run("examples/support_agent.py").split("The model would refund")[1:]
    assert all(part in right for part in ("REFUNDED 49 euros", "TICKET", "I have refunded 49"))
    assert "REFUNDED" not in wrong
    assert "the euros (490 or 49?)" in wrong
