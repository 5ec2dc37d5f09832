"""Prices tokens and searches from litellm's list, without importing litellm."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from langchain_core.messages import AIMessage

from uncertainty_guard.models.messages import blocks_of

PRICE_FILE = "model_prices_and_context_window_backup.json"
"""litellm's own copy of its prices. Its name is private, and a test watches it."""
PRICE_KEY = "response_cost"
"""Where a reply that came through litellm holds the price that litellm gave it."""
_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")

Entry = Mapping[str, Any]


@dataclass(frozen=True)
class Rates:
    """In US dollars a token."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    @classmethod
    def listed(cls, entry: Entry, input_tokens: float, tier: str | None = None) -> Rates:
        rate = partial(_rate, entry, input_tokens, tier)
        usual = rate("input_cost_per_token")
        return cls(
            usual,
            rate("output_cost_per_token"),
            rate("cache_read_input_token_cost") or usual,
            rate("cache_creation_input_token_cost") or usual,
        )

    def of_prompt(self, tokens: float, read: float = 0, written: float = 0) -> float:
        """`read` and `written` are those of its tokens that came from the cache, or went to it."""
        plain = tokens - read - written
        return plain * self.input + read * self.cache_read + written * self.cache_write


def price_of(reply: AIMessage, model: str, at: datetime | None = None) -> float | None:
    """In US dollars, at a time in UTC or now. None where the model or the tokens are unknown."""
    metadata, usage = reply.response_metadata, reply.usage_metadata
    if metadata.get(PRICE_KEY) is not None:
        return float(metadata[PRICE_KEY])
    entry = price_entry(
        model, metadata.get("model_name"), f"{metadata.get('model_provider')}/{model}"
    )
    if entry is None or not usage or not usage["total_tokens"]:
        return None
    off_peak = entry.get("off_peak_pricing")
    if off_peak and _is_off_peak(off_peak, at or datetime.now(UTC)):
        entry = {**entry, "tiered_pricing": None, **off_peak}
    tokens, tier = usage["input_tokens"], metadata.get("service_tier")
    rates = Rates.listed(entry, tokens, tier)
    details: Mapping[str, Any] = usage.get("input_token_details", {})
    for_an_hour = _count(details, "ephemeral_1h_input_tokens")
    written = max(
        _count(details, "cache_creation"),
        _count(details, "ephemeral_5m_input_tokens") + for_an_hour,
    )
    money = rates.of_prompt(tokens, _count(details, "cache_read"), written)
    money += usage["output_tokens"] * rates.output
    if hourly := _rate(entry, tokens, tier, "cache_creation_input_token_cost_above_1hr"):
        money += for_an_hour * (hourly - rates.cache_write)
    per_search = (entry.get("search_context_cost_per_query") or {}).get(
        "search_context_size_medium"
    )
    return money * _surcharge(reply, entry) + _searches(reply, entry) * float(per_search or 0)


def price_entry(model: str, *other_names: object) -> Entry | None:
    names = (model, *other_names, model.partition("/")[2])
    entries = (price_list().get(name, {}) for name in names if isinstance(name, str))
    priced = (
        one for one in entries if one.get("input_cost_per_token") or one.get("tiered_pricing")
    )
    return next(priced, None)


def _count(details: Mapping[str, Any], kind: str) -> int:
    """LangChain puts OpenAI's service tier before the kind, as in `flex_cache_read`."""
    return sum(count or 0 for name, count in details.items() if name.endswith(kind))


def _rate(entry: Entry, input_tokens: float, tier: str | None, name: str) -> float:
    """A long prompt, or a service tier such as flex, has its own price for every token."""
    for band in entry.get("tiered_pricing") or ():
        if "range" in band and input_tokens >= band["range"][0]:
            entry = {**entry, **band}
    steps = (re.fullmatch(rf"{name}_above_(\d+)k_tokens", key) for key in entry)
    passed = {
        int(step[1]): step[0] for step in steps if step and input_tokens > 1000 * int(step[1])
    }
    key = passed[max(passed)] if passed else name
    return float(entry.get(f"{key}_{tier}") or entry.get(key) or 0)


def _is_off_peak(pricing: Entry, at: datetime) -> bool:
    day = at.isoweekday()
    if zone := pricing.get("weekday_timezone"):
        with suppress(ZoneInfoNotFoundError):
            day = at.astimezone(ZoneInfo(zone)).isoweekday()
    for window in (pricing, *pricing.get("windows", ())):
        days = {str(one).lower()[:3] for one in window.get("weekdays") or _DAYS}
        hours = window.get("hours_utc", ())
        spans = [hours] if isinstance(hours, str) else hours
        if days & {str(day), _DAYS[day - 1]} and any(_is_within(at, span) for span in spans):
            return True
    return False


def _is_within(at: datetime, span: str) -> bool:
    """A span such as 14:00-02:00 passes midnight, and one with equal ends is the whole day."""
    start, _, end = span.partition("-")
    now = f"{at:%H:%M}"
    return start <= now < end if start < end else now >= start or now < end


def _claudes_usage(reply: AIMessage) -> Entry:
    usage = reply.response_metadata.get("usage")
    return usage if isinstance(usage, Mapping) else {}


def _surcharge(reply: AIMessage, entry: Entry) -> float:
    """Claude's fast mode and its choice of region each multiply the price of tokens."""
    usage, factors = _claudes_usage(reply), entry.get("provider_specific_entry") or {}
    return float(factors.get(usage.get("speed"), 1) * factors.get(usage.get("inference_geo"), 1))


def _searches(reply: AIMessage, entry: Entry) -> int:
    if by_claude := _claudes_usage(reply).get("server_tool_use"):
        return int(by_claude.get("web_search_requests") or 0)
    grounding = reply.response_metadata.get("grounding_metadata") or {}
    if by_gemini := grounding.get("web_search_queries"):
        return len(by_gemini) if entry.get("web_search_billing_unit") == "per_query" else 1
    return sum(
        block.get("type") == "web_search_call"
        or (block.get("type"), block.get("name")) == ("server_tool_call", "web_search")
        for block in blocks_of(reply)
    )


def price_list() -> Mapping[str, Entry]:
    """Importing litellm takes seconds, reads `.env` and goes online, so we read its file."""
    loaded = getattr(sys.modules.get("litellm"), "model_cost", None)
    return cast(Mapping[str, Entry], loaded or _shipped_prices())


@cache
def _shipped_prices() -> Any:
    spec = find_spec("litellm")
    package = Path(spec.origin if spec and spec.origin else "").parent
    return json.loads((package / PRICE_FILE).read_bytes())
