"""Files that the first release wrote. Every later one must open them, so they never change."""

from pathlib import Path

import pytest

from uncertainty_guard import Policy, SettingsError, UncertaintyGuard, Verdict
from uncertainty_guard.cli import main
from uncertainty_guard.evaluation import calibrate, evaluate, read_log
from uncertainty_guard.testing import ScriptedChatModel

FOLDER = Path(__file__).parents[1] / "fixtures" / "format_1"
LOG, LABELS, POLICY = (FOLDER / name for name in ("log.jsonl", "labels.csv", "policy.json"))


def guard(**changes):
    peers = [ScriptedChatModel("Lima", model_name=f"openai/{name}") for name in ("north", "south")]
    setup = {"peers": peers, "peer_samples": 1, "similarity": "jaccard", **changes}
    return UncertaintyGuard(
        model=ScriptedChatModel("Lima", model_name="small"), policy=POLICY, **setup
    )


def test_the_log_evaluates_and_calibrates():
    result = evaluate(LOG, LABELS, policy=POLICY).to_dict()
    assert (result["labelled"], result["warnings"], result["cost"]["calls"]) == (8, [], 43)
    assert result["traffic"]["actions"] == {"accept": 5, "abstain": 2, "escalate": 1}
    assert calibrate(LOG, LABELS, max_error=0.7).policy.settings == Policy.load(POLICY).settings


def test_the_log_is_scored_again(tmp_path):
    assert main(["score", str(LOG), "-o", str(tmp_path / "new"), "--similarity", "jaccard"]) == 0
    assert read_log(tmp_path / "new", LABELS)["correct"].sum() == 5


def test_a_guard_loads_the_policy_and_another_set_up_refuses_it():
    verdict = Verdict.of(guard().invoke("What is the capital of Peru?"))
    assert (verdict.action, verdict.threshold) == ("accept", 1.0)
    assert verdict.error_probability == pytest.approx(0.1)
    with pytest.raises(SettingsError, match="samples is 3, not 2"):
        guard(samples=3)
