"""Reads SQL in any common dialect, and puts it in one canonical form.

Only what provably has the same effect is made equal. The form is the tree itself, since writing
SQL loses what the dialect lacks.
"""

from __future__ import annotations

import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from uncertainty_guard.programs.program import Program
from uncertainty_guard.programs.sql_names import OWNER, remove_local_names

_DIALECTS = ("", "postgres", "mysql", "sqlite", "tsql", "bigquery", "snowflake", "oracle")
_STATEMENTS = (exp.Query, exp.DML, exp.DDL, exp.Drop, exp.Alter, exp.TruncateTable)
_MIRRORED = {exp.LT: exp.GT, exp.LTE: exp.GTE}
_CLAUSES = (exp.Where, exp.Group, exp.Having, exp.Order, exp.Limit, exp.Join, exp.From)
_CONDITIONS = (exp.Where, exp.Having, exp.Join, exp.If)
_QUOTED = r"""'(?:[^']|'')*'|"[^"]*"|`[^`]*`"""
# MySQL runs what stands in a /*! comment.
_TOKEN = re.compile(rf"(--.*|/\*(?!M?!)(?s:.*?)\*/)|({_QUOTED}|:\w+)|(\w+|\S)")
_PLACEHOLDER = re.compile(rf"{_QUOTED}|--.*|/\*(?s:.*?)\*/|(\?|%s)(?!\w)")

# sqlglot logs each statement that it does not know, and Python would print that, with the text.
_is_ours: ContextVar[bool] = ContextVar("reading_sql", default=False)
logging.getLogger("sqlglot").addFilter(lambda _: not _is_ours.get())


def read_sql(text: str) -> Program:
    """What no dialect reads whole is compared by its tokens."""
    ours = _is_ours.set(True)
    try:
        numbered = _with_placeholders_numbered(text)
        dialect, parsed = _parse(numbered)
        if trees := [_canonical(tree, numbered) for tree in parsed]:
            tokens = [token for tree in trees for token in _form(tree)]
            if "nulls" in _tokens(text):
                # The tree fills in the dialect's own order of NULLs, as if it had been written.
                tokens.append(f"nulls in {dialect}")
            columns = (column for tree in trees for column in _columns(tree))
            return Program(
                "sql",
                tokens=tuple(tokens),
                parts=tuple(sorted(part for tree in trees for part in _parts(tree))),
                owners=tuple(column.meta.get(OWNER, "") for column in columns),
            )
    except (SqlglotError, RecursionError):
        pass
    finally:
        _is_ours.reset(ours)
    return Program("sql", tuple(_tokens(text.rstrip().removesuffix(";"))))


def _tokens(text: str) -> list[str]:
    return [exact or word.lower() for remark, exact, word in _TOKEN.findall(text) if not remark]


def _with_placeholders_numbered(text: str) -> str:
    """They are bound by position, which sorting would lose."""
    numbers = itertools.count(1)
    return _PLACEHOLDER.sub(lambda one: f" :_{next(numbers)}" if one[1] else one[0], text)


def _parse(text: str) -> tuple[str, list[Any]]:
    # The default dialect would read T-SQL's [name] as an array.
    has_brackets = re.search(r"[\s.,(]\[[A-Za-z_][\w ]*\]", text)
    for dialect in ("tsql", *_DIALECTS) if has_brackets else _DIALECTS:
        with suppress(SqlglotError, ValueError, AttributeError, IndexError):
            trees = sqlglot.parse(text, read=dialect)
            trees = [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]
            are_statements = trees and all(isinstance(tree, _STATEMENTS) for tree in trees)
            if are_statements and _is_read_whole(text, trees, dialect):
                return dialect, trees
    return "", []


def _is_read_whole(text: str, trees: list[Any], dialect: str) -> bool:
    """A parser passes over some words, such as NULLS FIRST where that is its default."""
    written = ";".join(tree.sql(dialect, comments=False) for tree in trees)
    given, kept = (
        Counter(re.findall(r"\w+", " ".join(_tokens(one)).lower())) for one in (text, written)
    )
    return not given - kept


def _canonical(tree: Any, text: str) -> Any:
    remove_local_names(tree, text)
    # Children first, so that each is in its final form when its parent sorts it.
    for node in reversed(list(tree.walk())):
        if (rewritten := _rewritten(node)) is not node:
            node.replace(rewritten)
    return tree


