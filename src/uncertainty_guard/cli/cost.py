"""`cost`: what a month would cost in a few set-ups, from a log or from token counts."""

from __future__ import annotations

import argparse
import math
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from uncertainty_guard.cli.options import count, share, show_warnings
from uncertainty_guard.cli.output import say, say_json
from uncertainty_guard.core.errors import SettingsError

_NEEDED = ("checks", "input_tokens", "output_tokens")
_SHARES = ("cached_share", "cache_write_share", "open_share")
_PRICES = 4


def add_parser(commands: Any) -> argparse.ArgumentParser:
    purpose = "estimate the monthly cost of a few set-ups"
    parser: argparse.ArgumentParser = commands.add_parser("cost", help=purpose, description=purpose)
    parser.add_argument("logs", nargs="*", metavar="LOG", help="gives whatever no option does")
    parser.add_argument("--model", help="the guarded model's litellm name")
    parser.add_argument("--peer", action="append", metavar="MODEL", help="repeat it for several")
    parser.add_argument(
        "--judge", metavar="MODEL", help="a judge of its own, such as a cheaper one"
    )
    parser.add_argument("--checks", type=count, metavar="N", help="calls a month")
    parser.add_argument("--input-tokens", type=count, metavar="N", help="of a typical prompt")
    parser.add_argument("--output-tokens", type=count, metavar="N", help="of a typical reply")
    parser.add_argument(
        "--cached-share",
        type=share,
        metavar="SHARE",
        help="of a prompt, read from the provider's cache",
    )
    parser.add_argument(
        "--cache-write-share",
        type=share,
        metavar="SHARE",
        help="of a prompt, written to the provider's cache",
    )
    parser.add_argument(
        "--open-share",
        type=share,
        metavar="SHARE",
        help="of replies, which waves send to the judge",
    )
    parser.add_argument(
        "--price",
        action="append",
        type=_price,
        default=[],
        metavar="MODEL=INPUT,OUTPUT[,CACHED[,WRITTEN]]",
        help="in US dollars a million tokens",
    )
    return parser


def run(options: argparse.Namespace) -> int:
    from uncertainty_guard.evaluation.analysis.estimate import (
        Tariff,
        Traffic,
        monthly_costs,
        priced_as,
        traffic_in,
    )
    from uncertainty_guard.evaluation.calibration.setups import usual_setup
    from uncertainty_guard.evaluation.logs.frames import load_log
    from uncertainty_guard.models.prices import Rates

    known: dict[str, float] = {}
    model, peers, warnings = options.model, options.peer, []
    if options.logs:
        log = load_log(options.logs)
        setup, warnings = usual_setup(log, log.rows), list(log.warnings)
        known, model, peers = traffic_in(log, warnings), model or setup.model, peers or setup.peers
    known |= {
        name: value
        for name in (*_NEEDED, *_SHARES)
        if (value := getattr(options, name)) is not None
    }
    lacking = [name for name in _NEEDED if name not in known]
    if not model:
        lacking.append("model")
    if lacking:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in lacking)
        cause = ", which the log does not show" if options.logs else ""
        raise SettingsError(f"Give {flags}{cause}.")
    if not all(0 <= known.get(name, 0) <= 1 for name in _SHARES):
        raise SettingsError("A share is from 0 to 1, or from 0% to 100%.")
    traffic, peers = Traffic(**known), list(peers or ())
    if traffic.cached_share + traffic.cache_write_share > 1:
        raise SettingsError("--cached-share and --cache-write-share add up to more than 100%.")
    tariff = Tariff(traffic, {name: Rates(*amounts) for name, amounts in options.price})
    models = list(filter(None, (model, *peers, options.judge)))
    if unused := set(tariff.given) - {priced_as(name, tariff.given) for name in models}:
        raise SettingsError(
            f"--price names {min(unused)!r:.80}, which prices none of these: {', '.join(models)}."
        )
    costs = monthly_costs(tariff, model, peers, options.judge)
    for name in (model, *peers):
        rates = tariff.rates(name, traffic.input_tokens)
        if traffic.cached_share and rates.cache_read == rates.input:
            warnings.append(
                f"{name} has no price for cached tokens, so they cost as much as any others."
            )
        if traffic.cache_write_share and rates.cache_write == rates.input:
            warnings.append(
                f"{name} has no price for cache writes, so they cost as much as other tokens."
            )
    if options.json:
        say_json(
            {
                "model": model,
                "peers": peers,
                "judge": options.judge,
                **asdict(traffic),
                "setups": costs,
                "warnings": warnings,
            }
        )
    else:
        say(
            f"{traffic.checks:,.0f} calls a month to {model}, each of {traffic.input_tokens:,.0f} "
            f"tokens in and {traffic.output_tokens:,.0f} out. "
            f"Peers: {', '.join(peers or ['none'])}. Waves send {traffic.open_share:.0%} of "
            f"replies to the judge. Routes cost extra. So does the judge's one call before a reply "
            f"without a context is withheld.\n"
        )
        say("\n".join(map(_line, costs)))
    show_warnings(warnings)
    return 0


def _line(cost: dict[str, Any]) -> str:
    ratio = "" if cost["times_bare"] is None else f"{cost['times_bare']:5.1f}x"
    money, calls = cost["money_a_month"], cost["extra_calls"]
    return f"{cost['setup']:40} ${money:>12,.2f} {ratio} {calls:5.1f} extra calls"


def _price(text: str) -> tuple[str, list[float]]:
    model, _, listed = text.rpartition("=")
    with suppress(ValueError):
        amounts = [float(amount) / 1e6 for amount in listed.split(",")]
        if model and 2 <= len(amounts) <= _PRICES and all(0 <= one < math.inf for one in amounts):
            # A price for the cache that is left out is that of any other input.
            return model, [*amounts, amounts[0], amounts[0]][:_PRICES]
    raise argparse.ArgumentTypeError(f"{text!r} is not MODEL=INPUT,OUTPUT, as in mine=0.15,0.6")
