"""Records as text, which is how rejects are kept, compared and corrected."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from streams.engine.contract import Json, Record
from streams.engine.execution.chunks import stacked
from streams.engine.execution.columns import is_text
from streams.engine.execution.database import Database

MOST_SHOWN = 5
LONGEST_SHOWN = 80


def as_text(database: Database, records: pa.Table) -> pa.Table:
    columns = [column.cast(pa.string()) if is_text(column.type) else column for column in records.columns]
    alike: dict[pa.DataType, list[int]] = {}
    for index, column in enumerate(columns):
        if column.type != pa.string():
            alike.setdefault(column.type, []).append(index)
    for indexes in alike.values():
        (texts,) = database.compute(pa.table({"v": stacked([columns[i] for i in indexes])}), ["CAST(v AS VARCHAR)"])
        for number, index in enumerate(indexes):
            columns[index] = texts.slice(number * len(records), len(records))
    return pa.table(columns, names=records.column_names)


def as_records(texts: pa.Table) -> list[Record]:
    names = texts.column_names
    return [dict(zip(names, row, strict=True)) for row in zip(*(c.to_pylist() for c in texts.columns), strict=True)]


def from_records(records: Sequence[Record], names: Sequence[str]) -> pa.Table:
    return pa.table([pa.array([record.get(name) for record in records], pa.string()) for name in names], names=names)


def layout_of(database: Database, schema: pa.Schema) -> Json:
    """What it takes to give a record's texts their order and types again."""
    return {"types": [list(pair) for pair in zip(schema.names, database.type_names(schema), strict=True)]}


def stored_types(layout: Json | None) -> dict[str, str]:
    return dict(layout.get("types", ())) if layout else {}


def digests(database: Database, texts: pa.Table) -> pa.ChunkedArray:
    """What identical records share, whatever the order of their columns and whichever empty ones they have.

    Corrections are stored under these, so the recipe can never change.
    """
    parts = [
        pc.binary_join_element_wise(f"{len(name)}:{name}", pc.binary_length(values).cast(pa.string()), values, ":")
        for name, values in sorted(zip(texts.column_names, texts.columns, strict=True), key=lambda pair: pair[0])
    ]
    whole = pc.binary_join_element_wise(*parts, "", null_handling="replace")
    return database.compute(pa.table({"whole": whole}), ["md5(whole)"])[0]


def described(record: Record, names: Sequence[str]) -> str:
    """Such as `account is "00420" and plan is empty`."""
    return " and ".join(f"{name} is {_shown(record[name])}" for name in names[:MOST_SHOWN])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _shown(value: str | None) -> str:
    if value is None:
        return "empty"
    return f'"{value[:LONGEST_SHOWN]}{"..." * (len(value) > LONGEST_SHOWN)}"'
