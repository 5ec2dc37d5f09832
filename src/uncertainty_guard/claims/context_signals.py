"""Measures one claim against its passages, as named signals that the fitted weights read."""

from __future__ import annotations

import math
from dataclasses import dataclass

from uncertainty_guard.claims.conflicts import flipped_words, reverses, rival_fact
from uncertainty_guard.claims.extract import Claim
from uncertainty_guard.claims.index import PassageIndex, share_in, stands_in
from uncertainty_guard.claims.nli import Inference, NliReader
from uncertainty_guard.claims.sets import lacks_an_item
from uncertainty_guard.claims.statements import Statement, Word
from uncertainty_guard.text.words.values import Quantity

_SETTLED = 0.5
_RULE = 0.51
"""The least doubt of a claim that a rule marks."""


@dataclass(frozen=True)
class Grounding:
    premise: list[Statement]
    """The passages that were read, the best first."""
    missing: list[Word]
    """The words that the context lacks."""
    signals: dict[str, float]


def measure_against(
    claim: Claim,
    premise: list[Statement],
    found: Inference,
    context: PassageIndex,
    asked: PassageIndex,
    derived: set[str],
    nli: NliReader | None,
) -> Grounding:
    statement = claim.statement
    words = [word for word in statement.words if word.term.key not in derived]
    if claim.stance == "no":
        found = Inference(found.contradicts, found.entails, found.entails)
    is_foreign = nli is not None and context.is_foreign_to(claim.statement)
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
    has_names = statement.language.language.code != "de" and not is_foreign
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
        "suspicion": _log_odds(found.suspects if nli else 0.5),
        "entails": found.entails,
        "contradicts": found.contradicts,
    }
    signals["asked_value"] = float(
        is_plain and any(_is_an_amount(word) for word in absent if word not in missing)
    )
    signals["differs"] = min(1.0, 8 * signals["far_from_premise"])
    signals["missing_item"] = float(
        lacks_an_item(context, [statement], asked) is not None and not is_foreign
    )
    signals["conflict"] = _RULE * _is_in_conflict(signals, claim.is_bare and is_plain)
    # The shares above are small for a claim of one word, even if nothing backs it.
    has_no_footing = not context.passages or (claim.is_bare and 0 < len(words) == len(missing))
    signals["absence"] = _RULE * (
        _is_absent(signals) or (has_no_footing and found.entails < _SETTLED)
    )
    return Grounding(premise, missing, signals)


def _is_in_conflict(signals: dict[str, float], is_bare: bool) -> bool:
    """Whether the context clearly says otherwise. Such a claim is doubtful under any weights."""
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
    """Whether the context clearly lacks the claim's substance, or one of its facts."""
    entails, absent = signals["entails"], signals["missing_share"] + signals["only_asked"]
    return bool(
        signals["missing_value"]
        or (signals["missing_name"] and entails < 0.9)
        or (signals["asked_value"] and entails < 0.05)
        or (signals["blank_field"] and entails < 0.5)
        or (signals["far_from_premise"] >= 0.5 and absent >= 0.35 and entails < 0.01)
        or (signals["far_from_premise"] == 1 and absent >= 0.5 and entails < 0.5)
    )


def _log_odds(chance: float) -> float:
    """A chance as log-odds, scaled to about -1 to 1, so that 0.999 stands well apart from 0.9."""
    return math.log((chance + 0.002) / (1.002 - chance)) / 6


def _is_an_amount(word: Word) -> bool:
    """Whether a word is an affirmed number with a unit.

    In a question, a number with no unit is more often a name: order 7731, Windows 10.
    """
    value = word.term.value
    return isinstance(value, Quantity) and value.unit is not None and not word.term.negated


def _is_blank(word: Word, context: PassageIndex) -> bool:
    holders = context.holding(word)
    return bool(holders) and all(passage.is_blank for passage in holders)
