"""What a judge's rulings will cost, from the very requests that it would be sent."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from uncertainty_guard.core.evidence import Evidence
from uncertainty_guard.judging.judges import ModelJudge
from uncertainty_guard.judging.panel import Panel, to_read
from uncertainty_guard.judging.request import request_for
from uncertainty_guard.models.prices import Rates, price_entry

_BYTES_A_TOKEN = 3.5
_TOKENS_A_RULING = 12


@dataclass(frozen=True)
class Estimate:
    judges: tuple[str, ...]
    calls: int
    input_tokens: int
    output_tokens: int
    money: float | None
    """In US dollars. None if a judge's price is not listed."""

    def __str__(self) -> str:
        price = "Its price is not listed"
        if self.money is not None:
            price = (
                "That is under $0.01" if self.money < 0.01 else f"That is about ${self.money:.2f}"
            )
        return (
            f"The audit will send your logged conversations to {' and '.join(self.judges)}, in "
            f"up to {self.calls:,} calls, with about {self.input_tokens:,} tokens in and "
            f"{self.output_tokens:,} out. {price}. A model that reasons first writes more."
        )


def estimate(panel: Panel, drafts: Iterable[Evidence]) -> Estimate:
    names = [one.name for one in panel.judges if isinstance(one, ModelJudge)]
    prices = {name: price_entry(name) for name in names}
    calls, read, written, money = 0, 0, 0, 0.0
    for evidence in drafts:
        sources, claims = to_read(evidence)
        for start in range(0, len(claims), ModelJudge.most_claims):
            wanted = range(len(claims))[start : start + ModelJudge.most_claims]
            request = request_for(evidence, sources, claims, wanted)
            tokens = round(sum(len(one.text.encode()) for one in request) / _BYTES_A_TOKEN)
            ruling = _TOKENS_A_RULING * len(wanted)
            for name in names if evidence.is_declared else names[:1]:
                calls, read, written = calls + 1, read + tokens, written + ruling
                rates = Rates.listed(prices[name] or {}, tokens)
                money += rates.of_prompt(tokens) + rates.output * ruling
    return Estimate(tuple(names), calls, read, written, money if all(prices.values()) else None)
