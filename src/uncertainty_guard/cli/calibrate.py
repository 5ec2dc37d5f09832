"""`calibrate`: a labelled log to a certified threshold and its policy."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from uncertainty_guard.cli.options import add_log_command, check_output, share, show_warnings
from uncertainty_guard.cli.output import say, say_json


def add_parser(commands: Any) -> argparse.ArgumentParser:
    parser = add_log_command(commands, "calibrate", "certify a threshold for a target error rate")
    parser.add_argument(
        "--max-error",
        type=share,
        required=True,
        metavar="SHARE",
        help="the most that may be wrong among accepted drafts, as 0.05 or 5%%",
    )
    parser.add_argument(
        "--confidence", type=share, default=0.9, metavar="SHARE", help="default: 0.9"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="write the policy")
    parser.add_argument("--method", help="a logged score other than the one that decided")
    parser.add_argument("--model", help="the name of the model behind recorded answers")
    parser.add_argument(
        "--fit", action="store_true", help="learn a score from half of the labels first"
    )
    parser.add_argument("--claims", action="store_true", help="certify what Trim delivers")
    parser.add_argument("--by", metavar="KEY", help="certify each value of a metadata key, or tags")
    return parser


def run(options: argparse.Namespace) -> int:
    from uncertainty_guard.evaluation import calibrate

    check_output(options, options.output)
    result = calibrate(
        options.logs,
        options.labels,
        max_error=options.max_error,
        confidence=options.confidence,
        method=options.method,
        model=options.model,
        fit=options.fit,
        claims=options.claims,
        by=options.by,
    )
    warnings, written = list(result.warnings), None
    if options.output and result.policy:
        result.policy.save(options.output, overwrite=options.overwrite)
        written = str(options.output)
    elif options.output:
        left = "still holds the earlier policy" if options.output.exists() else "was not written"
        warnings.append(f"Nothing is certified, so {options.output} {left}.")
    if options.json:
        say_json({**result.to_dict(), "warnings": warnings, "policy": written})
    else:
        say(result.summary() + (f"\nWrote the policy to {written}." if written else ""))
    show_warnings(warnings)
    return 0
