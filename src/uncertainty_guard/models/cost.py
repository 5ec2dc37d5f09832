"""Counts and prices what one check spends, and holds it to a budget."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Sequence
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
    provider: str | None = None

    def settle(self, reply: AIMessage, priced_as: str) -> None:
        if usage := reply.usage_metadata:
            self.input_tokens, self.output_tokens = usage["input_tokens"], usage["output_tokens"]
        metadata = reply.response_metadata
        self.provider = metadata.get("model_provider") or metadata.get("litellm_provider")
        self.money, self.answered = price_of(reply, priced_as), True


@dataclass
class CostMeter:
    budget: int | None = None
    """How many requests may follow the first draft."""
    spends: list[Spend] = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)

    async def count(self, model: str, send: Callable[[], Awaitable[AIMessage]]) -> AIMessage:
        self.spends.append(spend := Spend(model))
        sent = time.monotonic()
        try:
            reply = await send()
        finally:
            spend.seconds = time.monotonic() - sent
        spend.settle(reply, model)
        return reply

    def allows(self, calls: int) -> bool:
        return self.budget is None or max(len(self.spends) - 1, 0) + calls <= self.budget

    def counted_requests(self) -> tuple[dict[str, Any], ...]:
        names = ("model", "provider", "input_tokens", "output_tokens")
        counted = (one for one in list(self.spends) if one.input_tokens or one.output_tokens)
        return tuple({name: getattr(one, name) for name in names} for one in counted)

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
