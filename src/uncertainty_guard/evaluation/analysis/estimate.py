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
from uncertainty_guard.models.prices import Rates, price_entry

USUAL_OPEN_SHARE = 0.75
"""The share of replies that `waves` is assumed to send to the judge, where no log shows it."""
_JUDGES_INSTRUCTIONS = 350
_TOKENS_A_RULING = 9
_TOKENS_A_CLAIM = 25
"""About the length of a sentence in recorded RAG replies."""
_MOST_READ = 2_000
_CHARACTERS_A_TOKEN = 4
_DAYS_A_MONTH = 30
_ANSWERS = 2
_SAMPLES_WITHOUT_PEERS = 5


@dataclass(frozen=True)
class Traffic:
    checks: float
    """In a month."""
    input_tokens: float
    output_tokens: float
    cached_share: float = 0.0
    """Of each prompt's tokens, read from the cache."""
    cache_write_share: float = 0.0
    """Of each prompt's tokens, written to the cache."""
    open_share: float = USUAL_OPEN_SHARE


@dataclass(frozen=True)
class Tariff:
    """What each kind of request costs in this traffic, in US dollars."""

    traffic: Traffic
    given: Mapping[str, Rates]
    """The user's own prices, which go before the list."""

    def rates(self, model: str, input_tokens: float) -> Rates:
        if name := priced_as(model, self.given):
            return self.given[name]
        if (entry := price_entry(model)) is None:
            raise SettingsError(
                f"The price of {model!r:.80} is not known. Give --price MODEL=INPUT,OUTPUT, in US "
                f"dollars a million tokens."
            )
        return Rates.listed(entry, input_tokens)

    def answers(self, model: str, count: int = 1) -> float:
        """One request. It leaves with the draft's, so it writes to the cache what that one does."""
        traffic, tokens = self.traffic, self.traffic.input_tokens
        rates = self.rates(model, tokens)
        read, written = tokens * traffic.cached_share, tokens * traffic.cache_write_share
        return rates.of_prompt(tokens, read, written) + count * traffic.output_tokens * rates.output

    def ruling(self, judge: str) -> float:
        """A judge's prompt starts with its own instructions, so the draft's cache is of no use."""
        draft = self.traffic.output_tokens
        tokens = _JUDGES_INSTRUCTIONS + self.traffic.input_tokens + draft
        rates, claims = self.rates(judge, tokens), max(draft / _TOKENS_A_CLAIM, 1)
        return rates.of_prompt(tokens) + claims * _TOKENS_A_RULING * rates.output


def priced_as(model: str, given: Mapping[str, Rates]) -> str | None:
    """The name under which the user priced it. Either name may leave out the provider."""
    alike = (name for name in given if model.endswith(f"/{name}") or name.endswith(f"/{model}"))
    return model if model in given else next(alike, None)


def monthly_costs(
    tariff: Tariff, model: str, peers: Sequence[str], judge: str | None = None
) -> list[dict[str, Any]]:
    """The routes' own calls are left out, as is the last reading of a reply without a context."""
    bare = tariff.answers(model)
    judges = {"context, the model as its own judge": [model]}
    if peers:
        judges["context, each peer as a judge"] = list(peers)
    if judge:
        judges["context, with judge=MODEL"] = [judge]
    rulings = {name: list(map(tariff.ruling, models)) for name, models in judges.items()}
    # Each of these takes the place of the one before, as it does in the guard.
    *_, usual_rulings = rulings.values()
    asked = [(peer, _ANSWERS) for peer in peers]
    asked.append((model, _ANSWERS if peers else _SAMPLES_WITHOUT_PEERS))
    together = [tariff.answers(name, count) for name, count in asked]
    apart = [tariff.answers(name) for name, count in asked for _ in range(count)]

    def row(setup: str, requests: Sequence[float], share: float = 1) -> dict[str, Any]:
        money = bare + share * sum(requests)
        return {
            "setup": setup,
            "extra_calls": share * len(requests),
            "times_bare": money / bare if bare else None,
            "money_a_month": tariff.traffic.checks * money,
        }

    return [
        row("no guard", []),
        row("context, the local reader alone", []),
        *(row(name, requests) for name, requests in rulings.items()),
        row('context, with adaptive="waves"', usual_rulings, tariff.traffic.open_share),
        row("other answers, with use_n=True", together),
        row("other answers", apart),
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
    checked = (one.verdict for one in in_waves if one.verdict.status != "skipped")
    if calls := [verdict.cost["calls"] for verdict in checked if verdict.cost]:
        found["open_share"] = fmean(count > 1 for count in calls)
    return found


def _tokens_of_the_draft(record: Record) -> tuple[float, float] | None:
    """The draft's request is the first that the guarded model gets."""
    own = [one for one in record.requests if one["model"] == record.settings.model]
    return (own[0]["input_tokens"], own[0]["output_tokens"]) if own else None
