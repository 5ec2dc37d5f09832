import json
from dataclasses import replace

import pytest
from evaluation.builders import SETTINGS, record, traffic, write_labels

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.evidence import Answer
from uncertainty_guard.evaluation import calibrate, evaluate


def results(*arguments, **options):
    return json.loads(json.dumps(evaluate(*arguments, **options).to_dict(), allow_nan=False))


def cost(money_of_peer):
    own = {"calls": 3, "input_tokens": 30, "output_tokens": 6, "seconds": 1.0, "money": 0.25}
    peer = {**own, "calls": 2, "money": money_of_peer}
    money = money_of_peer and 0.25 + money_of_peer
    total = {"calls": 5, "input_tokens": 60, "output_tokens": 12, "seconds": 1.5, "money": money}
    return {"cost": {**total, "by_model": {"small": own, "a": peer}}}


def test_every_method_is_measured_on_the_same_rows(log):
    rows = [
        record(n, (n + 1) / 10, bool(right), verdict={"scores": {"au": 0.1} if n < 4 else {}})
        for n, right in enumerate([1, 1, 0, 1, 1, 0, 1, 0])
    ]
    result = evaluate(log(rows))
    table = result.to_frame().set_index("method")
    assert table.index.tolist() == ["draft_tu", "au"]
    expected = {"auroc": 11 / 15, "prr": 0.5627, "aurc": 0.2222, "c_at_90": 0.25, "c_at_80": 0.625}
    assert table.loc["draft_tu", list(expected)].to_dict() == pytest.approx(expected, abs=1e-4)
    assert table.loc["au", ["scored", "auroc"]].tolist() == pytest.approx([4, 19 / 30])
    assert (
        "accepts 62% of 8 drafts, and 20.0% of those are wrong, against 37.5%" in result.summary()
    )


def test_graded_labels_give_a_prr(log):
    [method] = results(log([record(n, n / 9, quality=9 - n) for n in range(9)]))["methods"]
    assert method["quality_prr"] == pytest.approx(1)
    assert "auroc" not in method


def test_an_unscored_draft_is_routed_and_a_skipped_one_is_set_apart(log):
    rows = [
        record(1, 0.1, True),
        record(2, None, False, verdict={"action": "accept"}),
        record(3, None, False, verdict={"status": "skipped", "action": "accept"}),
    ]
    result = results(log(rows))
    assert (result["coverage"], result["error_accepted"], result["skipped"]) == (0.5, 0, 1)
    assert "no check" in result["summary"]
    assert "delivered with no score: 1" in result["warnings"][0]


def test_with_no_labels(log):
    lost = {
        "status": "degraded",
        "reasons": [{"code": "timeout", "message": "", "source": "b"}],
        "counts": {"peers": {"a": 1, "b": 0}},
    }
    result = results(log([record(1, 0.1), record(2, 0.3, verdict=lost), record(3, 0.9)]))
    assert result["traffic"]["scores"]["median"] == 0.3
    assert result["traffic"]["actions"] == {"accept": 2, "abstain": 1}
    a, b = result["peers"]
    assert (b["failed"], b["failures"], a["failed"], a["loses_checks"]) == (1, {"timeout": 1}, 0, 1)
    assert result["error_accepted"] is None


def test_confident_errors(log):
    def row(n):
        au, right = n // 10 / 10, n % 2 == 0
        return record(
            n, 0.1, right, verdict={"scores": {"au": au, "eu": 0 if au or right else 0.8}}
        )

    bands = {band["au"]: band for band in results(log(map(row, range(30))))["confident_errors"]}
    assert (bands["lowest third"]["rows"], bands["lowest third"]["auroc"]) == (10, 1)
    assert bands["highest third"]["auroc"] == 0.5


def test_the_ensemble_and_what_each_peer_alone_gets_right(log):
    def row(n):
        peers = {"a": (Answer("x", correct=n in (2, 3)),), "b": (Answer("xyz", correct=n == 2),)}
        return record(n, 0.1, n in (1, 2), peers=peers)

    result = results(log(map(row, range(1, 5))))
    expected = {"rows": 4, "jaccard_redundancy": 4 / 9, "oracle_coverage_gain": 0.25}
    assert result["ensemble"] == pytest.approx(expected)
    found = [(peer["loses_right_answers"], peer["saves_text"]) for peer in result["peers"]]
    assert found == [(0.25, 0.25), (0, 0.75)]


