"""Counts what one check spends, and holds it to a budget."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage

from uncertainty_guard.models.prices import price_of


class BudgetSpentError(Exception):
    pass


@dataclass
class Spend:
    """One request. It counts from the moment it is sent, since it may never come back."""

    model: str
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    money: float | None = None
    answered: bool = False

    def settle(self, reply: AIMessage, priced_as: str) -> None:
        if usage := reply.usage_metadata:
            self.input_tokens, self.output_tokens = usage["input_tokens"], usage["output_tokens"]
        self.money, self.answered = price_of(reply, priced_as), True


@dataclass
class Meter:
    budget: int | None = None
    """How many requests may follow the first draft."""
    spends: list[Spend] = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)

    def open(self, model: str) -> Spend:
        self.spends.append(spend := Spend(model))
        return spend

    def allows(self, calls: int) -> bool:
        return self.budget is None or max(len(self.spends) - 1, 0) + calls <= self.budget

    def require(self, calls: int) -> None:
        if not self.allows(calls):
            raise BudgetSpentError("The run's budget of extra calls is spent.")

    def cost(self) -> dict[str, Any]:
        """A model's seconds add up its requests; the total is the time that the caller waited."""
        spends = list(self.spends)
        by_model = {
            model: _sum([spend for spend in spends if spend.model == model])
            for model in sorted({spend.model for spend in spends})
        }
        waited = round(time.monotonic() - self.started, 3)
        return {**_sum(spends), "seconds": waited, "by_model": by_model}


def _sum(spends: Sequence[Spend]) -> dict[str, Any]:
    prices = [spend.money for spend in spends if spend.answered]
    known = [price for price in prices if price is not None]
    return {
        "calls": len(spends),
        "input_tokens": sum(spend.input_tokens for spend in spends),
        "output_tokens": sum(spend.output_tokens for spend in spends),
        "seconds": round(sum(spend.seconds for spend in spends), 3),
        "money": round(sum(known), 12) if known and len(known) == len(prices) else None,
    }
