"""What a reply cost, from litellm's price list."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

from langchain_core.messages import AIMessage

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
