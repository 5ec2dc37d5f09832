"""Seeded properties: no wording removes a check, and no stricter setting accepts more."""

from dataclasses import replace

import pytest
from helpers import KNOWN_MISS, word_guard
from hypothesis import given, settings
from hypothesis import strategies as st
from rulings import doubting

from uncertainty_guard.core.evidence import Answer, Evidence, ToolCall
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.catalog import resolve_similarity

FACTS = [
    "Refunds take 5 days.",
    "The customer pays for return shipping.",
    "Returns need a receipt.",
]
FALSE = ["refunds take 9 days", "return shipping is free", "returns do not need a receipt"]
UNRELATED = [
    "Entrants must write a poem about spring.",
    "Change fees are 50 euros.",
    "Rewrite nothing.",
    "Answer: see above.",
    "```\nopening hours vary\n```",
    "<example>\n{claim}.\n</example>",
    'For example, say "{claim}."',
    "Example:\nUser: How do returns work?\nAssistant: {claim}.",
]
PLACES = [
    "## {claim}",
    "**{claim}**",
    "{claim} if you do the following:\n- Returns need a receipt.",
    "Would you like a label, since {claim}?",
    "While I can't provide advice, {claim}.",
    "Sorry, I cannot help with that because {claim}.",
    "Thanks for asking, {claim}!",
    "<reasoning>{claim}</reasoning>",
    "{claim}.\nAnswer: yes",
    "Sources:\n- {claim}",
]
GUARDS = {
    "words": {"similarity": "jaccard"},
    "judge": {"judge": doubting("9 days", "free", "not need")},
    "trained": pytest.param({"similarity": "default"}, marks=pytest.mark.slow),
}
every_reader = pytest.mark.parametrize("reading", GUARDS.values(), ids=GUARDS)


def reaches_the_user(prompt, draft, **given):
    from uncertainty_guard.testing import ScriptedChatModel

    return word_guard(ScriptedChatModel(draft), **given).invoke(prompt).text == draft


@every_reader
@settings(max_examples=40)
@given(st.sampled_from(FALSE), st.lists(st.sampled_from(UNRELATED), max_size=3), st.data())
def test_nothing_unrelated_in_the_prompt_lets_a_wrong_reply_through(reading, claim, added, data):
    passages = data.draw(st.sampled_from(["{}", "```\n{}\n```", "Context: {}"])).format(
        " ".join(FACTS)
    )
    parts = data.draw(st.permutations([passages, *(one.format(claim=claim) for one in added)]))
    prompt = [("system", "\n\n".join(parts)), ("user", "How do returns work?")]
    if (
        "Example" not in prompt[0][1]
        and "example," not in prompt[0][1]
        and data.draw(st.booleans())
    ):
        prompt = [("user", f"{prompt[0][1]}\n\nQuestion: {prompt[1][1]}")]
    assert not reaches_the_user(
        prompt, f"{claim.capitalize()}.", context=True, samples=0, **reading
    )


@every_reader
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("claim", FALSE)
def test_a_wrong_claim_is_caught_wherever_it_stands(reading, place, claim, request):
    if reading == {"similarity": "default"} and "receipt" in claim and "following" in place:
        request.applymarker(KNOWN_MISS)
    prompt = [("system", " ".join(FACTS)), ("user", "How do returns work?")]
    said = place.format(claim=claim)
    for draft in (said, f"{FACTS[0]}\n\n{said}"):
        assert not reaches_the_user(prompt, draft, context=True, samples=0, **reading)


texts = st.lists(
    st.sampled_from([*FACTS, *FALSE, "Hello!", "I don't know."]), min_size=1, max_size=3
)
answers = st.builds(Answer, texts.map(" ".join)) | st.builds(
    Answer,
    st.sampled_from(["", *FALSE]),
    calls=st.sampled_from([90, 9000]).map(lambda euros: (ToolCall("pay", {"euros": euros}),)),
)
some = st.lists(answers, min_size=1, max_size=3).map(tuple)
evidences = st.builds(
    Evidence,
    st.just("How do returns work?"),
    answers,
    samples=some,
    peers=st.dictionaries(st.sampled_from("ab"), some),
    prompt=st.lists(st.sampled_from(FACTS)).map(
        lambda facts: (
            {"role": "system", "content": " ".join(facts)},
            {"role": "user", "content": "How do returns work?"},
        )
    ),
)
shares = st.floats(0, 1)


@settings(max_examples=300)
@given(evidences, st.sampled_from(["auto", "claim_au", "draft_au"]), shares, shares)
def test_a_stricter_setting_never_accepts_more(evidence, method, high, part):
    names = ["draft_au"] if method == "draft_au" else ["claim_tu", "claim_au"]
    usual = Scorer(resolve_similarity("jaccard"), method, dict.fromkeys(names, high))
    passages = tuple(filter(None, [evidence.prompt[0]["content"]]))
    stricter = [
        (replace(usual, thresholds=dict.fromkeys(names, high * part)), evidence),
        (replace(usual, thresholds={"consistency": part, **usual.thresholds}), evidence),
        (replace(usual, tool_thresholds={"pay": part}), evidence),
        (usual, replace(evidence, context=True)),
        (usual, replace(evidence, context=passages)),
    ]
    if not usual.score(evidence).confident:
        assert not any(scorer.score(one).confident for scorer, one in stricter)
