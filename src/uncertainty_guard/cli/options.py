"""The options that say how answers are scored."""

from __future__ import annotations

import argparse
import math


def add_scoring_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--method", default="auto", help="the deciding score (default: auto)")
    parser.add_argument(
        "--similarity",
        default="default",
        help="default, accurate, cosine, cross-encoder, ..., or a model's name or folder",
    )
    parser.add_argument(
        "--threshold",
        action="append",
        type=_threshold,
        default=[],
        metavar="[METHOD=]NUMBER",
        help="route scores above this; repeat it for several methods",
    )
    parser.add_argument(
        "--also-score", action="append", default=[], metavar="METHOD", help="report this one too"
    )
    parser.add_argument(
        "--explain", action="store_true", help="add groups of answers and sentence scores"
    )
    parser.add_argument("--device", help="cuda, mps, cpu (the first that is there) or onnx")


def count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 0 or more")
    return int(text)


def _threshold(text: str) -> tuple[str | None, float]:
    method, _, number = text.rpartition("=")
    try:
        if math.isfinite(value := float(number)):
            return method or None, value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is neither NUMBER nor METHOD=NUMBER")
