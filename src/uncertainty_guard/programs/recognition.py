"""Tells a program from prose, where no code fence says which it is."""

from __future__ import annotations

import ast
import re

from uncertainty_guard.programs.python import parse_python

_SQL = re.compile(
    r"(?:\s|--[^\n]*\n|/\*.{0,500}?\*/|\(){0,200}+(?:select\s.{1,2000}?\bfrom|select\s+(?:\w+\(|\d+\s*;?\s*$)"
    r"|with\s+(?:recursive\s+)?\S+\s+as\s*\(|insert\s+into|update\s+\S+(?:\s+\w+){0,2}\s+set\b|delete\s+from"
    r"|(?:create|alter|drop|truncate)\s+(?:\w+\s+){0,3}?(?:table|view|index|database|schema)\b|merge\s+into)",
    re.IGNORECASE | re.DOTALL,
)
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|--\s[^\n]*|\s#\s[^\n]*""")
_WORDS_OF_PROSE = re.compile(
    r"\b(?:the|an|my|your|our|this|these|please)\s|\w[.?!]$", re.IGNORECASE
)
_SHELL_SYNTAX = re.compile(
    r"\s--?[A-Za-z]|&&|\s\|\s|\s\d?>>?\s?[/\w]|\$[({A-Za-z]|\s(?:~|\.{0,2})/\w|\s\*"
)
_COMMAND = re.compile(r"\s*(?:#[^\n]*\n\s*)*(?:\$ )?(?:\w+=\S+ )*([a-z./~][\w./~+-]*)(?<!\.)\s+\S")
# No sentence starts with these.
_PROGRAMS = frozenset(
    [
        "ansible",
        "apt",
        "apt-get",
        "aws",
        "az",
        "brew",
        "cargo",
        "cd",
        "chmod",
        "chown",
        "conda",
        "cp",
        "curl",
        "docker",
        "docker-compose",
        "dotnet",
        "gcloud",
        "gh",
        "git",
        "gradle",
        "grep",
        "helm",
        "journalctl",
        "kubectl",
        "ln",
        "ls",
        "mkdir",
        "mv",
        "mvn",
        "mysql",
        "npm",
        "npx",
        "pip",
        "pip3",
        "pkill",
        "pnpm",
        "podman",
        "psql",
        "pytest",
        "rm",
        "rmdir",
        "rsync",
        "scp",
        "sed",
        "ssh",
        "sudo",
        "systemctl",
        "terraform",
        "uv",
        "wget",
        "yarn",
        "yum",
    ]
)
_BLOCKS = (
    ast.FunctionDef,
    ast.AsyncFunctionDef,
    ast.ClassDef,
    ast.For,
    ast.While,
    ast.With,
    ast.Try,
)
_C_LIKE = re.compile(
    r"[;{]\s*\n.*[;}]\s*$|^\s*(?:const|let|var|function)\s+\w+\s*[=(].*[;})]\s*$", re.DOTALL
)
_LONGEST_PROGRAM = 50_000


def language_of_program(text: str) -> str | None:
    """None unless the whole text is plainly a program."""
    if len(text) > _LONGEST_PROGRAM:
        return None
    unquoted = _QUOTED.sub("''", text).strip()
    is_prose = _WORDS_OF_PROSE.search(unquoted) is not None
    if _SQL.match(text) and (text.lstrip()[:4].isupper() or (not is_prose and _is_sql(text))):
        return "sql"
    if re.search(r"[(=:\n]", text) and (tree := parse_python(text)) and _does_something(tree, text):
        return "python"
    command = None if is_prose else _COMMAND.match(text)
    if command and (command[1] in _PROGRAMS or _SHELL_SYNTAX.search(unquoted)):
        return "shell"
    return (
        "javascript"
        if _C_LIKE.search(text) and "(" in text and text.lstrip()[0] not in "{["
        else None
    )


def _is_sql(text: str) -> bool:
    from uncertainty_guard.programs.sql import read_sql

    return read_sql(text) is not None


def _does_something(tree: ast.Module, text: str) -> bool:
    """Much that is no program parses as Python, such as "Paris (France)" and "x = 7"."""
    for node in ast.walk(tree):
        if isinstance(node, _BLOCKS) or (
            isinstance(node, ast.Import | ast.ImportFrom) and len(tree.body) > 1
        ):
            return True
        if isinstance(node, ast.Return) and not isinstance(node.value, ast.Name | None):
            return True
        if isinstance(node, ast.Call) and not re.search(r"\w \(", text):
            is_printed = isinstance(node.func, ast.Name) and node.func.id == "print"
            if node.keywords or is_printed or isinstance(node.func, ast.Attribute):
                return True
    return False
