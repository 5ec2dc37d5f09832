"""Rewordings are accepted and conflicts are routed, at the default threshold."""

import tomllib
from pathlib import Path

import pytest

from uncertainty_guard.core.evidence import Answer, Evidence
from uncertainty_guard.scoring.scorer import Scorer

pytestmark = pytest.mark.slow


def cases():
    for path in sorted(Path(__file__).parent.glob("pairs/*.toml")):
        for group, rows in tomllib.loads(path.read_text(encoding="utf-8")).items():
            label, _, missed = group.partition("_but_")
            marks = [pytest.mark.xfail(strict=True, reason="a known miss")] if missed else []
            for number, row in enumerate(rows):
                yield pytest.param(label, *row, id=f"{path.stem}-{group}-{number}", marks=marks)


ACTIONS = {
    "agree": {"claim_tu": "accept", "draft_tu": "accept"},
    "conflict": {"claim_tu": "abstain", "draft_tu": "abstain"},
    # The answer is the same, and the draft adds a claim that no other answer has.
    "adds": {"claim_tu": "abstain", "draft_tu": "accept"},
}


@pytest.mark.parametrize(("label", "question", "draft", "other"), list(cases()))
def test_pair(default, label, question, draft, other):
    # The hardest evidence for each: every other answer is reworded, or only one peer objects.
    sample = Answer(draft if label == "conflict" else other)
    evidence = Evidence(question, Answer(draft), (sample,) * 2, {"peer": (Answer(other),)})
    verdicts = {method: Scorer(default, method).score(evidence) for method in ACTIONS[label]}
    assert {verdict.status for verdict in verdicts.values()} == {"scored"}
    assert {method: verdict.action for method, verdict in verdicts.items()} == ACTIONS[label]
