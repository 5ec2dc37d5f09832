import pytest

from uncertainty_guard.core.evidence import Answer, Evidence
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.catalog import resolve_similarity
from uncertainty_guard.text.refusal import is_refusal

QUESTION = "Who designed the Tallow Bridge?"


@pytest.mark.parametrize(
    "text",
    [
        "I don't know.",
        "Unknown",
        "I’m sorry, but I couldn’t find any information about the Tallow Bridge.",
        "The provided context does not mention who designed it.",
        "As an AI, I do not have access to that information. Please check a local archive.",
        "I can't help with that.",
        "Je ne sais pas.",
        "Das weiß ich leider nicht.",
        "抱歉，我不知道。",
        "わかりません。",
    ],
)
def test_refusals(text):
    assert is_refusal(text, QUESTION)


@pytest.mark.parametrize(
    ("question", "text"),
    [
        (QUESTION, "I'm not sure, but I think it was Brunel."),
        (QUESTION, "I don't have access to the internet. However, it was designed by Brunel."),
        (QUESTION, "Brunel, who did not know that it would last."),
        ("Which song opens the album?", '"I Don\'t Know Why"'),
        ("Translate into English: Je ne sais pas du tout.", "I don't know."),
        ("Is the cause known or unknown?", "Unknown"),
    ],
)
def test_answers_that_only_sound_like_refusals(question, text):
    assert not is_refusal(text, question)


def test_a_draft_that_refuses_is_routed_however_many_agree():
    refusal = Answer("I don't know.")
    verdict = Scorer(resolve_similarity("jaccard")).score(
        Evidence(QUESTION, refusal, (refusal,) * 5)
    )
    assert (verdict.action, verdict.reasons[0].code) == ("abstain", "refusal")


def test_a_peer_that_refuses_supports_nothing():
    def score(other):
        peers = {"first": (Answer("Brunel"),), "second": (Answer(other),)}
        return (
            Scorer(resolve_similarity("jaccard"))
            .score(Evidence(QUESTION, Answer("Brunel"), (), peers))
            .scores["draft_tu"]
        )

    assert score("I do not know who designed it.") == score("Telford") == 0.5
