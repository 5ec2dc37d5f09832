import numpy as np
import pytest

from uncertainty_guard.evaluation.calibration import risk_control
from uncertainty_guard.evaluation.calibration.risk_control import Trial

KINDS = (np.arange(2_000) + 0.5) / 2_000
NONE = np.empty(0)


def simulate(scores, risks, labels, trials, spare=0):
    """The share of calibrations that break a 10% target, and their mean coverage."""
    random = np.random.default_rng(0)
    broken = kept = 0
    for _ in range(trials):
        drawn = random.integers(len(KINDS), size=labels)
        wrong = random.random(labels) < risks[drawn]
        others = random.choice(scores, spare)
        if found := risk_control.certify(Trial.of(scores[drawn], wrong), others, 0.1, 0.9):
            accepted = scores <= found.threshold
            broken += risks[accepted].mean() > 0.1
            kept += accepted.mean()
    return broken / trials, kept / trials


def test_power_when_risk_rises_with_the_score():
    broken, kept = simulate(KINDS, 0.02 + 0.4 * KINDS, 2_000, 1_000)
    assert broken <= 0.1
    assert kept >= 0.26


def test_the_guarantee_with_ties_and_risk_that_is_not_monotone():
    risks = 0.101 - 0.07 * np.sin(KINDS * 6 * np.pi)
    broken, kept = simulate(np.floor(KINDS * 12), risks, 1_000, 2_000)
    assert broken <= 0.1
    assert kept > 0.1


@pytest.mark.parametrize(("labels", "spare"), [(25, 0), (60, 0), (1_000, 0), (300, 500)])
def test_the_guarantee_when_every_threshold_just_misses(labels, spare):
    broken, _ = simulate(KINDS, np.full(len(KINDS), 0.101), labels, 600, spare)
    assert broken <= 0.1


def test_errors_among_the_most_certain_do_not_end_the_run():
    _, kept = simulate(KINDS, np.where(KINDS < 0.1, 0.3, 0.02), 2_000, 20)
    assert kept > 0.95


def test_check_values():
    assert risk_control.p_value(2, 100, 0.0616) == pytest.approx(0.05, abs=2e-4)
    fewest = [
        risk_control.fewest_labels(*pair) for pair in [(0.1, 0.1), (0.05, 0.05), (0.01, 0.05)]
    ]
    assert fewest == [22, 59, 299]


@pytest.mark.parametrize(("labels", "certified"), [(21, False), (22, True)])
def test_a_clean_run_certifies_from_the_fewest_labels_possible(labels, certified):
    found = risk_control.certify(Trial.of(KINDS[:labels], np.zeros(labels, bool)), NONE, 0.1, 0.9)
    assert (found is not None) == certified


def test_the_labels_said_to_be_needed_are_about_enough():
    scores, wrong = np.linspace(0, 1, 100), np.arange(100) % 14 == 13
    assert risk_control.certify(Trial.of(scores, wrong), NONE, 0.1, 0.9) is None
    needed = risk_control.labels_needed(scores, wrong, 0.1, 0.9)
    assert 100 < needed < 2_000
    assert simulate(KINDS, np.full(len(KINDS), 0.06), needed, 200)[1] > 0.25


def test_a_threshold_may_lie_above_the_scores_that_placed_the_grid():
    scores, risks = np.select([KINDS < 0.7, KINDS < 0.85], [0, 0.3], 1), (KINDS >= 0.85) * 1.0
    found = risk_control.certify(Trial.of(scores[::5], risks[::5] > 0), np.zeros(20), 0.1, 0.9)
    assert 0.3 <= found.threshold < 1
