"""Counts and prices what one check spends, and holds it to a budget."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

from langchain_core.messages import AIMessage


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


PRICE_KEY = "response_cost"
"""Where a reply that came through litellm holds the price that litellm gave it."""


def price_of(reply: AIMessage, model: str) -> float | None:
    """In US dollars. None where the model or the token counts are unknown."""
    metadata, usage = reply.response_metadata, reply.usage_metadata
    if metadata.get(PRICE_KEY) is not None:
        return float(metadata[PRICE_KEY])
    prices, provider = price_list(), metadata.get("model_provider")
    names = (model, metadata.get("model_name"), f"{provider}/{model}", model.partition("/")[2])
    entries = (prices.get(name, {}) for name in names if isinstance(name, str))
    entry = next((one for one in entries if one.get("input_cost_per_token")), None)
    if entry is None or not usage or not usage["total_tokens"]:
        return None
    cached = usage.get("input_token_details", {}).get("cache_read") or 0
    per_input = entry["input_cost_per_token"]
    return float(
        (usage["input_tokens"] - cached) * per_input
        + cached * (entry.get("cache_read_input_token_cost") or per_input)
        + usage["output_tokens"] * (entry.get("output_cost_per_token") or 0)
    )


def price_list() -> Mapping[str, Mapping[str, Any]]:
    """Importing litellm takes seconds, so a guard that does not call it reads its file."""
    loaded = getattr(sys.modules.get("litellm"), "model_cost", None)
    return cast(Mapping[str, Mapping[str, Any]], loaded or _shipped_prices())


@cache
def _shipped_prices() -> Any:
    spec = find_spec("litellm")
    package = Path(spec.origin if spec and spec.origin else "").parent
    return json.loads((package / "model_prices_and_context_window_backup.json").read_bytes())
