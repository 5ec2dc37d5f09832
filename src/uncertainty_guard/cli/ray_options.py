"""The options that spread a job over Ray."""

from __future__ import annotations

import argparse

SHARD_ROWS = 200


def add_ray_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("large jobs on Ray Data, where LOG is a folder of shards")
    group.add_argument(
        "--ray",
        nargs="?",
        const="local",
        metavar="ADDRESS",
        help="start Ray on this machine, or join the cluster at ADDRESS (auto or HOST:PORT)",
    )
    group.add_argument(
        "--workers", type=_positive, metavar="N", help="(default: one a GPU, or else one a CPU)"
    )
    group.add_argument("--shard-rows", type=_positive, metavar="N", help=f"(default: {SHARD_ROWS})")


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)
