"""The `uncertainty-guard` command. Each subcommand is a module with `add_parser` and `run`."""

from __future__ import annotations

import argparse
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version

from uncertainty_guard.cli import ask, audit, calibrate, cost, demo, evaluate, export, label, score
from uncertainty_guard.cli.output import warn
from uncertainty_guard.core.errors import InputError, SettingsError

_COMMANDS = (demo, ask, score, audit, label, evaluate, calibrate, export, cost)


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
    with _stop_signals() as received:
        try:
            status: int = options.run(options)
        except (Exception, KeyboardInterrupt) as error:
            # A library may turn Ctrl-C into an error of its own.
            if not received and not isinstance(error, KeyboardInterrupt):
                return _failed(error)
            warn("\nStopped. No unfinished file was kept.")
            status = 128 + signal.SIGINT
    return 128 + received[0] if received else status


def _failed(error: Exception) -> int:
    if isinstance(error, OSError) and error.filename:
        warn(f"error: {error.filename}: {error.strerror}")
    elif isinstance(error, InputError | SettingsError | OSError):
        warn(f"error: {error}")
    else:
        raise error
    return 2


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """SIGTERM stops a command as Ctrl-C does, so that it cleans up after itself."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    may_listen = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if may_listen else ()
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
