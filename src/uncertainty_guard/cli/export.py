"""`export`: a log as one flat table."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from uncertainty_guard.cli.options import add_log_command, show_warnings
from uncertainty_guard.cli.output import say, say_json


def add_parser(commands: Any) -> argparse.ArgumentParser:
    parser = add_log_command(commands, "export", "write a log and its labels as CSV or Parquet")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="ends in .csv or .parquet"
    )
    return parser


def run(options: argparse.Namespace) -> int:
    from uncertainty_guard.evaluation import export

    table = export(options.logs, options.output, options.labels, overwrite=options.overwrite)
    warnings = table.attrs["warnings"]
    if options.json:
        say_json({"file": str(options.output), "rows": len(table), "warnings": warnings})
    else:
        say(f"Wrote {len(table):,} rows to {options.output}.")
    show_warnings(warnings)
    return 0
