"""Output for people: results on standard output, warnings and progress on standard error."""

from __future__ import annotations

import json
import re
import sys
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Escape what a terminal would obey instead of showing."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def say(text: str = "") -> None:
    print(_for(sys.stdout, text), flush=True)


def say_json(data: Any) -> None:
    is_utf_8 = _encoding(sys.stdout).replace("-", "").lower() == "utf8"
    say(json.dumps(data, ensure_ascii=not is_utf_8, allow_nan=False, indent=2))


def warn(text: str) -> None:
    print(_for(sys.stderr, text), file=sys.stderr)


def progress() -> Progress:
    console = Console(stderr=True)
    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    )


def _for(stream: Any, text: str) -> str:
    """The text made safe for `stream`, with escapes for characters that its encoding lacks."""
    return printable(text).encode(_encoding(stream), "backslashreplace").decode(_encoding(stream))


def _encoding(stream: Any) -> str:
    return getattr(stream, "encoding", None) or "utf-8"
