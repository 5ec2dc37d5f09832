"""Logs and policies of guards that have a judge, conditions or objects."""

import json
from pathlib import Path

import pytest
from evaluation.builders import read_csv, scored, write_labels
from helpers import codes, read_log, word_guard
from langchain_core.messages import HumanMessage, ToolMessage
from loopback import in_turn
from shop import ASKED, CHANGED, MAIN, PASSAGES, REFUNDS

from uncertainty_guard import Policy, SettingsError, UncertaintyLog, Verdict
from uncertainty_guard.cli import main
from uncertainty_guard.evaluation import calibrate, evaluate, export, label
from uncertainty_guard.testing import ScriptedChatModel, tool_call

FORMAT_3 = Path(__file__).parents[1] / "fixtures" / "format_3"
PROMPT = "\n\n".join([*PASSAGES, ASKED])


def ruling(request):
    return "1 contradicted 97 S1" if "19 business" in str(request) else "1 supported 4 S1"


def judge(name="openai/wise", rulings=(ruling,)):
    return ScriptedChatModel("Unused.", model_name=name, rulings=rulings)


def rows(count=45):
    """Their peers and samples differ, and none of them is read."""
    for n in range(count):
        others = [{}, {"peers": {"a": [MAIN], "b": [MAIN]}}, {"samples": [MAIN]}][n % 3]
        said = {"answer": REFUNDS if n % 5 else CHANGED, "correct": n % 5 > 0}
        yield {"id": n, "question": f"Order {n}?", "context": PASSAGES, **said, **others}


