"""Under adaptive sampling, a policy must meet the scores that it was certified on."""

import pytest
from evaluation.builders import write_labels

from uncertainty_guard import InputError, UncertaintyGuard, UncertaintyLog, Verdict
from uncertainty_guard.cli import main
from uncertainty_guard.evaluation import calibrate
from uncertainty_guard.testing import ScriptedChatModel


def ask(question, log, **settings):
    model = ScriptedChatModel("Lima", samples=["Lima", "Cusco"])
    guard = UncertaintyGuard(
        model, samples=12, method="draft_au", similarity="jaccard", adaptive="waves", **settings
    )
    return Verdict.of(guard.invoke(question, {"callbacks": [UncertaintyLog(log)]}))


@pytest.fixture
def logged(tmp_path):
    log = tmp_path / "log.jsonl"
    verdicts = [ask(f"Question {n}?", log, threshold=0.05) for n in range(5)]
    return (
        log,
        write_labels(tmp_path / "labels.csv", [(one.id, 1) for one in verdicts]),
        verdicts[0],
    )


def test_a_guard_with_the_policy_stops_where_the_logged_one_did(logged, tmp_path):
    log, labels, before = logged
    policy = calibrate(log, labels, max_error=0.4).policy
    after = ask("Another?", tmp_path / "other", policy=policy)
    assert (after.score, after.counts, after.action) == (before.score, before.counts, "accept")
    assert ask("Another?", tmp_path / "other", threshold=policy.threshold).counts != before.counts


def test_scores_that_did_not_steer_the_stopping_are_refused(logged, tmp_path):
    log, labels, _ = logged
    with pytest.raises(InputError, match="sampled adaptively"):
        calibrate(log, labels, max_error=0.4, method="au")
    main(["score", str(log), "-o", str(tmp_path / "again"), "--similarity", "rouge-l"])
    with pytest.raises(InputError, match="sampled adaptively"):
        calibrate(tmp_path / "again", labels, max_error=0.4)
