"""Counts and prices what one check spends, and holds it to a budget."""

from __future__ import annotations

import json
import re
import sys
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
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


PRICE_FILE = "model_prices_and_context_window_backup.json"
"""litellm's own copy of its prices. Its name is private, and a test watches it."""
PRICE_KEY = "response_cost"
"""Where a reply that came through litellm holds the price that litellm gave it."""


def price_of(reply: AIMessage, model: str) -> float | None:
    """In US dollars. None where the model or the token counts are unknown."""
    metadata, usage = reply.response_metadata, reply.usage_metadata
    if metadata.get(PRICE_KEY) is not None:
        return float(metadata[PRICE_KEY])
    entry = price_entry(
        model, metadata.get("model_name"), f"{metadata.get('model_provider')}/{model}"
    )
    if entry is None or not usage or not usage["total_tokens"]:
        return None
    rate = partial(_rate, entry, usage["input_tokens"], metadata.get("service_tier"))
    details: Mapping[str, Any] = usage.get("input_token_details", {})
    read = sum(count or 0 for kind, count in details.items() if kind.endswith("cache_read"))
    for_an_hour = details.get("ephemeral_1h_input_tokens") or 0
    briefly = details.get("ephemeral_5m_input_tokens") or 0
    briefly = max(briefly, (details.get("cache_creation") or 0) - for_an_hour)
    per_input = rate("input_cost_per_token")
    per_write = rate("cache_creation_input_token_cost") or per_input
    return (
        (usage["input_tokens"] - read - briefly - for_an_hour) * per_input
        + read * (rate("cache_read_input_token_cost") or per_input)
        + briefly * per_write
        + for_an_hour * (rate("cache_creation_input_token_cost_above_1hr") or per_write)
        + usage["output_tokens"] * rate("output_cost_per_token")
    )


def price_entry(model: str, *other_names: object) -> Mapping[str, Any] | None:
    names = (model, *other_names, model.partition("/")[2])
    entries = (price_list().get(name, {}) for name in names if isinstance(name, str))
    return next((one for one in entries if one.get("input_cost_per_token")), None)


def _rate(entry: Mapping[str, Any], input_tokens: int, tier: str | None, name: str) -> float:
    """A long prompt, or a service tier such as flex, has its own price for every token."""
    steps = (re.fullmatch(rf"{name}_above_(\d+)k_tokens", key) for key in entry)
    passed = {
        int(step[1]): step[0] for step in steps if step and input_tokens > 1000 * int(step[1])
    }
    key = passed[max(passed)] if passed else name
    return float(entry.get(f"{key}_{tier}") or entry.get(key) or 0)


def price_list() -> Mapping[str, Mapping[str, Any]]:
    """Importing litellm takes seconds, reads `.env` and goes online, so we read its file."""
    loaded = getattr(sys.modules.get("litellm"), "model_cost", None)
    return cast(Mapping[str, Mapping[str, Any]], loaded or _shipped_prices())


@cache
def _shipped_prices() -> Any:
    spec = find_spec("litellm")
    package = Path(spec.origin if spec and spec.origin else "").parent
    return json.loads((package / PRICE_FILE).read_bytes())
