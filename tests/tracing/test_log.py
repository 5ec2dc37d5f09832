import re
import subprocess
import sys
from datetime import datetime

import pytest
from helpers import ABSTENTION, QUESTION, read_log, word_guard
from langchain_core.output_parsers import StrOutputParser
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

from uncertainty_guard import Escalate, UncertaintyLog, Verdict
from uncertainty_guard.core.verdict import without_quotes
from uncertainty_guard.testing import ScriptedChatModel, tool_call


@pytest.fixture
def path(tmp_path):
    return tmp_path / "logs" / "checks.jsonl"


def disputed(draft="Cusco", **settings):
    peers = [ScriptedChatModel("东京", model_name="peer")]
    return word_guard(ScriptedChatModel(draft), peers=peers, **settings)


def test_a_record_holds_the_whole_check(path, ask):
    tracer = RunCollectorCallbackHandler()
    guard = disputed(on_uncertain=Escalate(ScriptedChatModel("Quito")))
    ask(guard | StrOutputParser(), config={"callbacks": [UncertaintyLog(path), tracer]})
    (record,) = read_log(path)
    assert (record["format"], record["settings"]["peers"]) == (2, ["peer"])
    assert datetime.fromisoformat(record["time"]).tzinfo
    assert record["run_id"] == str(tracer.traced_runs[0].child_runs[0].id)
    assert record["evidence"]["prompt"] == [{"role": "user", "content": QUESTION}]
    assert record["evidence"]["draft"]["text"] == "Cusco"
    assert record["attempts"][0]["evidence"]["draft"]["text"] == "Quito"
    assert (record["reply"]["text"], record["verdict"]["action"]) == (ABSTENTION, "abstain")
    assert "东京" in path.read_text(encoding="utf-8")


def test_the_handler_works_wherever_it_is_attached(path):
    log = UncertaintyLog(path)
    replies = [
        disputed(callbacks=[log]).invoke(QUESTION),
        disputed().with_config(callbacks=[log]).invoke(QUESTION),
        disputed()
        .generate([[*disputed()._convert_input("?").to_messages()]], callbacks=[log])
        .generations[0][0]
        .message,
        *disputed().stream(QUESTION, {"callbacks": [log]}),
    ]
    verdicts = (Verdict.from_dict(record["verdict"]) for record in read_log(path))
    logged = [without_quotes(verdict).to_dict() for verdict in verdicts]
    assert logged == [reply.response_metadata["uncertainty"] for reply in replies]


@pytest.mark.parametrize(
    "privacy", [{"redact": lambda text: re.sub(r"\d{4,}", "#", text)}, {"drop_texts": True}]
)
@pytest.mark.parametrize("draft", ["Card 987654321", tool_call("pay", card=987654321)])
def test_texts_can_be_redacted_or_dropped(path, privacy, draft):
    guard = disputed(draft, explain=True, on_uncertain=Escalate(ScriptedChatModel(draft)))
    reply = guard.invoke("Is 987654321 mine?", {"callbacks": [UncertaintyLog(path, **privacy)]})
    assert "987654321" not in path.read_text()
    assert read_log(path)[0]["verdict"]["score"] == Verdict.of(reply).score


def test_an_unwritable_log_warns_and_the_answer_arrives(tmp_path, ask):
    guard = word_guard(ScriptedChatModel("Lima"))
    with pytest.warns(RuntimeWarning, match="lost the check"):
        assert ask(guard, config={"callbacks": [UncertaintyLog(tmp_path)]}).content == "Lima"


def test_half_a_line_does_not_swallow_the_next_record(tmp_path):
    (tmp_path / "log").write_text('{"format": 1, "ti')
    disputed().invoke(QUESTION, {"callbacks": [UncertaintyLog(tmp_path / "log")]})
    torn, whole = (tmp_path / "log").read_text().splitlines()
    assert (torn, whole[:12]) == ('{"format": 1, "ti', '{"format":2,')


@pytest.mark.slow
def test_threads_and_processes_share_one_file(path):
    program = f"""
from uncertainty_guard import UncertaintyGuard, UncertaintyLog
from uncertainty_guard.testing import ScriptedChatModel
guard = UncertaintyGuard(ScriptedChatModel("Lima " * 4000), samples=1, similarity="jaccard")
guard.batch(["Capital of Peru?"] * 20, {{"callbacks": [UncertaintyLog({str(path)!r})]}})
"""
    writers = [subprocess.Popen([sys.executable, "-c", program]) for _ in range(2)]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert len({record["verdict"]["id"] for record in read_log(path)}) == 40


@pytest.mark.parametrize(
    "privacy",
    [{"drop_texts": True}, {"redact": lambda text: re.sub(r"\w+@[\w.]+", "[mail]", text)}],
)
@pytest.mark.parametrize("is_call", [True, False])
def test_no_key_schema_or_claim_keeps_a_users_data(tmp_path, privacy, is_call):
    shares = {"anna@example.com": 1, "bob@example.com": 2}
    schema = {
        "type": "object",
        "properties": {"shares": {"description": "as for anna@example.com"}},
    }
    draft = (
        tool_call("f", shares=shares) if is_call else "Write to anna@example.com now. It is free."
    )
    guard = word_guard(ScriptedChatModel(draft)).bind_tools([{"name": "f", "parameters": schema}])
    guard.invoke(
        "Who is anna@example.com ?", {"callbacks": [UncertaintyLog(tmp_path / "log", **privacy)]}
    )
    assert "example" not in (tmp_path / "log").read_text()
    (record,) = read_log(tmp_path / "log")
    assert record["verdict"]["field_scores" if is_call else "claims"]
    if is_call and "redact" in privacy:
        assert sorted(record["evidence"]["draft"]["calls"][0]["args"]["shares"].values()) == [1, 2]
