"""Replies that the default reader checks against a declared context, with no judge."""

import tomllib
from pathlib import Path

import pytest
from helpers import KNOWN_MISS, codes
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from uncertainty_guard import UncertaintyGuard
from uncertainty_guard.core.evidence import Answer, Evidence

pytestmark = pytest.mark.slow

CASES, REPORTED = (
    tomllib.loads((Path(__file__).parent / f"{name}_cases.toml").read_text(encoding="utf-8"))
    for name in ("context", "reported")
)

MISSED = {
    *("returns-right-2", "english_reply_to_chinese_passages-right-0", "plans-wrong-2"),
    *("units_in_keys-right-0", "units_in_keys-wrong-0", "units_in_keys-wrong-1"),
    *("whole_set-wrong-0", "12-wrong-1", "12-wrong-2"),
    *(f"{place}-wrong-0" for place in (4, 11, 12, 18, 19, 20, 24)),
}


def named(name, *values):
    return pytest.param(*values, id=name, marks=[KNOWN_MISS] if name in MISSED else [])


def cases(key):
    for name, case in CASES.items():
        for number, reply in enumerate(case.get(key, ())):
            yield named(f"{name}-{key}-{number}", case, reply)


def reported():
    for place, case in enumerate(REPORTED["case"]):
        for key in ("right", "wrong"):
            for number, reply in enumerate(case.get(key, ())):
                yield named(f"{place}-{key}-{number}", case, reply, key == "right")


def against(case, reply):
    return UncertaintyGuard().check(case["question"], reply, case["context"])


@pytest.mark.parametrize(("case", "reply"), list(cases("right")))
def test_a_right_reply_is_accepted(case, reply):
    verdict = against(case, reply)
    assert (verdict.method, verdict.action) == ("claim_context", "accept")


@pytest.mark.parametrize(("case", "reply"), list(cases("wrong")))
def test_a_wrong_reply_is_withheld_and_its_wrong_claim_is_marked(case, reply):
    text, wrong_part = reply
    verdict = against(case, text)
    worst = max(verdict.claims, key=lambda claim: claim["score"])
    assert not verdict.confident
    assert wrong_part in text[worst["start"] : worst["end"]]
    assert worst["status"] in ("contradicted", "unsupported")


@pytest.mark.parametrize(("case", "reply", "is_right"), list(reported()))
def test_a_reported_case_is_decided_rightly(case, reply, is_right):
    messages = [SystemMessage(case["system"])] if "system" in case else []
    messages.append(HumanMessage(case["asked"]))
    if "call" in case:
        messages.append(AIMessage("", tool_calls=[{**case["call"], "id": "1"}]))
        messages.append(ToolMessage(case["result"], tool_call_id="1"))
    verdict = UncertaintyGuard(context=True).check(messages, reply)
    assert (verdict.confident or "declined" in codes(verdict)) == is_right


# Each fact as the witnesses give it, as a right reply words it, and in conflict with both.
FACTS = [
    (
        "The museum opens at 9 am.",
        "Doors to the museum open at 9:00.",
        "The museum opens at 11 am.",
    ),
    ("Adult tickets cost $14.", "An adult ticket costs $14.", "An adult ticket costs $41."),
    ("Photography is not allowed.", "Photography isn't allowed.", "Photography is allowed."),
    ("The curator is Elif Demir.", "Elif Demir is the curator.", "The curator is Jonas Weber."),
    ("The café is upstairs.", "The café is upstairs.", "The café is downstairs."),
    (
        "Visitor numbers rose last year.",
        "Last year visitor numbers rose.",
        "Visitor numbers fell last year.",
    ),
    (
        "The garden closes on 3 November.",
        "The garden closes on November 3.",
        "The garden closes on 3 December.",
    ),
]


@settings(max_examples=20)
@given(st.permutations(FACTS), st.integers(2, 5), st.integers(0, 4), st.booleans())
def test_a_claim_changed_to_a_conflicting_one_scores_higher(scorer, facts, count, place, by_peer):
    told, place = " ".join(fact[0] for fact in FACTS), place % count
    witness = {"peers": {"peer": (Answer(told),)}} if by_peer else {"context": (told,)}

    def verdict(changed):
        reply = " ".join(fact[1 + (n == changed)] for n, fact in enumerate(facts[:count]))
        return scorer.score(Evidence("Tell me about the museum.", Answer(reply), **witness))

    before, after = verdict(None), verdict(place)
    assert (before.action, after.action) == ("accept", "abstain")
    assert after.claims[place]["score"] > max(after.threshold, before.claims[place]["score"])


def test_length_alone_raises_no_score_and_good_sentences_hide_no_bad_one(scorer):
    told = " ".join(fact[0] for fact in FACTS)
    case = {"question": "Tell me about the museum.", "context": told}
    good, bad = " ".join(fact[1] for fact in FACTS), FACTS[1][2]
    worst_alone = max(against(case, fact[1]).score for fact in FACTS)
    assert against(case, f"{good} " * 5).score == pytest.approx(worst_alone, abs=0.02)
    hidden = against(case, f"{good} {bad} {good}").score
    assert hidden == pytest.approx(against(case, bad).score, abs=0.02)
    assert hidden > scorer.threshold("claim_context")
