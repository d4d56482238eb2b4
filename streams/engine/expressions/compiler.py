"""Turns a user's SQL into the SQL that runs: checked, with `$date` filled in, and exact on decimals."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from streams.engine.contract import Context, StepFailure
from streams.engine.duck import quote
from streams.engine.expressions.binding import Columns, examine, stand_in
from streams.engine.expressions.rules import read_expression, read_query, tables_read
from streams.engine.expressions.settling import settle
from streams.engine.expressions.syntax import (
    TOO_DEEP,
    BadSql,
    Node,
    cast,
    constant,
    expression_text,
    query_text,
    replaced,
    walk,
    workbench,
)

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class CompiledQuery:
    sql: str
    names: list[str]  # Of its columns, as the user's own SQL would name them.


def compile_expression(sql: str, columns: Columns | pa.Schema, context: Context) -> str:
    """SQL in brackets, over unqualified columns. `columns` maps each name to its DuckDB type."""
    return _compile(sql, columns, context)[0]


def expression_type(sql: str, columns: Columns | pa.Schema, context: Context) -> str:
    return _compile(sql, columns, context)[1]


def compile_condition(sql: str, columns: Columns | pa.Schema, context: Context) -> str:
    """As `compile_expression`, for SQL that must be true or false."""
    text, kind = _compile(sql, columns, context)
    if kind != "BOOLEAN":
        raise StepFailure(f"{_shown(sql)}: A condition is true or false, as `quantity > 0` is. This gives {kind}.")
    return text


def compile_query(sql: str, tables: Mapping[str, Columns], context: Context) -> CompiledQuery:
    with _explained(""):
        given = {name.lower() for name in tables}
        for name in tables_read(sql):
            if name.lower() not in given:
                raise BadSql(f'The query reads "{name}", which is not among its inputs: {", ".join(tables) or "none"}.')
        known = list(dict.fromkeys(name for columns in tables.values() for name in columns))
        stand_ins = ", ".join(f"{quote(name)} AS ({stand_in(columns)})" for name, columns in tables.items())

        def bindable(tree: Node) -> str:
            return f"WITH {stand_ins} FROM ({query_text(tree)})" if tables else query_text(tree)

        tree = _with_date(read_query(sql), context)
        plain = bindable(tree)
        examine(plain, known)
        final = settle(tree, lambda trial: examine(bindable(trial), known))
        with workbench() as database:
            return CompiledQuery(query_text(final), database.sql(plain).columns)


def duck_types(schema: pa.Schema) -> dict[str, str]:
    with workbench() as database:
        return dict(zip(schema.names, map(str, database.from_arrow(schema.empty_table()).types), strict=True))


def _compile(sql: str, columns: Columns | pa.Schema, context: Context) -> tuple[str, str]:
    types = columns if isinstance(columns, Mapping) else duck_types(columns)
    with _explained(f"{_shown(sql)}: "):
        tree = _with_date(read_expression(sql, aggregates=True), context)
        names = {
            name.lower() for node in walk(tree) for name in (*node.get("column_names", ()), node.get("schema", ""))
        }
        used = {name: kind for name, kind in types.items() if name.lower() in names}
        # Grouping by every column lets aggregates and plain columns bind alike.
        source = f" FROM ({stand_in(used)}) GROUP BY {', '.join(map(quote, used))}" if used else ""
        final = settle(tree, lambda trial: examine(f"SELECT {expression_text(trial)}{source}", list(types)))
        text = f"({expression_text(final)})"
        with workbench() as database:
            kind = str(database.sql(f"SELECT {text}{source}").types[0])
    if kind in ("DOUBLE", "FLOAT") and tree["class"] != "COLUMN_REF":
        # A cast that must fail stands in for error(), which TRY() does not allow.
        failure = f"CAST('the result is ' || {text} || ', which is no finite number' AS {kind})"
        text = f"(CASE WHEN isfinite({text}) THEN {text} ELSE {failure} END)"
    return text, kind


def _with_date(tree: Node, context: Context) -> Node:
    """A copy of the tree with the business date for `$date`."""
    day = cast(constant("STRING", context.business_date.isoformat()), "DATE")

    def filled(node: Node) -> Node:
        if node.get("class") != "PARAMETER":
            return node
        return day | {"alias": node["alias"]} if "alias" in node else dict(day)

    return replaced(tree, filled)


def _shown(sql: str) -> str:
    text = " ".join(sql.split())
    return f"In `{text if len(text) <= 120 else text[:117] + '...'}`"


@contextmanager
def _explained(place: str) -> Iterator[None]:
    import duckdb

    try:
        yield
    except RecursionError:
        raise StepFailure(place + TOO_DEEP) from None
    except (BadSql, duckdb.Error) as error:
        raise StepFailure(place + str(error).partition("\n\nLINE")[0]) from None
