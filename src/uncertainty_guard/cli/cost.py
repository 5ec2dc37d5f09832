"""`cost`: what a month would cost in a few set-ups, from a log or from token counts."""

from __future__ import annotations

import argparse
import math
from dataclasses import asdict
from typing import Any

from uncertainty_guard.cli.options import count, share, show_warnings
from uncertainty_guard.cli.output import say, say_json
from uncertainty_guard.core.errors import SettingsError

_NEEDED = ("checks", "input_tokens", "output_tokens")
_SHARES = ("cached_share", "open_share")


def add_parser(commands: Any) -> argparse.ArgumentParser:
    purpose = "estimate the monthly cost of a few set-ups"
    parser: argparse.ArgumentParser = commands.add_parser("cost", help=purpose, description=purpose)
    parser.add_argument("logs", nargs="*", metavar="LOG", help="gives whatever no option does")
    parser.add_argument("--model", help="the guarded model's litellm name")
    parser.add_argument("--peer", action="append", metavar="MODEL", help="repeat it for several")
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
        "--open-share",
        type=share,
        metavar="SHARE",
        help="of replies, which the context leaves open",
    )
    parser.add_argument(
        "--price",
        action="append",
        type=_price,
        default=[],
        metavar="MODEL=INPUT,OUTPUT[,CACHED]",
        help="in US dollars a million tokens",
    )
    return parser


def run(options: argparse.Namespace) -> int:
    from uncertainty_guard.evaluation.analysis.estimate import (
        Price,
        Traffic,
        monthly_costs,
        traffic_in,
    )
    from uncertainty_guard.evaluation.calibration.setups import usual_setup
    from uncertainty_guard.evaluation.logs.frames import load_log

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
    if lacking := [name for name in _NEEDED if name not in known] + ["model"] * (not model):
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in lacking)
        raise SettingsError(f"Give {flags}{', which the log does not show' * bool(options.logs)}.")
    if not all(0 <= known.get(name, 0) <= 1 for name in _SHARES):
        raise SettingsError("A share is from 0 to 1, or from 0% to 100%.")
    given = {name: Price(*amounts) for name, amounts in options.price}
    traffic = Traffic(**known)
    prices = {name: Price.of(name, given) for name in (model, *(peers or ()))}
    costs = monthly_costs(traffic, prices[model], [prices[one] for one in peers or ()])
    warnings += [
        f"{name} has no price for cached tokens, so they cost as much as any others."
        for name, price in prices.items()
        if traffic.cached_share and price.cached_input == price.input
    ]
    if options.json:
        say_json(
            {
                "model": model,
                "peers": list(peers or ()),
                **asdict(traffic),
                "setups": costs,
                "warnings": warnings,
            }
        )
    else:
        say(
            f"{traffic.checks:,.0f} calls a month to {model}, each of {traffic.input_tokens:,.0f} "
            f"tokens in and {traffic.output_tokens:,.0f} out. "
            f"Peers: {', '.join(peers or ['none'])}. The context leaves {traffic.open_share:.0%} "
            f"of replies open. Routes and a judge cost extra.\n"
        )
        say("\n".join(map(_line, costs)))
    show_warnings(warnings)
    return 0


def _line(cost: dict[str, Any]) -> str:
    ratio = "" if cost["times_bare"] is None else f"{cost['times_bare']:5.1f}x"
    money, calls = cost["money_a_month"], cost["extra_calls"]
    return f"{cost['setup']:40} ${money:>12,.2f} {ratio} {calls:5.1f} extra calls"


def _price(text: str) -> tuple[str, tuple[float, float, float]]:
    model, _, amounts = text.rpartition("=")
    try:
        read, written, *rest = (float(amount) / 1e6 for amount in amounts.split(","))
        (cached,) = rest or [read]
        if model and all(0 <= amount < math.inf for amount in (read, written, cached)):
            return model, (read, written, cached)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not MODEL=INPUT,OUTPUT, as in mine=0.15,0.6")
