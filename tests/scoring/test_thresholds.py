import pytest

from uncertainty_guard.core.evidence import Answer, Evidence
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.scoring.thresholds import DEFAULTS
from uncertainty_guard.similarity.base import Comparison, Similarity
from uncertainty_guard.similarity.catalog import NAMED

SURE = Answer("draft", logprobs=(0.0, 0.0))
OTHER = Answer("other")


class BarelyContradicts(Similarity):
    def __init__(self, name):
        self.name = name

    def compare(self, pairs, question):
        return Comparison([1 - DEFAULTS[self.name].contradiction] * len(pairs))


def action(name, draft, samples, peers):
    verdict = Scorer(BarelyContradicts(name)).score(Evidence("?", draft, samples, peers))
    assert verdict.status == "scored"
    return verdict.action


@pytest.mark.parametrize("name", NAMED)
@pytest.mark.parametrize("count", [1, 2, 5, 40])
class TestAuto:
    def test_routes_a_draft_that_every_peer_contradicts(self, name, count):
        for peer_count in (1, 3):
            peers = {f"peer {number}": (OTHER,) for number in range(peer_count)}
            assert action(name, SURE, (SURE,) * count, peers) == "abstain"

    def test_routes_a_draft_that_every_sample_contradicts(self, name, count):
        for draft in (SURE, Answer("draft")):
            assert action(name, draft, (OTHER,) * count, {}) == "abstain"

    def test_accepts_a_sure_draft_that_all_repeat(self, name, count):
        assert action(name, SURE, (SURE,) * count, {"peer": (SURE,)}) == "accept"
        assert action(name, SURE, (SURE,) * max(2, count), {}) == "accept"