def _rewritten(node: Any) -> Any:
    """One spelling for forms that mean the same."""
    if isinstance(node, exp.Paren) and (
        isinstance(node.this, exp.Column | exp.Literal) or _is_a_condition(node)
    ):
        return node.this
    if isinstance(node, exp.Between) and _is_a_plain_range(node):
        low, high = node.args["low"], node.args["high"]
        bounds = (
            exp.GTE(this=node.this.copy(), expression=low),
            exp.GTE(this=high, expression=node.this),
        )
        return _joined(exp.And, bounds)
    # A chain is sorted once, at its top.
    if isinstance(node, exp.And | exp.Or) and not node.same_parent and _is_a_condition(node):
        return _joined(type(node), node.flatten(unnest=False))
    if type(node) in _MIRRORED:
        return _MIRRORED[type(node)](this=node.expression, expression=node.this)
    if isinstance(node, exp.EQ | exp.NEQ) and _is_a_condition(node):
        first, second = sorted((node.this, node.expression), key=_order)
        return type(node)(this=first, expression=second)
    if _is_unordered(node):
        node.set("expressions", sorted(node.expressions, key=_order))
    elif isinstance(node, exp.Ordered):
        node.set("desc", node.args.get("desc") or None)
    elif isinstance(node, exp.Join) and node.kind == ("OUTER" if node.side else "INNER"):
        node.set("kind", None)
    elif isinstance(node, exp.Count) and node.this and node.this.is_int:
        node.set("this", exp.Star())
    elif isinstance(node, exp.Anonymous) and isinstance(node.this, str):
        node.set("this", node.this.lower())
    elif isinstance(node, exp.Select):
        _sort_inner_joins(node)
    return node


def _is_a_condition(node: Any) -> bool:
    """Anywhere else, `a = b` may be an assignment."""
    while isinstance(node.parent, exp.Connector | exp.Not | exp.Paren):
        node = node.parent
    return isinstance(node.parent, _CONDITIONS)


def _is_a_plain_range(between: Any) -> bool:
    """Anything but a column might give another value the second time."""
    return isinstance(between.this, exp.Column) and not between.args.get("symmetric")


def _is_unordered(node: Any) -> bool:
    if isinstance(node, exp.Group):
        # WITH ROLLUP makes its subtotals from the right.
        return _arguments_of(node) == {"expressions"} and not node.find(exp.Rollup)
    if isinstance(node, exp.Update):
        # MySQL assigns from the left, and a later assignment sees an earlier one.
        names = [{column.name for column in one.find_all(exp.Column)} for one in node.expressions]
        is_plain = not any(one.find(exp.PropertyEQ, exp.Anonymous) for one in node.expressions)
        return is_plain and sum(map(len, names)) == len(set().union(*names))
    return isinstance(node, exp.In)


def _arguments_of(node: Any) -> set[str]:
    return {name for name, value in node.args.items() if value}


def _joined(kind: Any, conditions: Iterable[Any]) -> Any:
    return _balanced(kind, sorted(conditions, key=_order))


def _balanced(kind: Any, conditions: list[Any]) -> Any:
    """A long chain would be too deep to recurse into."""
    if len(conditions) == 1:
        return conditions[0]
    half = len(conditions) // 2
    return kind(
        this=_balanced(kind, conditions[:half]), expression=_balanced(kind, conditions[half:])
    )


def _sort_inner_joins(select: Any) -> None:
    """Their order changes no row, and their conditions may as well stand in WHERE."""
    joins, start = (
        select.args.get("joins") or [],
        select.args.get("from_") or select.args.get("from"),
    )
    is_plain = all(_arguments_of(join) <= {"this", "on"} for join in joins)
    if not (joins and start and is_plain) or any(one.is_star for one in select.expressions):
        return
    conditions = [join.args.get("on") for join in joins] + [
        getattr(select.args.get("where"), "this", None)
    ]
    flat = [
        c
        for one in conditions
        if one
        for c in (one.flatten(unnest=False) if isinstance(one, exp.And) else [one])
    ]
    first, *rest = sorted([start.this, *(join.this for join in joins)], key=_order)
    start.set("this", first)
    select.set("joins", [exp.Join(this=table) for table in rest])
    select.set("where", exp.Where(this=_joined(exp.And, flat)) if flat else None)


def _order(node: Any) -> tuple[list[str], list[str]]:
    return list(_form(node)), [column.meta.get(OWNER, "") for column in _columns(node)]


def _form(node: Any) -> Iterator[str]:
    if not isinstance(node, exp.Expression):
        yield repr(node)
        return
    yield f"({node.key}"
    for name, value in _children(node):
        yield f"{name}="
        yield from _form(value)
    yield ")"


def _columns(node: Any) -> Iterator[Any]:
    """In the order of `_form`."""
    if isinstance(node, exp.Column):
        yield node
    if isinstance(node, exp.Expression):
        for _, value in _children(node):
            yield from _columns(value)


def _children(node: Any) -> Iterator[tuple[str, Any]]:
    for name, value in sorted(node.args.items()):
        if value is not None:
            yield from ((name, one) for one in (value if isinstance(value, list) else [value]))


def _parts(tree: Any) -> Iterator[str]:
    """Each table, column, value and operator, with the clause that it stands in."""
    for node in tree.walk():
        if not isinstance(node, exp.Identifier | exp.Paren):
            clause = node.find_ancestor(*_CLAUSES)
            is_leaf = isinstance(node, exp.Column | exp.Table | exp.Literal)
            place = "" if isinstance(node, exp.Table) or not clause else clause.key
            yield f"{place} {node.name if is_leaf else node.key}"
