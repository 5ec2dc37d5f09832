"""Runs each page's code from top to bottom, with the providers on a loopback server."""

import json
import re
import shlex
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
import yaml
from loopback import KEY, Reply, call

import uncertainty_guard
from uncertainty_guard import UncertaintyGuard, UncertaintyLog
from uncertainty_guard.cli import main
from uncertainty_guard.evaluation import calibrate
from uncertainty_guard.guard.settings import GuardSettings
from uncertainty_guard.testing import ScriptedChatModel

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.M | re.S)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if re.search(r"^```(python|diff|json|yaml)|^uncertainty-guard ", page.read_text("utf-8"), re.M)
]
# The tests of the demo and of Ray start these.
RUN_ELSEWHERE = re.compile(r" demo\b|\bscored\b")


def capable(body):
    if "response_format" in body:
        return Reply('{"author": "George Eliot"}')
    tools = [one.get("function", one)["name"] for one in body.get("tools", ())]
    if "Book" in tools:
        return call("Book", author="George Eliot")
    if "pay" in tools and len(body["messages"]) == 1:
        return call("pay", payee="Norrland Power", euros=40)
    return Reply("George Eliot", logprobs=-0.01)


@pytest.fixture(autouse=True)
def providers(monkeypatch, tmp_path, server):
    monkeypatch.chdir(tmp_path)
    for provider, address in (("OPENAI", f"{server.url}/v1"), ("ANTHROPIC", server.url)):
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
        monkeypatch.setenv(f"{provider}_API_BASE", address)
    server.scripts = defaultdict(lambda: capable)
    shutil.copy(ROOT / "integrations/proxy/config.yaml", tmp_path)


def with_a_labelled_log():
    """What the pages on calibration take as given."""
    model, peers = ScriptedChatModel("Lima"), [ScriptedChatModel("Lima")]
    chain, log = UncertaintyGuard(model, peers=peers), UncertaintyLog("checks.jsonl")
    config = {"callbacks": [log], "tags": ["product:billing"]}
    replies = [chain.invoke(f"Question {n}?", config) for n in range(150)]
    ids = [reply.response_metadata["uncertainty"]["id"] for reply in replies]
    Path("filled.csv").write_text("id,correct\n" + "".join(f"{one},yes\n" for one in ids))
    Path("logs").mkdir()
    shutil.copy("checks.jsonl", "logs")
    given = {"model": model, "peers": peers, "chain": chain, "question": "?", "reply": replies[0]}
    return {**given, "UncertaintyGuard": UncertaintyGuard, "UncertaintyLog": UncertaintyLog}


def programs(language, text):
    """A diff is two programs: before the change, and after."""
    if language != "diff":
        return [text] if language == "python" else []
    lines = text.splitlines()
    assert [line[0] for line in lines if line[0] != " "] == ["-", "+"], "one line changes"
    return ["\n".join(line[1:] for line in lines if line[0] in kept) for kept in (" -", " +")]


def run_commands(text):
    for line in text.splitlines():
        if line.startswith("uncertainty-guard") and not RUN_ELSEWHERE.search(line):
            assert main(shlex.split(line, comments=True)[1:]) == 0, line
        if "then fill in" in line:
            shutil.copy("filled.csv", "labels.csv")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs(page):
    names = {"__name__": __name__}
    if page.stem in ("certificates", "evaluation", "policy-format"):
        names |= with_a_labelled_log() | {"chat_model": ScriptedChatModel("yes")}
    if page.stem == "policy-format":
        calibrate("checks.jsonl", "filled.csv", max_error=0.1).policy.save("policy.json")
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        for program in programs(language, text):
            exec(compile(program, page.name, "exec"), names)
        if language == "sh":
            run_commands(text)
        if language == "json":
            Path("row.jsonl").write_text(json.dumps(json.loads(text)))
            assert main(["score", "row.jsonl", "-o", "row-log.jsonl"]) == 0
        if language == "yaml":
            shipped = yaml.safe_load(Path("config.yaml").read_text())
            assert yaml.safe_load(text).items() <= shipped.items()


def test_the_api_page_has_every_public_name_and_setting():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    stub = Path(uncertainty_guard.__file__).with_suffix(".pyi").read_text()
    names = re.findall(r" as (\w+)", stub)
    assert len(names) >= len(uncertainty_guard.__all__)
    assert [name for name in names if not re.search(rf"(`(with )?|## ){name}\b", page)] == []
    assert [name for name in GuardSettings.model_fields if f"\n| `{name}` |" not in page] == []
