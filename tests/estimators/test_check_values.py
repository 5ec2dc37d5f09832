"""Check values, from lm-polygraph's own routines or worked out from the papers' formulas."""

import math

import numpy as np
import pytest

from uncertainty_guard.core.evidence import Answer, Evidence
from uncertainty_guard.estimators import diversity, sar
from uncertainty_guard.estimators.methods import METHODS
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.catalog import resolve_similarity

TABLE = {frozenset("ab"): 0.5}
DRAFT = Answer("a", (-0.1, -0.3), (0.5, 1.5))
SAMPLES = (Answer("a", (-0.4,)), Answer("b", (-1.0, -2.0)), Answer("c", (-2.0,)))
PEERS = {"one": (Answer("a"), Answer("b")), "two": (Answer("c"),)}


def score(method, evidence):
    similarity = resolve_similarity(lambda a, b: TABLE.get(frozenset((a, b)), 0.0))
    return Scorer(similarity, method).score(evidence)


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("msp", 0.4),
        ("ppl", 0.2),
        ("mte", 1.0),
        ("consistency", 0.5),
        ("draft_au", 0.5),
        ("cocoa_msp", 0.2),
        ("cocoa_ppl", 0.1),
        ("cocoa_mte", 0.5),
        ("cocoa_additive_msp", 0.9),
        ("cocoa_full_sample_msp", 0.4 * (1 - 4 / 9)),
        ("cocoa_prob_msp", (1 - math.exp(-0.4)) / 2),
        ("cocoa_prob_ppl", (1 - math.exp(-0.2)) / 2),
        ("mcse", (0.4 + 3 + 2) / 3),
        ("mcnse", (0.4 + 1.5 + 2) / 3),
        ("deg_mat", 1 - 4 / 9),
        ("lexical_similarity", 1.0),
        ("num_semantic_sets", 3),
        ("semantic_entropy", (0.4 + 3 + 2) / 3),
        ("semantic_entropy_frequency", math.log(3)),
        ("au", 1 - 8 / 16),
        ("tu", 1 - (4.5 / 8 + 1 / 4) / 2),
        ("eu", 8 / 16 - (4.5 / 8 + 1 / 4) / 2),
        ("draft_tu", (0.5 + 0.25 + 1) / 3),
    ],
)
def test_each_method_matches_its_formula(method, expected):
    assert score(method, Evidence("?", DRAFT, SAMPLES, PEERS)).score == pytest.approx(expected)


def test_in_smoothed_cocoa_neither_factor_hides_the_other():
    def smoothed(logprob, sample):
        return score(
            "cocoa_smoothed", Evidence("?", Answer("a", (logprob,)), (Answer(sample),))
        ).score

    assert smoothed(0.0, "c") > smoothed(0.0, "a") < smoothed(-1.0, "a")


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        (np.ones((3, 3)), (0, 1, 0)),
        (np.eye(3), (0.6667, 3, 1.4142)),
        (np.array([[1, 0.9, 0.1], [0.9, 1, 0.2], [0.1, 0.2, 1]]), (0.4, 1.7454, 1.0001)),
    ],
)
def test_graph_scores(weights, expected):
    found = [
        one(weights)
        for one in (diversity.degree, diversity.laplacian_eigenvalues, diversity.eccentricity)
    ]
    assert found == pytest.approx(expected, abs=1e-4)


def test_semantic_entropy():
    same = np.equal.outer([0, 0, 0, 1], [0, 0, 0, 1])
    assert diversity.semantic_entropy(same, np.log([0.6, 0.6, 0.6, 0.1])) == pytest.approx(
        0.1348, abs=1e-4
    )
    assert diversity.semantic_entropy_by_frequency(same) == pytest.approx(0.5623, abs=1e-4)


def test_sar_weighs_tokens_and_samples_by_relevance():
    assert sar.token_sar([-1.0, -3.0], np.array([0.3, 0.1])) == pytest.approx(1.5)
    similar = np.array([[1, 0.5], [0.5, 1]])
    expected = -(math.log(0.2 + 500 * 0.1) + math.log(0.1 + 500 * 0.2)) / 2
    assert sar.sentence_sar(np.log([0.2, 0.1]), similar) == pytest.approx(expected)
    logprobs = [[math.log(0.2), -9.0], [math.log(0.1)]]
    assert sar.sar(logprobs, [np.array([1.0, 0]), np.ones(1)], similar) == pytest.approx(expected)


def test_token_sar_finds_the_token_that_matters():
    draft = Answer("It is Lima", (-5.0, -5.0, -0.5), tokens=("It", " is", " Lima"))
    similarity = resolve_similarity(lambda a, b: float(("Lima" in a) == ("Lima" in b)))
    assert Scorer(similarity, "token_sar").score(Evidence("Capital?", draft)).score == 0.5


@pytest.mark.parametrize("method", METHODS)
def test_a_method_without_its_evidence_says_what_is_missing(method):
    verdict = score(method, Evidence("?", Answer("a")))
    assert (verdict.status, verdict.action) == ("unscored", "abstain")
    assert verdict.reasons[0].message.startswith((f"{method} needs ", "A claim needs "))