def test_rescoring_shows_which_peer_carries_the_signal(log):
    def row(n, settings=SETTINGS):
        peers = {"a": (Answer("Oslo" if n % 2 else "Riga"),), "b": (Answer("Oslo"),)}
        return record(n, 0.1, bool(n % 2), peers=peers, settings=settings)

    peers = results(log(map(row, range(10))), rescore_peers=True)["peers"]
    assert [peer["loses_auroc"] for peer in peers] == [0.5, 0]
    foreign = replace(SETTINGS, similarity="someone/model")
    with pytest.raises(SettingsError, match="Name it yourself"):
        evaluate(log([row(1, foreign)]), rescore_peers=True)


def test_what_a_route_fixed_and_broke(log, tmp_path):
    steps = [
        {"route": "retrieve", "outcome": "failed"},
        {"route": "escalate", "outcome": "delivered"},
    ]
    path = log([record(n, 0.9, verdict={"action": "escalate", "steps": steps}) for n in range(4)])
    rows = [("v0", 0, 1), ("v1", 0, 1), ("v2", 1, 0), ("v3", 1, 1)]
    labels = write_labels(tmp_path / "l.csv", rows, ("id", "correct", "reply_correct"))
    escalate, retrieve = results(path, labels)["routes"]
    assert (escalate["fixed"], escalate["broke"], escalate["accuracy_gain"]) == (2, 1, 0.25)
    assert (retrieve["tried"], retrieve["failed"], retrieve["replies"]) == (4, 4, 0)


def test_accuracy_against_the_share_escalated(log):
    rows = [record(n, n / 10, n < 7, stronger=Answer("x", correct=n > 0)) for n in range(10)]
    curve = evaluate(log(rows)).to_frame("escalation").set_index("escalated")
    assert curve["accuracy"][[0, 0.3, 1]].tolist() == pytest.approx([0.7, 1, 0.9])
    assert curve["accuracy_at_random"][0.5] == pytest.approx(0.8)


def test_costs_by_model_and_for_each_wrong_answer_caught(log):
    outcomes = [(0.1, True), (0.1, False), (0.9, False), (0.9, False), (0.9, None)]
    rows = [record(n, *outcome, verdict=cost(0.5)) for n, outcome in enumerate(outcomes)]
    result = results(log([*rows, record(9, 0.9, False, verdict={"cost": None})]))
    total = result["cost"]
    assert (total["checks"], total["calls"], total["money"]) == (5, 25, 3.75)
    assert (total["wrong_caught"], total["per_wrong_caught"]["money"]) == (2, 1.5)
    by_model = [(one["model"], one["calls"], one["money"]) for one in result["cost_by_model"]]
    assert by_model == [("a", 10, 2.5), ("small", 15, 1.25)]


def test_an_unknown_price_is_never_zero(log):
    rows = [record(1, 0.9, False, verdict=cost(0.5)), record(2, 0.9, False, verdict=cost(None))]
    result = results(log(rows))
    assert (result["cost"]["money"], result["cost"]["unpriced_checks"]) == (None, 1)
    assert result["cost"]["per_wrong_caught"]["money"] is None
    assert result["cost"]["per_wrong_caught"]["calls"] == 5
    assert [one["money"] for one in result["cost_by_model"]] == [None, 0.5]
    assert result["peers"][0]["saves_money"] is None


def test_a_policy_is_judged_on_rows_that_did_not_fit_it(labelled_log, log):
    policy = calibrate(labelled_log, max_error=0.1).policy
    result = results([labelled_log, log(traffic(300, seed=1, first=600))], policy=policy)
    estimate = result["error_probability"]
    assert (estimate["estimate"], estimate["rows"]) == ("policy", 300)
    assert estimate["calibration_error"] < 0.06
    assert result["coverage"] == pytest.approx(policy.threshold, abs=0.05)
    assert not result["drift"]["drifted"]
    assert (
        results(labelled_log, policy=policy)["error_probability"]["estimate"] == "cross-validated"
    )


@pytest.mark.parametrize("score", [lambda n: n / 200, lambda n: None if n % 2 else n / 100])
def test_drift_shows_with_no_labels(labelled_log, log, score):
    policy = calibrate(labelled_log, max_error=0.1).policy
    result = results(log([record(n, score(n)) for n in range(100)]), policy=policy)
    assert result["drift"]["drifted"]
    assert "calibrate again" in result["warnings"][0]


def test_mixed_settings_are_warned_of(log):
    rows = [record(1), record(2), record(3, settings=replace(SETTINGS, model="large"))]
    assert "1 with model 'large'" in evaluate(log(rows)).warnings[0]
