"""Takes a statement's own names out of its tree, wherever that provably changes nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from sqlglot import exp

OWNER = "owner"
"""Where a column's `meta` holds its table, if naming that table was optional."""
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Like, exp.ILike, exp.In)
_STATEMENTS = (exp.Select, exp.Update, exp.Delete, exp.Insert, exp.Merge)
# A dialect that lacks one of these reads `UPDATE ONLY orders` as a table with an alias.
_MODIFIERS = {"only", "ignore", "low_priority", "quick"}


def remove_local_names(tree: Any, text: str) -> None:
    """`text` is what the tree was parsed from."""
    only_reads = isinstance(tree, exp.Query) and not tree.find(exp.DML, exp.Into)
    if only_reads:
        _read_quoted_values(tree, text)
    for name in tree.find_all(exp.Identifier):
        if not _is_in_double_quotes(name, text):
            name.set("this", name.name.lower())
        name.set("quoted", None)
    if only_reads:
        _number_ctes(tree)
    _name_tables(tree, text)
    if only_reads and isinstance(tree, exp.Select):
        _drop_output_names(tree, text)


def _is_in_double_quotes(name: Any, text: str) -> bool:
    return "start" in name.meta and text[name.meta["start"]] == '"'


def _read_quoted_values(query: Any, text: str) -> None:
    """SQLite and MySQL take "France" for a string, unless a column has that name."""
    values, names = [], set()
    for column in query.find_all(exp.Column):
        is_compared = isinstance(column.parent, _COMPARISONS) and column.arg_key != "this"
        if is_compared and not column.table and _is_in_double_quotes(column.this, text):
            values.append(column)
        else:
            names.add(column.name.lower())
    for value in values:
        if value.name.lower() not in names:
            value.replace(exp.Literal.string(value.name))


def _number_ctes(query: Any) -> None:
    numbers = {id(cte): f"#{n}" for n, cte in enumerate(query.find_all(exp.CTE, bfs=False))}
    for table in query.find_all(exp.Table):
        cte = next((one for one in _ctes_seen_from(table) if one.alias == table.name), None)
        if cte and not table.db:
            table.meta["written"] = table.name
            table.set("this", exp.Identifier(this=numbers[id(cte)]))
    for cte in query.find_all(exp.CTE):
        cte.args["alias"].set("this", exp.Identifier(this=numbers[id(cte)]))


def _ctes_seen_from(node: Any) -> Iterator[Any]:
    """Within its own body, a CTE's name is still that of the real table."""
    while parent := node.parent:
        if isinstance(parent, exp.With):
            yield from parent.expressions[: None if parent.args.get("recursive") else node.index]
        elif not isinstance(node, exp.With):
            yield from getattr(parent, "ctes", ())
        node = parent


def _name_tables(tree: Any, text: str) -> None:
    """Each alias gives way to its table's name."""
    qualifiers = {column.table for column in tree.find_all(exp.Column)}
    # As in `DELETE o FROM orders o`, or `to_json(o)`.
    used_alone = {
        name.name
        for name in tree.find_all(exp.Identifier)
        if name.arg_key != "table" and not isinstance(name.parent, exp.TableAlias)
    }
    uses: Counter[tuple[int, str]] = Counter()
    names: dict[tuple[int, str], str] = {}
    for source in list(_sources(tree)):
        scope, alias = id(next(_statements_around(source), None)), source.args.get("alias")
        written = source.alias or source.meta.get("written") or source.name
        base = source.name if isinstance(source, exp.Table) else source.key
        if alias and (
            alias.columns
            or written in used_alone
            or base in _MODIFIERS
            or not _is_only_a_name(alias.this, text, written in qualifiers)
        ):
            names[scope, written] = f"as {written}"
            continue
        uses[scope, base] += 1
        names[scope, written] = name = f"{base}#{uses[scope, base]}"
        source.set("alias", exp.TableAlias(this=name) if uses[scope, base] > 1 else None)
    for column in list(tree.find_all(exp.Column)):
        for depth, statement in enumerate(_statements_around(column)):
            if not column.db and (table := names.get((id(statement), column.table))):
                _qualify(column, table, statement, depth)
                break


def _sources(tree: Any) -> Iterator[Any]:
    for node in tree.walk(bfs=False):
        has_alias = isinstance(node.args.get("alias"), exp.TableAlias)
        if isinstance(node, exp.Table) or (has_alias and not isinstance(node, exp.CTE)):
            yield node


def _qualify(column: Any, table: str, statement: Any, depth: int) -> None:
    """A bare name means the nearest column of that name, so only the nearest table is optional."""
    joins = statement.args.get("joins") or ()
    merges_columns = any(join.args.get("using") or join.method for join in joins)
    is_shadowed = any(
        one.alias == column.name and one.this is not column for one in statement.expressions
    )
    is_alone = isinstance(statement, exp.Select) and not (joins or statement.args.get("laterals"))
    if column.is_star and is_alone and not depth and column.parent is statement:
        column.replace(column.this)
    elif depth or merges_columns or is_shadowed or column.is_star:
        column.set("table", exp.Identifier(this=f"{table}^{depth}"))
    else:
        column.set("table", None)
        column.meta[OWNER] = table


def _is_only_a_name(alias: Any, text: str, is_used: bool) -> bool:
    """What a dialect does not know, it takes for an alias: `v:salary`, `t@prod`, `t FINAL`."""
    if not isinstance(alias, exp.Identifier) or "start" not in alias.meta:
        return False
    before = text[: alias.meta["start"]]
    return before[-1].isspace() and (is_used or before.rsplit(None, 1)[-1].lower() == "as")


def _statements_around(node: Any) -> Iterator[Any]:
    while node := node.find_ancestor(*_STATEMENTS):
        yield node


def _drop_output_names(select: Any, text: str) -> None:
    """A result's headings change no row, but other clauses may use them, or their numbers."""
    outputs = [one.unalias() for one in select.expressions]
    named = {one.alias: one.this for one in select.expressions if isinstance(one, exp.Alias)}
    in_tables = {column.name for one in outputs for column in one.find_all(exp.Column)}
    has_numbers = not any(one.is_star for one in outputs)
    used = set()
    for clause in filter(None, map(select.args.get, ("order", "group", "having"))):
        for node in list(clause.find_all(exp.Column, exp.Literal)):
            is_sort_key = isinstance(node.parent, exp.Ordered) and node.parent.parent is clause
            is_group_key = node.parent is clause and isinstance(clause, exp.Group)
            if node.is_int and has_numbers and (is_sort_key or is_group_key):
                if 1 <= int(node.name) <= len(outputs):
                    node.replace(outputs[int(node.name) - 1].copy())
            elif _is_bare(node) and node.name in named and node.parent_select is select:
                # Anywhere but as a sort key, a table's column goes before a heading.
                is_a_column = node.name in in_tables or node.find_ancestor(exp.AggFunc)
                if is_sort_key or not is_a_column:
                    used.add(node.name)
                    node.replace(named[node.name].copy())
    for output in [one for one in select.expressions if isinstance(one, exp.Alias)]:
        is_needed = any(
            _is_bare(one)
            and one.name == output.alias
            and one.find_ancestor(exp.Alias) is not output
            for one in select.find_all(exp.Column)
        )
        if not is_needed and _is_only_a_name(output.args["alias"], text, output.alias in used):
            output.replace(output.this)


def _is_bare(node: Any) -> bool:
    return isinstance(node, exp.Column) and not node.table and OWNER not in node.meta
