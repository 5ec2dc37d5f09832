"""`evaluate`: what a log, with or without labels, says about a guard."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from uncertainty_guard.cli.options import add_log_command, check_output, show_warnings
from uncertainty_guard.cli.output import printable, say, say_json

_PIPED_WIDTH = 240


def add_parser(commands: Any) -> argparse.ArgumentParser:
    parser = add_log_command(commands, "evaluate", "measure what the guard buys, from its log")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write the report")
    parser.add_argument(
        "--policy", type=Path, metavar="FILE", help="judge its threshold, and measure drift from it"
    )
    parser.add_argument(
        "--rescore-peers",
        nargs="?",
        const=True,
        default=False,
        metavar="SIMILARITY",
        help="score a sample again without each peer, for the AUROC that dropping it loses",
    )
    parser.add_argument("--by", metavar="KEY", help="split the results by a metadata key, or tags")
    return parser


def run(options: argparse.Namespace) -> int:
    from uncertainty_guard.evaluation import evaluate

    check_output(options, options.html, options.policy)
    result = evaluate(
        options.logs,
        options.labels,
        policy=options.policy,
        rescore_peers=options.rescore_peers,
        by=options.by,
    )
    if options.html:
        result.save_html(options.html, overwrite=options.overwrite)
    if options.json:
        say_json(result.to_dict())
    else:
        _show(result.to_dict())
        if options.html:
            say(f"\nWrote the report to {options.html}.")
    show_warnings(result.warnings)
    return 0


def _show(results: dict[str, Any]) -> None:
    from uncertainty_guard.evaluation.report.tables import facts, tables

    say("\n".join([results["summary"], "", *facts(results)]))
    console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    for table in tables(results).values():
        say(f"\n{table.title}. {table.note}".rstrip())
        grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for place, heading in enumerate(table.header):
            grid.add_column(heading, justify="right" if place else "left", overflow="fold")
        for row in table.rows:
            # Text, so that brackets in a logged name are not read as markup.
            grid.add_row(*(Text(printable(cell)) for cell in row))
        console.print(grid)
