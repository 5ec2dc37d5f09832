import math
from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from uncertainty_guard.evaluation.analysis import metrics
from uncertainty_guard.evaluation.analysis.metrics import Ranking, measure

SCORES = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]
CORRECT = [1, 1, 0, 1, 1, 0, 1, 0]


def test_check_values():
    ranking = Ranking.of(SCORES, CORRECT)
    assert ranking.prr() == pytest.approx(0.5627, abs=1e-4)
    assert ranking.prr(0.5) == pytest.approx(0.4549, abs=1e-4)
    assert ranking.aurc() == pytest.approx(0.2222, abs=1e-4)
    assert ranking.coverage_at(0.9) == 0.25
    assert ranking.coverage_at(0.8) == 0.625


def test_ensemble_check_values():
    right = np.array([[1, 0, 0], [1, 1, 1], [0, 1, 0], [0, 0, 0]], dtype=bool)
    assert metrics.jaccard_redundancy(right) == pytest.approx(0.4444, abs=1e-4)
    assert metrics.oracle_coverage_gain(right) == 0.25


@pytest.mark.parametrize("digits", [1, 9])
def test_auroc_is_scikit_learns(digits):
    random = np.random.default_rng(0)
    scores = random.random(500).round(digits)
    correct = random.random(500) > scores
    assert metrics.auroc(scores, correct) == pytest.approx(roc_auc_score(~correct, scores))


@pytest.mark.parametrize("metric", [Ranking.auroc, Ranking.prr, Ranking.aurc])
def test_ties_give_the_mean_over_their_orders(metric):
    correct = [1, 1, 0, 0, 1, 0]
    orders = [metric(Ranking.of([0, *order, 9], correct)) for order in permutations([1, 2, 3, 4])]
    assert metric(Ranking.of([0, 1, 1, 1, 1, 9], correct)) == pytest.approx(np.mean(orders))


@pytest.mark.parametrize("missing", [None, math.nan, -math.inf])
def test_no_score_is_never_confident(missing):
    assert metrics.auroc([missing, 0.9], [0, 1]) == 1
    assert Ranking.of([missing, 0.9], [1, 1]).coverage_at(0.9) == 0.5


def test_one_kind_of_label_ranks_nothing():
    assert math.isnan(metrics.auroc(SCORES, [1] * 8))
    assert math.isnan(Ranking.of(SCORES, [1] * 8).prr())


def test_calibration_error():
    chances = np.array([0.1] * 10 + [0.8] * 10)
    wrong = [1] + [0] * 9 + [1] * 5 + [0] * 5
    assert metrics.calibration_error(chances, wrong) == pytest.approx(0.15)


@pytest.mark.parametrize("size", [400, 40_000])
def test_an_interval_is_as_wide_as_the_spread_between_samples(size):
    random = np.random.default_rng(0)

    def draw():
        scores = random.random(size)
        return scores, (random.random(size) > scores).astype(float)

    spread = np.std([metrics.auroc(*draw()) for _ in range(300)])
    found = measure(*draw(), {"auroc": Ranking.auroc})
    assert found["auroc_low"] < found["auroc"] < found["auroc_high"]
    assert found["auroc_high"] - found["auroc_low"] == pytest.approx(3.92 * spread, rel=0.25)