@pytest.fixture
def judged(server, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    monkeypatch.setenv("OPENAI_API_BASE", f"{server.url}/v1")
    server.scripts["wise"] = in_turn(ruling)
    log = scored(tmp_path, rows(), "--judge", "openai/wise")
    result = calibrate(log, max_error=0.2)
    result.policy.save(tmp_path / "policy.json")
    assert (result.coverage, result.observed_error) == (0.8, 0)
    return log, tmp_path / "policy.json"


def verdict(draft, policy, **settings):
    guard = word_guard(ScriptedChatModel(draft), policy=policy, **settings)
    return Verdict.of(guard.invoke(PROMPT))


def test_a_policy_from_judged_rows_fits_any_guard_with_that_judge(judged):
    for policy in (judged[1], FORMAT_3 / "judged.json"):
        for settings in ({"peers": [judge()]}, {"judge": judge(), "peers": [judge("other")]}):
            right, wrong = (verdict(one, policy, **settings) for one in (REFUNDS, CHANGED))
            assert (right.action, codes(right), wrong.action) == ("accept", [], "abstain")
            assert right.error_probability < wrong.error_probability
    with pytest.raises(SettingsError, match="judge is 'other', not 'openai/wise'"):
        verdict(REFUNDS, judged[1], peers=[judge("other")])
    down = verdict(REFUNDS, judged[1], peers=[judge(rulings=[ValueError("down")])])
    assert (down.status, codes(down)[0]) == ("unscored", "no_ruling")


def test_the_deciding_score_is_measured_whole_though_its_method_varies_by_row(judged):
    assert len({one["verdict"]["method"] for one in read_log(judged[0])}) > 1
    deciding = evaluate(judged[0]).to_dict()["methods"][0]
    assert (deciding["scored"], deciding["auroc"]) == (45, 1)


def test_score_calls_only_the_judge_that_the_user_names(judged, server, tmp_path, capsys):
    (log, policy), asked = judged, len(server.asked("wise"))
    again = read_log(scored(tmp_path, read_log(log), "--policy", str(policy), name="again"))
    scores = [[one["verdict"]["score"] for one in some] for some in (again, read_log(log))]
    assert (scores[0], capsys.readouterr().err) == (scores[1], "")
    unread = read_log(scored(tmp_path, rows(3), "--policy", str(policy), name="unread"))
    assert {one["verdict"]["status"] for one in unread} == {"unscored"}
    other = ["--policy", str(policy), "--judge", "openai/other"]
    assert main(["score", str(log), "-o", str(tmp_path / "other"), *other]) != 0
    assert "judge is 'openai/other'" in capsys.readouterr().err
    assert len(server.asked("wise")) == asked


def test_a_policy_names_no_reader_to_download(tmp_path, capsys):
    stored = json.loads((FORMAT_3 / "judged.json").read_bytes())
    stored["settings"]["reader"] = "somebody/model"
    (path := tmp_path / "policy.json").write_text(json.dumps(stored))
    assert main(["score", str(path), "-o", str(tmp_path / "log"), "--policy", str(path)]) != 0
    assert "for the reader 'somebody/model'. Name it" in capsys.readouterr().err


def test_a_policy_without_a_judge_turns_it_off(tmp_path):
    plain = ({**row, "peers": {}, "samples": [row["answer"]]} for row in rows())
    policy = calibrate(scored(tmp_path, plain), max_error=0.2).policy
    model = ScriptedChatModel(REFUNDS, rulings=["1 contradicted 99"])
    found = Verdict.of(word_guard(model, samples=1, policy=policy).invoke(PROMPT))
    assert (policy.settings.reader, found.action, len(model.calls)) == ("words", "accept", 2)


@pytest.mark.parametrize("privacy", [{}, {"drop_texts": True}])
def test_a_draft_that_the_judge_failed_on_certifies_nothing(tmp_path, privacy):
    log = UncertaintyLog(tmp_path / "log.jsonl", **privacy)
    peer = judge(rulings=[ruling, "No idea."])
    guard = word_guard(ScriptedChatModel(REFUNDS), peers=[peer], context=lambda _: PASSAGES)
    found = [Verdict.of(guard.invoke(f"Order {n}?", {"callbacks": [log]})) for n in range(30)]
    assert {(one.status, one.action) for one in found} == {
        ("scored", "accept"),
        ("degraded", "accept"),
    }
    labels = write_labels(tmp_path / "labels.csv", [(one.id, "yes") for one in found])
    result = calibrate(log.path, labels, max_error=0.3)
    assert (result.coverage, result.policy.certificate.accepted) == (0.5, 15)
    figures = evaluate(log.path, labels, policy=result.policy).to_dict()
    assert (figures["coverage"], figures["peers"][0]["failed"]) == (0.5, 15)


@pytest.mark.parametrize("role", ["judge", "reader"])
def test_what_a_function_ruled_scores_the_same_again(tmp_path, role):
    def doubting(case, claims):
        return [0.37] * len(claims)

    log = UncertaintyLog(tmp_path / "live.jsonl")
    guard = word_guard(ScriptedChatModel(REFUNDS), samples=0, context=True, **{role: doubting})
    guard.invoke(PROMPT, {"callbacks": [log]})
    [again] = read_log(scored(tmp_path, read_log(log.path)))
    assert (again["verdict"]["score"], again["settings"][role]) == (0.37, "doubting")


def test_an_unmet_condition_counts_as_routed(tmp_path):
    given = [
        {"question": f"City {n}?", "answer": "Oslo", "peers": {"a": "Oslo", "b": "Oslo", "c": c}}
        | {"correct": True}
        for n, c in enumerate(["Oslo", "Bergen"] * 10)
    ]
    log = scored(tmp_path, given, "--threshold", "0.9", "--threshold", "draft_tu=0.1")
    assert evaluate(log).to_dict()["coverage"] == 0.5
    assert export(log, tmp_path / "table.csv")["unmet"][:2].tolist() == ["", "draft_tu"]
    result = calibrate(log, max_error=0.3)
    assert result.coverage == 1
    assert any("Thresholds of other methods" in one for one in result.warnings)


def test_an_objects_fields_are_labelled_and_calibrated(tmp_path):
    schema = {"title": "Terms", "type": "object", "properties": {"days": {}, "payer": {}}}
    given = [
        {
            "id": n,
            "messages": [
                {"role": "system", "content": "Refund days: 5. The payer is the customer."},
                {"role": "user", "content": f"Terms of order {n}?"},
            ],
            "schema": schema,
            "answer": json.dumps({"days": 5 if n % 4 else 190, "payer": "customer"}),
        }
        for n in range(40)
    ]
    label(log := scored(tmp_path, given), sheet := tmp_path / "sheet.csv", claims=True)
    lines = read_csv(sheet)
    assert [one["answer_of"] for one in lines[:3]] == [
        "draft",
        "field: Terms.days",
        "field: Terms.payer",
    ]
    for line in lines:
        line["correct"] = "no" if line["answer"] == "days: 190" else "yes"
    write_labels(sheet, [line.values() for line in lines], lines[0])
    for claims in (False, True):
        result = calibrate(log, sheet, max_error=0.15, claims=claims)
        assert (result.labelled, result.coverage, result.observed_error) == (40, 0.75, 0)
    assert export(log, tmp_path / "table.parquet", sheet)["correct"].sum() == 30


def test_the_sheet_shows_the_calls_and_the_passages(tmp_path):
    asking, log = tool_call("refund", order="A-17"), UncertaintyLog(tmp_path / "log.jsonl")
    failed = ToolMessage("No.", tool_call_id=asking.tool_calls[0]["id"], status="error")
    guard = word_guard(ScriptedChatModel(REFUNDS), samples=0, context=lambda _: [REFUNDS])
    guard.invoke([HumanMessage("Refund it."), asking, failed], {"callbacks": [log]})
    assert label(log.path, tmp_path / "sheet.csv")["prompt"][0].splitlines() == [
        f"context: {REFUNDS}",
        "user: Refund it.",
        'assistant: refund({"order": "A-17"})',
        "tool (failed): No.",
    ]


def test_evaluate_groups_doubted_claims_and_counts_only_checked_actions(judged, capsys):
    records = read_log(judged[0])
    records[1]["verdict"] |= {"status": "skipped", "score": None}
    judged[0].write_text("".join(f"{json.dumps(one)}\n" for one in records))
    results = evaluate(judged[0]).to_dict()
    assert (results["drafts"], results["traffic"]["actions"]) == (44, {"accept": 35, "abstain": 9})
    assert [(one["status"], one["drafts"]) for one in results["doubts"]] == [("contradicted", 9)]
    assert results["warnings"] == []
    assert main(["evaluate", str(judged[0])]) == 0
    assert "The judge found that a source says otherwise" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["judged", "fitted"])
def test_a_policy_of_format_3_opens_whole(name):
    path = FORMAT_3 / f"{name}.json"
    assert Policy.load(path).to_dict() == json.loads(path.read_bytes())
