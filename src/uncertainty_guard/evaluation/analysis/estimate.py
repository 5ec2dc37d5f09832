"""Estimates what a month of checks would cost in a few set-ups, from a typical call's tokens."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import pandas as pd

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.record import Record
from uncertainty_guard.evaluation.logs.entries import answer_text
from uncertainty_guard.evaluation.logs.frames import Log
from uncertainty_guard.models.cost import price_entry

USUAL_OPEN_SHARE = 0.2
"""About how often the context leaves a claim open, on the recorded RAG replies."""
_MOST_READ = 2_000
_CHARACTERS_A_TOKEN = 4
_DAYS_A_MONTH = 30
_ANSWERS = 2


@dataclass(frozen=True)
class Price:
    """In US dollars a token."""

    input: float
    output: float
    cached_input: float

    @classmethod
    def of(cls, model: str, given: Mapping[str, Price]) -> Price:
        if model in given:
            return given[model]
        if (entry := price_entry(model)) is None:
            raise SettingsError(
                f"The price of {model!r:.80} is not known. Give --price MODEL=INPUT,OUTPUT, in US "
                f"dollars a million tokens."
            )
        usual = entry["input_cost_per_token"]
        return cls(
            usual,
            entry.get("output_cost_per_token") or 0,
            entry.get("cache_read_input_token_cost") or usual,
        )


@dataclass(frozen=True)
class Traffic:
    checks: float
    """In a month."""
    input_tokens: float
    output_tokens: float
    cached_share: float = 0.0
    """Of each prompt's tokens."""
    open_share: float = USUAL_OPEN_SHARE

    def price(self, price: Price, answers: int, in_one_request: bool = False) -> float:
        per_token = price.input + self.cached_share * (price.cached_input - price.input)
        prompts = 1 if in_one_request else answers
        return prompts * self.input_tokens * per_token + answers * self.output_tokens * price.output


def monthly_costs(traffic: Traffic, model: Price, peers: Sequence[Price]) -> list[dict[str, Any]]:
    """The routes' own calls are left out, as are a judge's."""
    bare, samples = traffic.price(model, 1), _ANSWERS if peers else 5

    def extra(with_samples: bool, use_n: bool) -> tuple[float, float]:
        asked = [(peer, _ANSWERS) for peer in peers] + [(model, samples)] * with_samples
        calls = sum(1 if use_n else answers for _, answers in asked)
        return calls, sum(traffic.price(price, answers, use_n) for price, answers in asked)

    setups = {
        "no guard": (0, (0.0, 0.0)),
        "context alone (samples=0, no peers)": (0, (0.0, 0.0)),
        'context first (adaptive="waves")': (traffic.open_share, extra(not peers, True)),
        "context first, where n is not honoured": (traffic.open_share, extra(not peers, False)),
        "every witness, with use_n=True": (1, extra(True, True)),
        "every witness": (1, extra(True, False)),
    }
    return [
        {
            "setup": name,
            "extra_calls": share * calls,
            "times_bare": 1 + share * money / bare if bare else None,
            "money_a_month": traffic.checks * (bare + share * money),
        }
        for name, (share, (calls, money)) in setups.items()
    ]


def traffic_in(log: Log, warnings: list[str]) -> dict[str, float]:
    """Those fields of `Traffic` that the log shows."""
    rows = log.rows.sample(min(len(log.rows), _MOST_READ), random_state=0)
    records = [record for _, record in log.records(rows.index)]
    counted = [tokens for record in records if (tokens := _tokens_of_the_draft(record))]
    if not counted and (kept := [one.evidence for one in records if one.texts != "dropped"]):
        warnings.append(
            f"The log has no token counts, so a token is taken as {_CHARACTERS_A_TOKEN} characters."
        )
        sizes = (
            (
                sum(len(m["content"]) for m in one.prompt) or len(one.question),
                len(answer_text(one.draft)),
            )
            for one in kept
        )
        counted = [
            (read / _CHARACTERS_A_TOKEN, written / _CHARACTERS_A_TOKEN) for read, written in sizes
        ]
    found = dict(
        zip(("input_tokens", "output_tokens"), map(fmean, zip(*counted, strict=True)), strict=False)
    )
    times = pd.to_datetime(log.rows["time"], utc=True, errors="coerce", format="ISO8601")
    if (days := (times.max() - times.min()) / pd.Timedelta(days=1)) >= 1:
        found["checks"] = len(log.rows) * _DAYS_A_MONTH / days
    in_waves = [one for one in records if one.settings.adaptive == "waves" and one.evidence.context]
    if checked := [one for one in in_waves if one.verdict.status != "skipped"]:
        found["open_share"] = fmean(not one.evidence.rests_on_context for one in checked)
    return found


def _tokens_of_the_draft(record: Record) -> tuple[float, float] | None:
    """The draft's request is the first that the guarded model gets."""
    own = [one for one in record.requests if one["model"] == record.settings.model]
    return (own[0]["input_tokens"], own[0]["output_tokens"]) if own else None
