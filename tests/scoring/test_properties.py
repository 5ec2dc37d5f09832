import json
import zlib
from dataclasses import replace
from statistics import fmean

import pytest
from helpers import exact
from hypothesis import given, settings
from hypothesis import strategies as st

from uncertainty_guard.core.evidence import Answer, Evidence, ToolCall
from uncertainty_guard.estimators.methods import METHODS
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.scoring.thresholds import defaults_for
from uncertainty_guard.similarity.catalog import resolve_similarity

ARBITRARY = resolve_similarity(lambda a, b: zlib.crc32(f"{a}|{b}".encode()) % 201 / 100 - 1)
SOUND = ["Lima", "Cusco", "It is Lima", "东京", "42"]
HOLLOW = ["", " \n", "\u200b", "I don't know."]


@st.composite
def answers(draw, texts=SOUND + HOLLOW):
    text = draw(st.sampled_from(texts))
    tokens = tuple(text.split()) if draw(st.booleans()) else ()
    numbers = st.lists(st.floats(-100, 0), min_size=len(tokens), max_size=len(tokens))
    logprobs = tuple(draw(numbers))
    calls = draw(st.sampled_from([(), (), (), (ToolCall("pay", {"amount": len(text)}),)]))
    flaw = draw(st.sampled_from([None] * 6 + ["cut_off", "cached", "invalid"]))
    return Answer(text, logprobs, tuple(-x for x in logprobs), tokens, None, calls, flaw)


some = st.lists(answers(), max_size=4).map(tuple)
evidences = st.builds(
    Evidence, st.just("Where?"), answers(), some, st.dictionaries(st.sampled_from("pqr"), some)
)


def is_usable(answer):
    return not answer.flaw and (answer.calls or answer.text in SOUND)


@given(st.lists(st.sampled_from(SOUND), min_size=5, max_size=5))
def test_the_papers_scores_are_mean_distances(texts):
    own, theirs = texts[:3], texts[3:]
    draft, *samples = map(Answer, own)
    evidence = Evidence("Where?", draft, tuple(samples), {"p": tuple(map(Answer, theirs))})
    scores = Scorer(resolve_similarity(exact), "tu", also_score=["au", "eu"]).score(evidence).scores
    within, across = (fmean(a != b for a in own for b in others) for others in (own, theirs))
    assert [scores[m] for m in ("au", "tu", "eu")] == pytest.approx(
        [within, across, across - within]
    )


@given(evidences, st.randoms())
def test_order_changes_nothing(evidence, random):
    def shuffled(items):
        return tuple(random.sample(list(items), len(items)))

    peers = {name: shuffled(given) for name, given in shuffled(evidence.peers.items())}
    mixed = replace(evidence, samples=shuffled(evidence.samples), peers=peers)
    scorer = Scorer(ARBITRARY, also_score=list(METHODS))
    first, second = scorer.score(evidence), scorer.score(mixed)
    assert (first.status, first.action) == (second.status, second.action)
    assert first.scores == pytest.approx(second.scores, abs=1e-6)


@settings(max_examples=400)
@given(evidences, st.sampled_from(["auto", *METHODS]))
def test_no_input_gives_nan_or_acceptance_without_evidence(evidence, method):
    lenient = dict.fromkeys(METHODS, 1e9)
    verdict = Scorer(ARBITRARY, method, lenient, explain=True).score(evidence)
    json.dumps(verdict.to_dict(), allow_nan=False)
    assert "similarity_failed" not in [reason.code for reason in verdict.reasons]
    assert (verdict.action == "accept") == (verdict.score is not None)
    if verdict.action == "accept":
        from_peers = [one for given in evidence.peers.values() for one in given]
        assert is_usable(evidence.draft)
        if method not in ("msp", "ppl", "mte", "token_sar"):
            witnesses = from_peers if evidence.peers else evidence.samples
            votes = [one for one in witnesses if is_usable(one) or "don't" in one.text]
            assert votes
            assert 2 * len(votes) >= len(witnesses)
            # Where every witness declines, only this test's huge threshold lets the draft by.
            assert (
                any(map(is_usable, votes))
                or verdict.score > defaults_for("").thresholds["claim_tu"]
            )
