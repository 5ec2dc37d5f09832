"""What the context says about each claim, as named signals. A higher one is always more doubt."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

from uncertainty_guard.claims.conflicts import flipped_words, reverses, rival_fact
from uncertainty_guard.claims.draft import Claim
from uncertainty_guard.claims.inference import Inference, Inferrer
from uncertainty_guard.claims.sets import lacks_an_item
from uncertainty_guard.claims.sources import Source, share_in, stands_in
from uncertainty_guard.claims.statements import Statement, Word
from uncertainty_guard.similarity.answers.arithmetic import closing_sum
from uncertainty_guard.similarity.answers.values import value_agreement

_PREMISE_CHARS = 320
_WHEN_NO_WORD_IS_SHARED = 2
_A_TRANSLATION = 0.9
"""The cosine from which a passage in another language says the same, if it does not contradict."""
_RELEVANT = 0.34
"""The share of a claim's words that a prompt must hold to be read, if it is no declared context."""
_SETTLED = 0.5
_REPORTS_TROUBLE = re.compile(
    r"(?i)\b(?:fail|unable|error|declin|denied|reject|pending|tried|attempt|problem|could ?n[o']t|"
    r"(?:was|did|has|have|is) ?n[o']t)"
)
_PROVEN = 0.9
_RULE = 0.51
"""The least doubt of a claim that a rule marks."""


@dataclass(frozen=True)
class Grounding:
    premise: list[Statement]
    """The passages that were read, the best first."""
    missing: list[Word]
    """The words that the context lacks."""
    signals: dict[str, float]


QUOTED = Grounding([], [], {"entails": 1.0, "quoted": 1.0})
"""For code that stands in the context as it is."""


def ground(
    claims: Sequence[Claim],
    context: Source,
    asked: Source,
    failures: Sequence[Statement],
    inferrer: Inferrer | None,
    is_declared: bool,
) -> list[Grounding | None]:
    """None for code, and for a claim on which an undeclared context has no bearing."""
    chosen = {
        claim: numbers
        for claim in claims
        if claim.role != "code"
        for numbers in [_premise(claim, context, asked, inferrer, is_declared)]
        if is_declared or failures or numbers
    }
    premises = {claim: [context.passages[n] for n in numbers] for claim, numbers in chosen.items()}
    in_order = {
        claim: [context.passages[n] for n in sorted(some)] for claim, some in chosen.items()
    }
    found = _infer(in_order, context, inferrer) if inferrer else dict.fromkeys(chosen, Inference())
    derived = _derived_values(claims, context, asked)
    groundings = {
        claim: _grounding(claim, premises[claim], found[claim], context, asked, derived, inferrer)
        for claim in chosen
    }
    for failure in failures:
        for claim in _claiming_success(list(chosen), failure, inferrer):
            groundings[claim].signals["conflict"] = _PROVEN
            groundings[claim].premise.insert(0, failure)
    return [groundings.get(claim) for claim in claims]


def _claiming_success(
    claims: Sequence[Claim], failure: Statement, inferrer: Inferrer | None
) -> list[Claim]:
    """A claim that opens with a denial, or speaks of trouble, may well report the failure."""
    affirming = [
        claim
        for claim in claims
        for words in [claim.statement.words]
        if words and not (words[0].term.negated or _REPORTS_TROUBLE.search(claim.statement.text))
    ]
    done = {key for word in failure.words if word.term.negated for key in word.keys}
    read = inferrer.infer([(claim, [failure]) for claim in affirming]) if inferrer else []
    denied = {c for c, found in zip(affirming, read, strict=False) if found.contradicts > _SETTLED}
    return [
        c for c in affirming if c in denied or any(_is_done(w, done) for w in c.statement.words)
    ]


def _is_done(word: Word, actions: set[str]) -> bool:
    return word.term.text.endswith("ed") and not (
        word.term.negated or actions.isdisjoint(word.keys)
    )


def _premise(
    claim: Claim, context: Source, asked: Source, inferrer: Inferrer | None, is_declared: bool
) -> list[int]:
    statement = claim.statement
    words, topic = statement.words, [*claim.topic, *statement.label_words]
    if claim.is_bare:
        words, topic = [*words, *topic], []
    if inferrer and context.is_foreign_to(statement):
        return inferrer.nearest(claim, context, 1)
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
    premises: dict[Claim, list[Statement]], context: Source, inferrer: Inferrer
) -> dict[Claim, Inference]:
    found = dict(zip(premises, inferrer.infer(list(premises.items())), strict=True))
    for claim in premises:
        if not context.is_foreign_to(claim.statement) or max(astuple(found[claim])) > _SETTLED:
            continue
        # Across languages the NLI model misses even plain translations, which the encoder sees.
        if inferrer.cosines(claim, context).max() >= _A_TRANSLATION:
            found[claim] = replace(found[claim], entails=1 - found[claim].contradicts)
        else:
            wider = [context.passages[n] for n in sorted(inferrer.nearest(claim, context, 3))]
            [found[claim]] = inferrer.infer([(claim, wider)])
    return found


