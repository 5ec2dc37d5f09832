"""Reads Python by its syntax tree, without its docstrings, type hints and local names."""

from __future__ import annotations

import ast
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from uncertainty_guard.programs.program import Program

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)
_LOCAL = "%"
"""Starts the numbers that stand for local names. No real name can."""

_FILE = "<uncertainty-guard>"
# The parser warns of escapes such as "\d". This silences it only for the code that we read.
warnings.filterwarnings("ignore", module=_FILE)


def parse_python(text: str) -> ast.Module | None:
    try:
        return ast.parse(textwrap.dedent(text.strip("\n")), _FILE)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def read_python(text: str) -> Program | None:
    if (tree := parse_python(text)) is None:
        return None
    try:
        _strip(tree)
        _rename(tree, {}, depth=0)
        tokens = tuple(_tokens(tree))
    except RecursionError:
        return None
    # One more variable shifts every later number, which is no larger a change for that.
    parts = tuple(_LOCAL if token.startswith(f"'{_LOCAL}") else token for token in tokens)
    return Program("python", tokens, tuple(one for one in parts if one not in ("(", ")")))


def _strip(tree: ast.Module) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = [one for one in node.body if not _does_nothing(one)]
        # A decorator may read the hints, as a web framework does.
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and not node.decorator_list:
            node.returns = None
            for argument in ast.walk(node.args):
                if isinstance(argument, ast.arg):
                    argument.annotation = None


def _does_nothing(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Constant) and isinstance(statement.value.value, str)
    return isinstance(statement, ast.ImportFrom) and statement.module == "typing"


def _rename(scope: ast.AST, outer: Mapping[str, str], depth: int) -> None:
    nodes = list(_within(scope))
    own = {name: f"{_LOCAL}{depth}.{n}" for n, name in enumerate(_local_names(scope, nodes))}
    names = {**outer, **own}
    for node in nodes:
        field = {ast.Name: "id", ast.arg: "arg"}.get(type(node), "name")
        if isinstance(
            node, ast.Name | ast.arg | ast.ExceptHandler | ast.FunctionDef
        ) and not isinstance(scope, ast.ClassDef):
            setattr(node, field, names.get(getattr(node, field), getattr(node, field)))
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.Nonlocal | ast.Global):
            node.names = [names.get(name, name) for name in node.names]
        if isinstance(node, _SCOPES):
            _rename(node, names, depth + 1)


def _within(scope: ast.AST) -> Iterator[ast.AST]:
    """The nodes of one scope, in order. A scope inside it is given, but not entered."""
    for child in ast.iter_child_nodes(scope):
        yield child
        if not isinstance(child, _SCOPES):
            yield from _within(child)


def _local_names(scope: ast.AST, nodes: Sequence[ast.AST]) -> list[str]:
    if isinstance(scope, ast.ClassDef):
        return []
    bound = [node.arg for node in nodes if isinstance(node, ast.arg)]
    bound += [n.id for n in nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)]
    bound += [node.name for node in nodes if isinstance(node, ast.ExceptHandler) and node.name]
    if isinstance(scope, ast.Module):
        own = _scripts_own(scope)
        return [name for name in dict.fromkeys(bound) if name in own]
    bound += [node.name for node in nodes if isinstance(node, ast.FunctionDef)]
    shared = {name for n in nodes if isinstance(n, ast.Global | ast.Nonlocal) for name in n.names}
    return [name for name in dict.fromkeys(bound) if name not in shared]


def _scripts_own(module: ast.Module) -> set[str]:
    """Names that are set and then used. One that is only set, as in `DEBUG = True`, is a target."""
    seen, given, read = set[str](), set[str](), set[str]()
    for statement in module.body:
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        loaded = {node.id for node in names if isinstance(node.ctx, ast.Load)}
        # In `total += 1`, the name has come from outside unless it was set before.
        if isinstance(statement, ast.AugAssign | ast.Delete):
            given |= {node.id for node in names} - seen
        elif isinstance(statement, ast.Assign):
            given |= loaded - seen
        elif isinstance(statement, ast.For):
            read |= {node.id for node in ast.walk(statement.target) if isinstance(node, ast.Name)}
        seen |= {node.id for node in names}
        read |= loaded
    return read - given


def _tokens(node: Any) -> Iterator[str]:
    if isinstance(node, list):
        yield "("
        for item in node:
            yield from _tokens(item)
        yield ")"
    elif isinstance(node, ast.AST):
        yield type(node).__name__
        for field, value in ast.iter_fields(node):
            if field not in ("ctx", "kind", "type_comment", "type_ignores"):
                yield from _tokens(value)
    else:
        yield repr(node)
