"""`label`: a random sample of a log as a sheet, empty or filled in by references or a judge."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from uncertainty_guard.cli.options import add_log_command, count, show_warnings
from uncertainty_guard.cli.output import say, say_json
from uncertainty_guard.core.errors import SettingsError


def add_parser(commands: Any) -> argparse.ArgumentParser:
    parser = add_log_command(commands, "label", "draw a random sample of drafts to label")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="SHEET.csv")
    parser.add_argument(
        "-n", "--size", type=count, help="prompts to draw (default: 200, or all with --match)"
    )
    parser.add_argument("--seed", type=count, default=0)
    filler = parser.add_mutually_exclusive_group()
    filler.add_argument("--match", action="store_true", help="label by the reference answers")
    filler.add_argument("--judge", metavar="MODEL", help="label by this litellm model")
    parser.add_argument("--api-base", metavar="URL", help="the address of the judge's server")
    parser.add_argument(
        "--references",
        type=Path,
        metavar="FILE",
        help="CSV or JSON lines with id (or question) and reference (default: the log's gold)",
    )
    parser.add_argument(
        "--all-answers", action="store_true", help="add routed replies and peers' answers"
    )
    parser.add_argument("--claims", action="store_true", help="add a row for each claim")
    return parser


def run(options: argparse.Namespace) -> int:
    from uncertainty_guard.evaluation import label

    if options.api_base and not options.judge:
        raise SettingsError("--api-base is the judge's address. Name the judge with --judge.")
    judge = {"model": options.judge, "api_base": options.api_base}
    sheet = label(
        options.logs,
        options.output,
        options.labels,
        size=options.size,
        seed=options.seed,
        match=options.match,
        judge=judge if options.judge else None,
        references=options.references,
        all_answers=options.all_answers,
        claims=options.claims,
        overwrite=options.overwrite,
    )
    filled, warnings = int((sheet["correct"] != "").sum()), sheet.attrs["warnings"]
    if options.json:
        counts = {"rows": len(sheet), "model_labelled": filled}
        say_json({"sheet": str(options.output), **counts, "warnings": warnings})
    else:
        todo = f"{filled:,} are model-labelled" if filled else "Write yes or no under correct"
        say(f"Wrote {len(sheet):,} answers to {options.output}. {todo}; pass it as --labels.")
    show_warnings(warnings)
    return 0
