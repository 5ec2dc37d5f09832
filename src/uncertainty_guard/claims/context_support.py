"""Finds the passages of the context that bear on each claim, and has a model read them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import astuple, replace

from uncertainty_guard.claims.context_signals import Grounding, measure_against
from uncertainty_guard.claims.extract import Claim
from uncertainty_guard.claims.failed_tools import claiming_success
from uncertainty_guard.claims.index import PassageIndex, share_in
from uncertainty_guard.claims.nli import Inference, NliReader
from uncertainty_guard.claims.statements import Statement
from uncertainty_guard.similarity.answers.read.arithmetic import closing_sum
from uncertainty_guard.text.words.values import value_agreement

_PREMISE_CHARS = 320
_WHEN_NO_WORD_IS_SHARED = 2
_A_TRANSLATION = 0.9
"""From this cosine up, a passage in another language supports a claim unless it contradicts it."""
_RELEVANT = 0.34
"""The share of a claim's words that passages must hold to count as being about that claim."""
_SETTLED = 0.5
_PROVEN = 0.9


QUOTED = Grounding([], [], {"entails": 1.0, "quoted": 1.0})
"""The grounding of code that the context holds word for word."""


def ground(
    claims: Sequence[Claim],
    context: PassageIndex,
    asked: PassageIndex,
    failures: Sequence[Statement],
    nli: NliReader | None,
    is_declared: bool,
) -> list[Grounding | None]:
    """Each claim's `Grounding`: the passages that bear on it, and the signals from them.

    It is None for code, and for a claim on which an undeclared context has no bearing.
    """
    chosen = {
        claim: numbers
        for claim in claims
        if claim.role != "code"
        for numbers in [_premise(claim, context, asked, nli, is_declared)]
        if is_declared or failures or numbers
    }
    premises = {claim: [context.passages[n] for n in numbers] for claim, numbers in chosen.items()}
    in_order = {
        claim: [context.passages[n] for n in sorted(some)] for claim, some in chosen.items()
    }
    found = _infer(in_order, context, nli) if nli else dict.fromkeys(chosen, Inference())
    derived = _derived_values(claims, context, asked)
    groundings = {
        claim: measure_against(claim, premises[claim], found[claim], context, asked, derived, nli)
        for claim in chosen
    }
    for failure in failures:
        for claim in claiming_success(list(chosen), failure, nli):
            groundings[claim].signals["conflict"] = _PROVEN
            groundings[claim].premise.insert(0, failure)
    return [groundings.get(claim) for claim in claims]


def _premise(
    claim: Claim,
    context: PassageIndex,
    asked: PassageIndex,
    nli: NliReader | None,
    is_declared: bool,
) -> list[int]:
    statement = claim.statement
    words, topic = statement.words, [*claim.topic, *statement.label_words]
    if claim.is_bare:
        words, topic = [*words, *topic], []
    if nli and context.is_foreign_to(statement):
        return nli.nearest(claim, context, 1)
    numbers = context.covering(words, topic, _PREMISE_CHARS)
    if share_in(words, [context.passages[number] for number in numbers]) >= _RELEVANT:
        return numbers
    # A claim in words of its own may still be about the passage that the question points to.
    subject = [word for passage in asked.passages[:1] for word in passage.words]
    pointed = context.ranked(subject, words)[:1] if claim.role == "answer" else []
    if is_declared:
        return (
            numbers or pointed or list(range(min(_WHEN_NO_WORD_IS_SHARED, len(context.passages))))
        )
    return [n for n in pointed if share_in(subject, [context.passages[n]]) >= _RELEVANT]


def _infer(
    premises: dict[Claim, list[Statement]], context: PassageIndex, nli: NliReader
) -> dict[Claim, Inference]:
    found = dict(zip(premises, nli.infer(list(premises.items())), strict=True))
    for claim in premises:
        if not context.is_foreign_to(claim.statement) or max(astuple(found[claim])) > _SETTLED:
            continue
        # Across languages the NLI model misses even plain translations, which the encoder sees.
        if nli.cosines(claim, context).max() >= _A_TRANSLATION:
            found[claim] = replace(found[claim], entails=1 - found[claim].contradicts)
        else:
            wider = [context.passages[n] for n in sorted(nli.nearest(claim, context, 3))]
            [found[claim]] = nli.infer([(claim, wider)])
    return found


def _derived_values(
    claims: Sequence[Claim], context: PassageIndex, asked: PassageIndex
) -> set[str]:
    """The results of sums that the reply writes out and gets right, from numbers it was given."""
    derived: set[str] = set()
    for claim in claims:
        terms = claim.statement.terms
        for place, result in enumerate(terms):
            if not (place and terms[place - 1].text == "=" and result.value):
                continue
            before = [
                w for w in claim.statement.words if w.is_value and w.term in terms[: place - 1]
            ]
            is_given = all(
                context.holds(w) or asked.holds(w) or w.term.key in derived for w in before
            )
            worked = closing_sum(terms[: place - 1]) if is_given else None
            if worked and worked.value and value_agreement(worked.value, result.value):
                derived.add(result.key)
    return derived


def is_quoted(code: Claim, context: Sequence[str]) -> bool:
    """Whether the context has this code word for word, and not as the start of a longer line."""
    body = re.sub(r"\A```.*\n|\n?\s*```\Z", "", code.segment.text).split()
    whole = r"(?<![\w-])" + r"\s+".join(map(re.escape, body)) + r"(?=[`'\"]|\.?[ \t]*$|[.,] )"
    return bool(body) and any(re.search(whole, text, re.MULTILINE) for text in context)
