"""What the commands that read a log share."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from uncertainty_guard.cli.output import warn


def add_log_command(commands: Any, name: str, purpose: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=purpose, description=purpose)
    parser.add_argument(
        "logs", nargs="+", metavar="LOG", help="a file, a folder or a glob; plain or gzipped"
    )
    parser.add_argument(
        "--labels",
        action="append",
        type=Path,
        default=[],
        metavar="FILE",
        help="CSV or JSON lines with id and correct; repeat it for several files",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the output if it exists")
    return parser


def check_output(options: argparse.Namespace, output: Path | None, *inputs: Path | None) -> None:
    """Before the slow work, so that a taken name costs nothing."""
    from uncertainty_guard.core.files import require_free
    from uncertainty_guard.evaluation.logs.entries import find_logs

    if output:
        sources = [*find_logs(options.logs), *options.labels, *filter(None, inputs)]
        require_free(output, options.overwrite, sources)


def show_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        warn(f"warning: {warning}")
