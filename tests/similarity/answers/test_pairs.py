"""Rewordings are accepted and conflicts are routed, at the default threshold."""

import tomllib
from pathlib import Path

import pytest

from uncertainty_guard import UncertaintyGuard
from uncertainty_guard.testing import ScriptedChatModel

pytestmark = pytest.mark.slow

ACCEPTED = {
    "agree": {"claim_tu": True, "draft_tu": True},
    "conflict": {"claim_tu": False, "draft_tu": False},
    # The answer is the same, and the draft adds a claim that no other answer has.
    "adds": {"claim_tu": False, "draft_tu": True},
}


def cases():
    for path in sorted(Path(__file__).parent.glob("pairs/*.toml")):
        for group, rows in tomllib.loads(path.read_text(encoding="utf-8")).items():
            label, _, missed = group.partition("_but_")
            marks = [pytest.mark.xfail(strict=True, reason="a known miss")] if missed else []
            for number, row in enumerate(rows):
                yield pytest.param(label, *row, id=f"{path.stem}-{group}-{number}", marks=marks)


@pytest.mark.parametrize(("label", "question", "draft", "other"), list(cases()))
def test_pair(label, question, draft, other):
    def check(method):
        # The hardest evidence for each: every other answer is reworded, or only one peer objects.
        model = ScriptedChatModel(draft if label == "conflict" else other)
        peer = ScriptedChatModel(other, model_name="peer")
        guard = UncertaintyGuard(model, peers=[peer], samples=2, method=method, judge=None)
        return guard.check(question or " ", draft)

    verdicts = {method: check(method) for method in ACCEPTED[label]}
    assert {verdict.status for verdict in verdicts.values()} == {"scored"}
    assert {method: verdict.confident for method, verdict in verdicts.items()} == ACCEPTED[label]
