"""The CoCoA paper's other choices of answer: the most probable sample in place of the draft."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

from uncertainty_guard.core.evidence import MODEL, Evidence
from uncertainty_guard.core.verdict import Reason
from uncertainty_guard.estimators.likelihood import msp, ppl
from uncertainty_guard.scoring.screen import flaw_of

Choice = Literal["draft", "most_probable", "most_probable_normalized"]

_COSTS = {"most_probable": msp, "most_probable_normalized": ppl}


def choose_answer(evidence: Evidence, choice: Choice) -> tuple[Evidence, int | None]:
    """The evidence to judge, and the index of the sample that now stands as its draft."""
    if choice == "draft" or evidence.displaced is not None:
        return evidence, None
    costs = {
        index: (_COSTS[choice](sample.logprobs), sample.text)
        for index, sample in enumerate(evidence.samples)
        if sample.logprobs and not flaw_of(sample, evidence.question)
    }
    if not costs:
        lost = Reason("no_choice", "No sample has logprobs to choose by; the draft stays.", MODEL)
        return replace(evidence, failures=(*evidence.failures, lost)), None
    best = min(costs, key=costs.__getitem__)
    # The chosen sample leaves the evidence: it cannot vouch for itself.
    rest = evidence.samples[:best] + evidence.samples[best + 1 :]
    chosen = replace(
        evidence,
        draft=evidence.samples[best],
        samples=rest,
        displaced=evidence.draft,
        rulings=(),
        judges=(),
    )
    return chosen, best