def _derived_values(claims: Sequence[Claim], context: Source, asked: Source) -> set[str]:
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


def _grounding(
    claim: Claim,
    premise: list[Statement],
    found: Inference,
    context: Source,
    asked: Source,
    derived: set[str],
    inferrer: Inferrer | None,
) -> Grounding:
    statement = claim.statement
    words = [word for word in statement.words if word.term.key not in derived]
    if claim.stance == "no":
        found = Inference(found.contradicts, found.entails, found.entails)
    is_foreign = inferrer is not None and context.is_foreign_to(claim.statement)
    absent = [word for word in words if not context.holds(word)]
    if is_foreign:
        # Words cannot be looked up in another language, so the model speaks for them.
        absent = [word for word in absent if word.is_value or found.entails < _SETTLED]
    missing = [word for word in absent if not asked.holds(word)]
    unread = [w for w in words if w.is_figure and not any(stands_in(w, one) for one in premise)]
    size = sum(word.weight for word in words) + 2
    best = share_in(words, premise[:1])
    is_plain = claim.stance is None
    reversal = (
        max(share_in(words, [one]), share_in(one.words, [statement]))
        for one in premise
        if is_plain and reverses(statement, one)
    )
    has_names = statement.tongue.language.code != "de" and not is_foreign
    signals = {
        "missing_words": math.log1p(sum(word.weight for word in missing)),
        "missing_share": sum(word.weight for word in missing) / size,
        "only_asked": sum(word.weight for word in absent if word not in missing) / size,
        "missing_value": float(any(word.is_figure for word in missing)),
        "missing_name": float(
            has_names and any(w.is_name and w.term not in statement.caption for w in missing)
        ),
        "unread_value": float(any(not asked.holds(word) for word in unread)),
        "blank_field": float(any(_is_blank(word, context) for word in words)),
        "far_from_passage": 1 - (found.entails if is_foreign else best),
        "far_from_premise": 1 - (found.entails if is_foreign else share_in(words, premise)),
        "rival_value": rival_fact(statement, claim.topic, context, True).strength,
        "rival_name": has_names * rival_fact(statement, claim.topic, context, False).strength,
        "reversal": max(reversal, default=0.0),
        "flipped": float(is_plain and bool(flipped_words(statement, context))),
        "not_entailed": -_log_odds(found.entails),
        "contradiction": _log_odds(found.contradicts),
        "suspicion": _log_odds(found.suspects if inferrer else 0.5),
        "entails": found.entails,
        "contradicts": found.contradicts,
    }
    signals["asked_value"] = float(
        is_plain and any(w.is_figure and not w.term.negated for w in absent if w not in missing)
    )
    signals["differs"] = min(1.0, 8 * signals["far_from_premise"])
    signals["missing_item"] = float(
        lacks_an_item(context, [statement], asked) is not None and not is_foreign
    )
    signals["conflict"] = _RULE * _is_in_conflict(signals, claim.is_bare and is_plain)
    signals["absence"] = _RULE * _is_absent(signals)
    return Grounding(premise, missing, signals)


def _is_in_conflict(signals: dict[str, float], is_bare: bool) -> bool:
    """What must be routed whatever the fitted weights say: the context says otherwise."""
    entails, contradicts = signals["entails"], signals["contradicts"]
    if is_bare:
        # A question with its answer is no sentence, and the model reads it less surely.
        has_rival = max(signals["rival_value"], signals["rival_name"]) > 0.6
        return contradicts > 0.9 or (has_rival and entails < 0.8)
    is_small_edit = signals["far_from_passage"] < 0.3 and signals["missing_words"] > 0
    return (
        contradicts > 0.8
        or (is_small_edit and contradicts > max(0.3, entails))
        or signals["rival_value"] > (0.35 if entails < 0.5 else 0.7)
        or (
            signals["rival_name"] > 0.5
            and (3 * contradicts >= entails or bool(signals["missing_name"]))
        )
        or (signals["reversal"] > 0.6 and entails < 0.3 and signals["suspicion"] >= 0)
    )


def _is_absent(signals: dict[str, float]) -> bool:
    """The same for a claim whose substance, or one of whose facts, the context lacks."""
    entails, absent = signals["entails"], signals["missing_share"] + signals["only_asked"]
    return bool(
        signals["missing_value"]
        or (signals["missing_name"] and entails < 0.9)
        or (signals["asked_value"] and entails < 0.05)
        or (signals["blank_field"] and entails < 0.5)
        or (signals["far_from_premise"] >= 0.5 and absent >= 0.35 and entails < 0.01)
    )


def _log_odds(chance: float) -> float:
    """From about -1 to 1. A model's 0.999 says more than its 0.9, which a chance would hide."""
    return math.log((chance + 0.002) / (1.002 - chance)) / 6


def _is_blank(word: Word, context: Source) -> bool:
    holders = context.holding(word)
    return bool(holders) and all(passage.is_blank for passage in holders)
