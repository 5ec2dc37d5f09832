import json
from dataclasses import fields, replace

import pytest
from evaluation.builders import SETTINGS, record, traffic, write_labels

from uncertainty_guard.core.errors import InputError, SettingsError
from uncertainty_guard.core.record import ScoringSetup
from uncertainty_guard.evaluation import calibrate, record_feedback
from uncertainty_guard.scoring.policy import REVISIONS, Policy

OTHER_VALUES = {
    "read_only_tools": ("search",),
    "model_ids": {"model": "other"},
    "ignore_fields": ("*",),
    "similarity_id": "python:2",
    "model_revisions": {"encoder": "0" * 40},
    "peers": ("a", "c"),
    "method": "tu",
    "adaptive": "waves",
    "stops_at": {"tu": 0.1},
}


def with_another(name):
    value = getattr(SETTINGS, name)
    if name in OTHER_VALUES:
        return replace(SETTINGS, **{name: OTHER_VALUES[name]})
    if isinstance(value, bool):
        return replace(SETTINGS, **{name: not value})
    other = "other" if isinstance(value, str) else (value or 0) + 1
    return replace(SETTINGS, **{name: other})


@pytest.fixture(scope="module")
def policy(labelled_log):
    return calibrate(labelled_log, max_error=0.1).policy


def test_the_threshold_is_safe_and_not_far_too_strict(labelled_log):
    result = calibrate(labelled_log, max_error=0.1)
    # The true error among the drafts that t accepts is t ** 3 / 4.
    assert 0.6 < result.threshold < 0.4 ** (1 / 3)
    assert result.coverage == pytest.approx(result.threshold, abs=0.05)
    assert result.policy.certificate.p_value <= 0.1
    assert result.warnings == ()
    assert result.to_frame()["threshold"].tolist() == [result.threshold]


def test_the_order_of_the_log_does_not_matter(log, policy):
    assert calibrate(log(traffic(600)[::-1]), max_error=0.1).threshold == policy.threshold


def test_a_target_that_needs_no_guard_is_warned_of(labelled_log):
    result = calibrate(labelled_log, max_error=0.5)
    assert result.coverage > 0.99
    assert "with no guard" in result.warnings[0]


def test_not_certified_says_what_can_be_and_what_is_needed(log):
    path = log(traffic(100))
    result = calibrate(path, max_error=0.02)
    assert (result.certified, result.threshold, result.policy) == (False, None, None)
    assert 200 < result.labels_needed < 5_000
    assert calibrate(path, max_error=result.certifiable["max_error"]).certified


def test_more_labels_are_not_promised_to_mend_a_bad_model(log):
    result = calibrate(log([record(n, n / 200, n % 2 == 0) for n in range(200)]), max_error=0.05)
    assert result.labels_needed is None
    assert "unlikely to help" in result.summary()


@pytest.mark.parametrize(
    "make",
    [
        lambda n: record(n, None, True),
        lambda n: record(n, 0.0, True, verdict={"status": "unscored"}),
        lambda n: record(n, 0.0, None),
        lambda n: record(n, 0.0, True, question="The same one?"),
    ],
    ids=["no score", "unscored", "no label", "one prompt"],
)
def test_rows_that_are_no_evidence_certify_nothing(log, make):
    assert not calibrate(log(map(make, range(100))), max_error=0.1).certified


def test_a_repeated_prompt_counts_once_with_a_warning(log):
    repeats = [record(n, 0.0, True, question="Question 0?") for n in range(100, 130)]
    result = calibrate(log([*traffic(100), *repeats]), max_error=0.1)
    assert result.labelled == 100
    assert "Repeats left out: 30" in result.warnings[0]


def test_skipped_drafts_are_left_out_with_a_warning(log):
    skipped = [record(n, None, True, verdict={"status": "skipped"}) for n in range(100, 130)]
    result = calibrate(log([*traffic(100), *skipped]), max_error=0.1)
    assert result.labelled == 100
    assert "no threshold covers: 30" in result.warnings[0]


@pytest.mark.parametrize("name", [field.name for field in fields(ScoringSetup)])
def test_every_setting_is_held_by_the_log_and_the_policy(log, policy, name):
    other = with_another(name)
    with pytest.raises(InputError, match=f"mixed settings.*{name}"):
        calibrate(log([*traffic(20), record(99, settings=other)]), max_error=0.1)
    if name in REVISIONS:
        made_with = replace(
            policy, settings=replace(policy.settings, scoring_revision=other.scoring_revision)
        )
        assert "stale" in made_with.in_force(other.model_revisions, other.similarity_id).warning
        return
    if name in ("judge", "judges_all", "reader"):
        policy = replace(policy, settings=replace(policy.settings, method="claim_tu"))
    with pytest.raises(SettingsError, match=f"{name} is"):
        policy.require(other)


