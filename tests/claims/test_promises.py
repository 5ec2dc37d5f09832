"""What was set up for whole answers is still decided by them."""

import json
import warnings
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import read_log
from langchain.agents import create_agent
from langchain_core.tools import tool

from uncertainty_guard import (
    Policy,
    SettingsError,
    UncertaintyGuard,
    UncertaintyLog,
    UncertaintyMiddleware,
    Verdict,
)
from uncertainty_guard.cli import main
from uncertainty_guard.core.record import SCORING_REVISION
from uncertainty_guard.evaluation import calibrate
from uncertainty_guard.similarity.encoders.pinned import MINILM, REVISIONS
from uncertainty_guard.testing import ScriptedChatModel as Model
from uncertainty_guard.testing import tool_call


def guard(**settings):
    peers = [Model("Lima", model_name="peer")]
    return UncertaintyGuard(Model("Lima"), peers=peers, **{"similarity": "jaccard", **settings})


@pytest.mark.parametrize(
    ("settings", "method", "threshold"),
    [
        ({}, "claim_tu", 0.24),
        ({"threshold": 0.1}, "draft_tu", 0.1),
        ({"threshold": {"draft_tu": 0.1}}, "draft_tu", 0.1),
        ({"method": "draft_tu"}, "draft_tu", 0.24),
        ({"threshold": 0.1, "context": False}, "claim_tu", 0.1),
        ({"threshold": 0.1, "method": "claim_tu"}, "claim_tu", 0.1),
        ({"threshold": {"claim_tu": 0.1}}, "claim_tu", 0.1),
    ],
)
def test_a_threshold_keeps_its_method(settings, method, threshold):
    verdict = Verdict.of(guard(**settings).invoke("Capital of Peru?"))
    assert (verdict.method, verdict.threshold) == (method, threshold)


@pytest.mark.parametrize(("context", "of_text"), [(None, "draft_tu"), (False, "claim_tu")])
def test_tool_thresholds_stay_on_the_scale_of_whole_answers(context, of_text):
    @tool
    def pay(euros: int) -> str:
        """Pay."""
        return "paid"

    def script(messages):
        return "Paid." if len(messages) > 1 else tool_call("pay", euros=4)

    middleware = UncertaintyMiddleware(
        peers=[Model(script)], similarity="jaccard", tool_thresholds={"pay": 0.1}, context=context
    )
    state = create_agent(Model(script), [pay], middleware=[middleware]).invoke(
        {"messages": ["Pay"]}
    )
    call, text = state["uncertainty_verdicts"]
    assert (call["method"], call["threshold"], text["method"]) == ("draft_tu", 0.1, of_text)


def certified(tmp_path, **settings):
    log, checked = UncertaintyLog(tmp_path / "log.jsonl"), guard(**settings)
    ids = [Verdict.of(checked.invoke(f"Lima {n}?", {"callbacks": [log]})).id for n in range(60)]
    (tmp_path / "labels.csv").write_text("id,correct\n" + "".join(f"{one},yes\n" for one in ids))
    return calibrate(log.path, tmp_path / "labels.csv", max_error=0.2).policy


def test_a_policy_of_this_revision_loads_quietly_and_only_with_its_context(tmp_path):
    policy = certified(tmp_path, context=False)
    assert (policy.method, policy.settings.scoring_revision) == ("claim_tu", SCORING_REVISION)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        guard(policy=policy, context=False)
    with pytest.raises(SettingsError, match="context is 'prompt', not 'ignored'"):
        guard(policy=policy, context=True)


def test_a_policy_of_another_revision_decides_and_warns_once(tmp_path):
    data = certified(tmp_path, threshold=0.3).to_dict()
    for key in ("context", "scoring_revision", "model_revisions"):
        del data["settings"][key]
    (tmp_path / "old.json").write_text(json.dumps(data))
    with pytest.warns(UserWarning, match="stale.*uncertainty-guard score.*calibrate") as caught:
        verdict = Verdict.of(guard(policy=tmp_path / "old.json").invoke("Capital of Peru?"))
    assert (len(caught), verdict.method, verdict.action) == (1, "draft_tu", "accept")


def test_other_model_revisions_make_a_policy_stale(tmp_path):
    policy = certified(tmp_path)
    older = replace(policy, settings=replace(policy.settings, model_revisions={MINILM: "0" * 40}))
    with pytest.warns(UserWarning, match="other revisions of the local models"):
        guard(policy=older)


def test_the_two_commands_of_the_warning_renew_a_policy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    certified(tmp_path, threshold=0.3)
    lines = read_log(Path("log.jsonl"))
    for line in lines:
        del line["settings"]["scoring_revision"]
    Path("log.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    stale = calibrate("log.jsonl", "labels.csv", max_error=0.2).policy
    with pytest.warns(UserWarning, match="stale") as caught:
        guard(policy=stale)
    names = {"LOG": "log.jsonl", "LABELS": "labels.csv", "POLICY": "new.json"}
    for command in str(caught[0].message).split("`")[1::2]:
        assert main([names.get(word, word) for word in command.split()[1:]]) == 0
    assert Policy.load("new.json").settings == replace(
        stale.settings, scoring_revision=SCORING_REVISION
    )


def test_the_log_names_the_pinned_revision_of_each_model(tmp_path):
    log = UncertaintyLog(tmp_path / "log.jsonl")
    guard(similarity="cosine").invoke("Capital of Peru?", {"callbacks": [log]})
    assert read_log(log.path)[0]["settings"]["model_revisions"] == {MINILM: REVISIONS[MINILM]}


def test_a_policy_from_rows_with_a_context_brings_that_context_to_the_guard(tmp_path):
    row = {"answer": "Lima", "samples": ["Lima"], "correct": True}
    rows = [
        {**row, "question": f"Where is {n}?", "context": "It is in Lima." * (n % 3 > 0)}
        for n in range(60)
    ]
    (tmp_path / "rows").write_text("\n".join(map(json.dumps, rows)))
    main(["score", str(tmp_path / "rows"), "-o", str(tmp_path / "log"), "--similarity", "jaccard"])
    policy = calibrate(tmp_path / "log", max_error=0.2).policy
    checked = UncertaintyGuard(Model("Route 66"), samples=1, similarity="jaccard", policy=policy)
    verdict = Verdict.of(checked.invoke([("system", "The office is in Lima."), ("user", "Where?")]))
    assert (verdict.action, verdict.claims[0]["source"]) == ("abstain", "context")
