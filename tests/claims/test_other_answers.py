"""Replies checked against samples and peers, with no context."""

import tomllib
from pathlib import Path

import pytest
from helpers import KNOWN_MISS

from uncertainty_guard.core.evidence import Answer, Evidence

pytestmark = pytest.mark.slow

CASES = tomllib.loads((Path(__file__).parent / "answer_cases.toml").read_text(encoding="utf-8"))
LEAVE = "How many days of study leave do I get?"


def cases(key):
    missed = ([row] if isinstance(row, str) else row for row in CASES["known_misses"][key])
    return [*CASES[key], *(pytest.param(*row, marks=KNOWN_MISS) for row in missed)]


def check(scorer, question, draft, sample, peer):
    evidence = Evidence(question, Answer(draft), (Answer(sample),) * 2, {"p": (Answer(peer),) * 2})
    return scorer.score(evidence)


def codes(verdict):
    return [reason.code for reason in verdict.reasons]


@pytest.mark.parametrize(("question", "draft", "other"), cases("conflicts"))
def test_a_peer_in_conflict_routes_a_draft_that_its_samples_repeat(scorer, question, draft, other):
    verdict = check(scorer, question, draft, draft, other)
    assert (verdict.method, verdict.status, verdict.action) == ("claim_tu", "scored", "abstain")


@pytest.mark.parametrize(("question", "draft", "other"), cases("agreements"))
def test_another_form_of_the_same_answer_is_accepted(scorer, question, draft, other):
    verdict = check(scorer, question, draft, other, other)
    assert (verdict.status, verdict.action) == ("scored", "accept")
    assert "no_claim" not in codes(verdict)


@pytest.mark.parametrize("text", cases("declines"))
def test_a_draft_that_declines_is_routed_and_a_peer_that_declines_votes_against(scorer, text):
    declining = check(scorer, LEAVE, text, text, text)
    assert (declining.score, declining.action) == (None, "abstain")
    assert {"refusal", "declined"} <= set(codes(declining))
    asserting = check(scorer, LEAVE, "You get 5 days.", "You get 5 days.", text)
    assert asserting.score > asserting.threshold


@pytest.mark.parametrize(("question", "draft", "other"), cases("small_talk"))
def test_no_claim_is_accepted_when_no_answer_asserts(scorer, question, draft, other):
    verdict = check(scorer, question, draft, other, other)
    assert (verdict.action, codes(verdict)[0]) == ("accept", "no_claim")
    assert {claim["status"] for claim in verdict.claims} == {"no_claim"}


def test_silence_weighs_little_and_a_detail_that_nobody_has_weighs_much(scorer):
    lead, detail = "Canberra is the capital.", " It was designed by Walter Griffin in 1912."
    question = "What is the capital of Australia?"

    def with_peers(*texts):
        peers = {str(n): (Answer(text),) for n, text in enumerate(texts)}
        return scorer.score(Evidence(question, Answer(lead + detail), (), peers))

    assert with_peers(lead + detail, "Canberra.").action == "accept"
    alone = with_peers(lead, "Canberra.")
    assert [claim["status"] for claim in alone.claims] == ["supported", "unsupported"]
    assert alone.action == "abstain"


def test_cocoa_reads_the_logprobs_of_each_claims_own_tokens(scorer):
    text = "Canberra is the capital. It lies inland. It has a lake."
    tokens = tuple(f" {word}" for word in text.split())
    sample = Answer("Canberra is the capital. It is inland. It has a lake.")

    def scores(unsure):
        logprobs = tuple(-4.0 if token in unsure else -0.01 for token in tokens)
        draft = Answer(text, logprobs, tokens=tokens)
        verdict = scorer.score(Evidence("What is the capital?", draft, (sample,) * 3))
        assert verdict.method == "claim_cocoa"
        return [claim["score"] for claim in verdict.claims]

    sure, unsure = scores(()), scores((" lies", " inland."))
    assert unsure[1] > 2 * sure[1]
    assert (unsure[0], unsure[2]) == (sure[0], sure[2])


def test_scores_keep_the_whole_answer_methods(scorer):
    verdict = check(scorer, "What is the capital of Peru?", "Lima", "Lima", "Cusco")
    assert verdict.scores["draft_tu"] == 0.5
    assert verdict.scores.keys() >= {"claim_tu", "draft_au", "consistency"}
