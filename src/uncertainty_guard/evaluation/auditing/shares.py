"""A share with its 95% Wilson interval, as data and in words."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

_Z = 1.959964


def share(count: int, of: int, independent: int | None = None) -> dict[str, Any]:
    """If several trials come from one reply, the interval counts only the `independent` ones."""
    if not of:
        return {"count": count, "of": of, "share": None, "low": None, "high": None}
    rate, size = count / of, independent or of
    middle = (rate + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    reach = _Z * math.sqrt(rate * (1 - rate) / size + (_Z / (2 * size)) ** 2) / (1 + _Z**2 / size)
    low, high = round(abs(middle - reach), 4), round(middle + reach, 4)
    return {"count": count, "of": of, "share": round(rate, 4), "low": low, "high": high}


def percent(found: Mapping[str, Any]) -> str:
    return f"{found['share']:.0%} ({found['low']:.0%} to {found['high']:.0%})"
