"""Reads a program, fenced or bare, with the reader for its language."""

from __future__ import annotations

import re
from collections.abc import Callable

from uncertainty_guard.programs.program import Program, distance
from uncertainty_guard.programs.python import read_python
from uncertainty_guard.programs.recognition import language_of_program
from uncertainty_guard.programs.shell import read_shell
from uncertainty_guard.programs.tokens import read_tokens

_FENCED = re.compile(
    r"\s*```([\w+#-]*)[ \t]*\n(.*?)(?:\n?[ \t]*```\s*)?|\s*`([^`\n]+)`\s*", re.DOTALL
)
_INLINE = re.compile(r"(?<!`)`([^`\n]{3,500})`(?!`)")
_LANGUAGES = {
    **dict.fromkeys(
        ("sql", "sqlite", "mysql", "postgres", "postgresql", "psql", "tsql", "plsql"), "sql"
    ),
    **dict.fromkeys(("python", "python3", "py"), "python"),
    **dict.fromkeys(("shell", "sh", "bash", "zsh", "console"), "shell"),
}
_LONGEST_PARSED = 50_000

Reader = Callable[[str, str | None], Program]


def read_program(text: str, language: str | None = None) -> Program:
    """A program that does not parse is compared by its tokens."""
    text, named = unfenced(text)
    language = _LANGUAGES.get(named, named) or language_of_program(text) or language or ""
    program = None
    if language == "sql" and len(text) <= _LONGEST_PARSED:
        from uncertainty_guard.programs.sql import read_sql

        program = read_sql(text)
    elif language in ("python", "") and len(text) <= _LONGEST_PARSED:
        program = read_python(text)
    return program or (read_shell(text) if language == "shell" else read_tokens(text, language))


def program_distance(
    ours: str, theirs: str, language: str | None = None, read: Reader = read_program
) -> float:
    """Where only one of two texts shows its language, both are read in that one."""
    first, second = read(ours, language), read(theirs, language)
    if first.language == second.language:
        return distance(first, second)
    alike = [(first, read(theirs, first.language)), (read(ours, second.language), second)]
    return min(distance(*pair) for pair in alike)


def unfenced(text: str) -> tuple[str, str]:
    """The code, and the language that its fence names."""
    found = _FENCED.fullmatch(text := text.replace("\r\n", "\n"))
    return (found[2] or found[3] or "", (found[1] or "").lower()) if found else (text, "")


def inline_programs(text: str) -> list[str]:
    """The commands and queries that a sentence holds between backticks."""
    return [code for code in _INLINE.findall(text) if language_of_program(code)]
