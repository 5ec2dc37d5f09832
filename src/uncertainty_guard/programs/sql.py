"""Reads SQL in any common dialect, and writes it in one canonical way."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import reduce
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from uncertainty_guard.programs.program import Program

_DIALECTS = ("", "postgres", "mysql", "sqlite", "tsql", "bigquery", "snowflake", "oracle")
_STATEMENTS = (exp.Query, exp.DML, exp.DDL, exp.Drop, exp.Alter, exp.TruncateTable)
_MIRRORED = {exp.LT: exp.GT, exp.LTE: exp.GTE}
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Like, exp.ILike, exp.In)
_CLAUSES = (exp.Where, exp.Group, exp.Having, exp.Order, exp.Limit, exp.Join, exp.From)
_TOKEN = re.compile(r"'(?:[^']|'')*'|\w+|\S")

# sqlglot logs each statement that it does not know, and Python would print that, with the text.
_is_ours: ContextVar[bool] = ContextVar("reading_sql", default=False)
logging.getLogger("sqlglot").addFilter(lambda _: not _is_ours.get())


def read_sql(text: str) -> Program | None:
    ours = _is_ours.set(True)
    try:
        trees = list(map(_canonical, _parse(text)))
        owners = tuple(column.table for tree in trees for column in tree.find_all(exp.Column))
        tokens = tuple(_TOKEN.findall(";".join(map(_unqualified, trees))))
        parts = tuple(sorted(part for tree in trees for part in _parts(tree)))
    except (SqlglotError, RecursionError):
        return None
    finally:
        _is_ours.reset(ours)
    return Program("sql", tokens, parts, owners) if trees else None


def _parse(text: str) -> list[Any]:
    # The default dialect would read T-SQL's [name] as an array.
    brackets_first = ("tsql",) * bool(re.search(r"[\s.,(]\[[A-Za-z_][\w ]*\]", text))
    for dialect in (*brackets_first, *_DIALECTS):
        with suppress(SqlglotError, ValueError, AttributeError, IndexError):
            trees = sqlglot.parse(text, read=dialect)
            trees = [tree for tree in trees if tree and not isinstance(tree, exp.Semicolon)]
            if trees and all(isinstance(tree, _STATEMENTS) for tree in trees):
                return trees
    return []


def _canonical(tree: Any) -> Any:
    for column in list(tree.find_all(exp.Column)):
        if _is_a_quoted_value(column):
            column.replace(exp.Literal.string(column.name))
    for node in tree.walk():
        node.comments = None
        if isinstance(node, exp.Identifier):
            node.set("this", node.name.lower())
            node.set("quoted", not node.name.isidentifier())
    _name_tables(tree)
    if isinstance(tree, exp.Query):
        _drop_output_names(tree)
    # Children first, so that each is in its final form when its parent sorts it.
    for node in reversed(list(tree.walk())):
        if (rewritten := _rewritten(node)) is not node:
            node.replace(rewritten)
    return tree


def _is_a_quoted_value(column: Any) -> bool:
    """SQLite and MySQL take "France" for a string where it is compared with something."""
    is_quoted = isinstance(column.this, exp.Identifier) and column.this.quoted and not column.table
    return bool(is_quoted and isinstance(column.parent, _COMPARISONS) and column.arg_key != "this")


def _name_tables(tree: Any) -> None:
    """Each alias gives way to its table's name, and each CTE's name to a number."""
    ctes = {cte.alias: f"_cte{n}" for n, cte in enumerate(tree.find_all(exp.CTE, bfs=False))}
    uses: Counter[tuple[int, str]] = Counter()
    names: dict[tuple[int, str], str] = {}
    sources = [
        one for one in tree.find_all(exp.Table, exp.Subquery, bfs=False) if one.alias_or_name
    ]
    for source in sources:
        base = ctes.get(source.name, source.name) if isinstance(source, exp.Table) else "_query"
        scope = id(_statement_of(source))
        # A table may be named again, beside itself or in a query within.
        before = sum(uses[id(outer), base] for outer in _statements_around(source))
        uses[scope, base] += 1
        names[scope, source.alias_or_name] = name = f"{base}_{before + 1}" if before else base
        if isinstance(source, exp.Table) and not source.db and source.name in ctes:
            source.set("this", exp.to_identifier(base))
        if not source.alias_column_names:
            source.set("alias", exp.TableAlias(this=exp.to_identifier(name)) if before else None)
    for cte in tree.find_all(exp.CTE):
        cte.args["alias"].set("this", exp.to_identifier(ctes[cte.alias]))
    for column in tree.find_all(exp.Column):
        found = (names.get((id(outer), column.table)) for outer in _statements_around(column))
        if column.table and (table := next(filter(None, found), None)):
            column.set("table", exp.to_identifier(table))


def _statements_around(node: Any) -> Iterator[Any]:
    while node := _statement_of(node):
        yield node


def _statement_of(node: Any) -> Any:
    return node.find_ancestor(exp.Select, exp.Update, exp.Delete, exp.Insert, exp.Merge)


def _drop_output_names(query: Any) -> None:
    """A result's headings change no row. ORDER BY may refer to them, by name or by number."""
    if not isinstance(query, exp.Select):
        return
    outputs = [one.unalias() for one in query.expressions]
    named = {one.alias: one.this for one in query.expressions if isinstance(one, exp.Alias)}
    for clause in filter(None, map(query.args.get, ("order", "group", "having"))):
        for node in list(clause.find_all(exp.Column, exp.Literal)):
            if isinstance(node, exp.Column) and not node.table and node.name in named:
                # In HAVING sum(total), `total` is the table's column even if a result has its name.
                if not node.find_ancestor(exp.AggFunc):
                    node.replace(named[node.name].copy())
            elif node.is_int and isinstance(node.parent, exp.Ordered | exp.Group):
                place = int(node.name) - 1
                node.replace(outputs[place].copy() if 0 <= place < len(outputs) else node)
    query.set("expressions", outputs)


