"""The `uncertainty-guard` command. Each subcommand is a module with `add_parser` and `run`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version

from uncertainty_guard.cli import ask, calibrate, demo, evaluate, export, label, score
from uncertainty_guard.cli.output import warn
from uncertainty_guard.core.errors import InputError, SettingsError

_COMMANDS = (demo, ask, score, label, evaluate, calibrate, export)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="uncertainty-guard", description="Stop confident wrong answers."
    )
    parser.add_argument("--version", action="version", version=version("uncertainty-guard"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in _COMMANDS:
        subparser = command.add_parser(commands)
        subparser.add_argument("--json", action="store_true", help="print the result as JSON")
        subparser.set_defaults(run=command.run)
    options = parser.parse_args(arguments)
    try:
        status: int = options.run(options)
    except (InputError, SettingsError) as error:
        warn(f"error: {error}")
        return 2
    except OSError as error:
        warn(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return 2
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 130
    return status
