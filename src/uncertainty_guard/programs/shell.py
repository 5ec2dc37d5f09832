"""Reads shell commands by their words."""

from __future__ import annotations

import re
import shlex

from uncertainty_guard.programs.program import Program

_PIECE = re.compile(
    r"""\#[^\n]*|(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\s;&|<>()])+|&&|\|\||>>|<<|[;&|<>()\n]""",
    re.DOTALL,
)
_EXPANDS = re.compile(r"[$`*?~\[{!;&|<>()#]")
_PROMPT = re.compile(r"(?m)^\s*\$ ")
_GOES_ON = ("&&", "||", "|", ";", "(")


def read_shell(text: str) -> Program:
    tokens: list[str] = []
    text, last_end = _PROMPT.sub("", text).replace("\\\n", " "), -1
    for found in _PIECE.finditer(text):
        piece = ";" if found[0] == "\n" else found[0]
        if piece.startswith("#") or (piece == ";" and (not tokens or tokens[-1] in _GOES_ON)):
            continue
        # In `2>log` the number names a stream, and in `2 > log` it is an argument.
        if piece in ("<", ">", ">>") and last_end == found.start() and tokens[-1].isdecimal():
            piece = tokens.pop() + piece
        tokens.append(_unquoted(piece))
        last_end = found.end()
    return Program("shell", tuple(tokens[:-1] if tokens[-1:] == [";"] else tokens))


def _unquoted(word: str) -> str:
    """Quotes matter only around what the shell would expand, as in `rm "*"`."""
    if _EXPANDS.search(word):
        return word
    try:
        return "".join(shlex.split(word))
    except ValueError:
        return word