def test_the_order_of_peers_is_no_difference(log, policy):
    swapped = replace(SETTINGS, peers=("b", "a"))
    assert policy.differences(swapped) == []
    assert calibrate(log([record(1), record(2, settings=swapped)]), max_error=0.1).labelled == 0


def test_a_policy_from_recorded_answers_holds_the_model_only_if_named(log):
    path = log(traffic(200, settings=replace(SETTINGS, model=None, sample_temperature=None)))
    unnamed, named = (calibrate(path, max_error=0.2, model=name) for name in (None, "large"))
    assert "--model" in unnamed.warnings[0]
    assert unnamed.policy.differences(SETTINGS) == []
    assert named.policy.differences(SETTINGS) == ["model is 'small', not 'large'"]


@pytest.mark.parametrize(
    ("chosen", "sign"),
    [
        (lambda n, verdict: verdict["action"] == "accept", "100% of the labelled drafts"),
        (lambda n, verdict: 0.3 < verdict["score"] < 0.7, "spread unlike"),
        (lambda n, verdict: n % 2, None),
    ],
)
def test_a_biased_choice_of_labels_is_warned_of(log, tmp_path, chosen, sign):
    records = traffic(400)
    rows = [(f"v{n}", r["correct"]) for n, r in enumerate(records) if chosen(n, r["verdict"])]
    result = calibrate(log(records), write_labels(tmp_path / "l.csv", rows), max_error=0.4)
    biased = tuple(warning for warning in result.warnings if "look biased" in warning)
    assert [sign in warning for warning in biased] == [True] * bool(sign)
    assert result.policy.certificate.warnings == biased


def test_feedback_is_warned_of(log, tmp_path):
    record_feedback(tmp_path / "f.jsonl", "v1", correct=True)
    result = calibrate(log([record(1)]), tmp_path / "f.jsonl", max_error=0.1)
    assert "users choose what to rate" in result.warnings[0]


def test_model_labels_are_marked_in_the_policy(log, tmp_path):
    rows = [(f"v{n}", "yes", "judge: big") for n in range(30)]
    labels = write_labels(tmp_path / "l.csv", rows, ("id", "correct", "labelled_by"))
    result = calibrate(log(map(record, range(30))), labels, max_error=0.1)
    assert result.policy.certificate.model_labelled
    assert "model-labelled" in result.summary()


def test_another_logged_method_is_certified_on_its_own_scale(log):
    rows = [record(n, 0.1, True, verdict={"scores": {"tu": 0.7}}) for n in range(30)]
    policy = calibrate(log(rows), max_error=0.1, method="tu").policy
    assert (policy.method, policy.threshold) == ("tu", 0.7)
    with pytest.raises(InputError, match="no au scores"):
        calibrate(log(rows), max_error=0.1, method="au")


@pytest.mark.parametrize("target", [0, 1, 5, float("nan"), "0.05"])
def test_a_target_is_a_share(labelled_log, target):
    with pytest.raises(SettingsError, match="max_error"):
        calibrate(labelled_log, max_error=target)


def test_a_policy_is_small_and_comes_back_the_same(policy, tmp_path):
    policy.save(tmp_path / "p.json")
    assert Policy.load(tmp_path / "p.json") == policy
    assert (tmp_path / "p.json").stat().st_size < 12_000
    with pytest.raises(InputError, match="already exists"):
        policy.save(tmp_path / "p.json")


def test_the_estimated_chance_of_error_follows_the_true_one(policy):
    for score in (0.1, 0.5, 0.9):
        assert policy.error_probability(score) == pytest.approx(score**3, abs=0.1)
    assert policy.error_probability(-5) > 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data.update(policy_format=4), "policy format 4"),
        (lambda data: data.pop("policy_format"), "not a policy"),
        (lambda data: data.update(threshold=None), "threshold"),
        (lambda data: data.update(threshold=float("inf")), "threshold"),
        (lambda data: data.pop("certificate"), "certificate"),
        (lambda data: data["settings"].update(method="auto"), "its method"),
        (lambda data: data["settings"].update(future=1), r"does not have \(future\)"),
    ],
)
def test_an_unusable_policy_names_the_cause(policy, tmp_path, change, cause):
    data = policy.to_dict()
    change(data)
    (tmp_path / "p.json").write_text(json.dumps(data))
    with pytest.raises(InputError, match=cause):
        Policy.load(tmp_path / "p.json")