def _rewritten(node: Any) -> Any:
    """One spelling for forms that mean the same."""
    if isinstance(node, exp.Paren) and not isinstance(node.this, exp.Binary):
        return node.this
    if isinstance(node, exp.Paren) and isinstance(
        node.parent, exp.Connector | exp.Where | exp.Join | exp.Having
    ):
        # `_joined` puts back the brackets that an OR needs within an AND.
        return node.this
    if isinstance(node, exp.Between) and not node.args.get("symmetric"):
        low, high = node.args["low"], node.args["high"]
        bounds = (
            exp.GTE(this=node.this.copy(), expression=low),
            exp.GTE(this=high, expression=node.this),
        )
        return _joined(exp.And, bounds)
    if isinstance(node, exp.And | exp.Or):
        return _joined(type(node), node.flatten())
    if type(node) in _MIRRORED:
        return _MIRRORED[type(node)](this=node.expression, expression=node.this)
    if isinstance(node, exp.EQ | exp.NEQ) and not isinstance(node.parent, exp.Update):
        first, second = sorted((node.this, node.expression), key=_order)
        return type(node)(this=first, expression=second)
    if isinstance(node, exp.In | exp.Group | exp.Update):
        node.set("expressions", sorted(node.expressions, key=_order))
    elif isinstance(node, exp.Ordered):
        node.set("desc", node.args.get("desc") or None)
    elif isinstance(node, exp.Join) and node.kind in ("INNER", "OUTER"):
        node.set("kind", None)
    elif isinstance(node, exp.Count) and node.this and node.this.is_int:
        node.set("this", exp.Star())
    elif isinstance(node, exp.Select):
        _sort_inner_joins(node)
    return node


def _joined(kind: Any, conditions: Iterable[Any]) -> Any:
    ordered = sorted(
        (one.unnest() if isinstance(one, exp.Paren) else one for one in conditions), key=_order
    )
    wrapped = [exp.Paren(this=one) if isinstance(one, exp.Connector) else one for one in ordered]
    return reduce(lambda left, right: kind(this=left, expression=right), wrapped)


def _sort_inner_joins(select: Any) -> None:
    """Their order changes no row, and their conditions may as well stand in WHERE."""
    joins, start = (
        select.args.get("joins") or [],
        select.args.get("from_") or select.args.get("from"),
    )
    is_plain = all({k for k, v in join.args.items() if v} <= {"this", "on"} for join in joins)
    if not (joins and start and is_plain) or any(one.is_star for one in select.expressions):
        return
    conditions = [join.args.get("on") for join in joins] + [
        getattr(select.args.get("where"), "this", None)
    ]
    flat = [
        c
        for one in conditions
        if one
        for c in (one.flatten() if isinstance(one, exp.And) else [one])
    ]
    first, *rest = sorted([start.this, *(join.this for join in joins)], key=_order)
    start.set("this", first)
    select.set("joins", [exp.Join(this=table) for table in rest])
    select.set("where", exp.Where(this=_joined(exp.And, flat)) if flat else None)


def _order(node: Any) -> tuple[str, str]:
    return _unqualified(node), node.sql()


def _unqualified(node: Any) -> str:
    """Tables are compared apart from this text, since one query may name them and another not."""
    copy = node.copy()
    for column in copy.find_all(exp.Column):
        column.set("table", None)
    return str(copy.sql())


def _parts(tree: Any) -> Iterator[str]:
    """Each table, column, value and operator, with the clause that it stands in."""
    for node in tree.walk():
        if not isinstance(node, exp.Identifier | exp.Paren):
            clause = node.find_ancestor(*_CLAUSES)
            is_leaf = isinstance(node, exp.Column | exp.Table | exp.Literal)
            place = "" if isinstance(node, exp.Table) or not clause else clause.key
            yield f"{place} {node.name if is_leaf else node.key}"
