"""Rewordings are accepted and conflicts are routed, at the default threshold."""

import tomllib
from pathlib import Path

import pytest

from uncertainty_guard.evidence import Answer, Evidence
from uncertainty_guard.scoring.scorer import Scorer


def cases():
    for path in sorted(Path(__file__).parent.glob("*.toml")):
        for kind, groups in tomllib.loads(path.read_text(encoding="utf-8")).items():
            for group, rows in groups.items():
                label, _, missed = group.partition("_but_")
                marks = [pytest.mark.xfail(strict=True, reason="a known miss")] if missed else []
                for number, row in enumerate(rows):
                    name = f"{path.stem}-{kind}-{group}-{number}"
                    yield pytest.param(label, *row, id=name, marks=marks)


@pytest.mark.parametrize(("label", "question", "draft", "other"), list(cases()))
def test_pair(default, label, question, draft, other):
    # The hardest evidence for each: every other answer is reworded, or only one peer objects.
    sample = Answer(other if label == "agree" else draft)
    evidence = Evidence(question, Answer(draft), (sample,) * 2, {"peer": (Answer(other),)})
    verdict = Scorer(default).score(evidence)
    assert verdict.status == "scored"
    assert verdict.action == {"agree": "accept", "conflict": "abstain"}[label]
