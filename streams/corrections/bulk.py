"""Writes many rows at once. The ORM needs about ten times as long, and every run waits for these transactions."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Model, QuerySet

T = TypeVar("T")
Row = Sequence[Any]

ROWS_AT_ONCE = 10_000


def batches(items: Iterable[T], size: int = ROWS_AT_ONCE) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


@contextmanager
def many_objects() -> Iterator[None]:
    """Pauses the collector, which would walk the growing heap again and again and find no cycle to free."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def insert(model: type[Model], columns: Sequence[str], rows: Iterable[Row], **shared: Any) -> None:
    """`rows` hold text, integers and None. The other fields get the `shared` values, or their defaults."""
    others = _other_values(model, columns, shared)
    same = tuple(others.values())
    _add(model._meta.db_table, [*columns, *others], ((*row, *same) for row in rows))


def insert_for_each(model: type[Model], column: str, parents: QuerySet[Any], **shared: Any) -> None:
    """Rows that differ only in the parent that `column` points to. The database makes them by itself."""
    others = _other_values(model, [column], shared)
    ids, parameters = parents.order_by().values("id").query.sql_with_params()
    names, places = ", ".join(map(connection.ops.quote_name, [column, *others])), ", %s" * len(others)
    with connection.cursor() as cursor:
        statement = f"insert into {model._meta.db_table} ({names}) select id{places} from ({ids}) as parents"
        cursor.execute(statement, [*others.values(), *parameters])


def update(model: type[Model], columns: Sequence[str], rows: Sequence[Row]) -> None:
    """Each row holds the values of the columns, and then the id."""
    if not rows:
        return
    table, names = model._meta.db_table, list(map(connection.ops.quote_name, columns))
    setting, first = f"update {table} set {', '.join(f'{name} = %s' for name in names)}", rows[0][:-1]
    with connection.cursor() as cursor:
        if all(row[:-1] == first for row in rows):
            cursor.execute(f"{setting} where id in ({','.join(f'{row[-1]:d}' for row in rows)})", first)
            return
        if connection.vendor != "postgresql":
            cursor.executemany(f"{setting} where id = %s", rows)
            return
        cursor.execute(f"create temporary table new_values as select {', '.join(names)}, id from {table} limit 0")
        _add("new_values", [*columns, "id"], rows)
        assignments = ", ".join(f"{name} = new_values.{name}" for name in names)
        cursor.execute(f"update {table} set {assignments} from new_values where {table}.id = new_values.id")
        cursor.execute("drop table new_values")


def _other_values(model: type[Model], columns: Sequence[str], shared: dict[str, Any]) -> dict[str, Any]:
    template, values = model(**shared), {}
    for field in model._meta.fields:
        if field.column not in columns and not field.primary_key:
            value = field.get_db_prep_save(getattr(template, field.attname), connection)
            values[field.attname] = value if value is None or isinstance(value, int) else str(value)
    return values


def _add(table: str, columns: Sequence[str], rows: Iterable[Row]) -> None:
    names = ", ".join(map(connection.ops.quote_name, columns))
    with connection.cursor() as cursor:
        if connection.vendor != "postgresql":
            places = ", ".join(["%s"] * len(columns))
            cursor.executemany(f"insert into {table} ({names}) values ({places})", list(rows))
            return
        with connection.wrap_database_errors, cursor.copy(f"copy {table} ({names}) from stdin") as copy:
            for row in rows:
                copy.write_row(row)
