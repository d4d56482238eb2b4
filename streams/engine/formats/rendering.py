"""Values as text, spelled the same in every file that Headrace writes."""

from collections.abc import Sequence
from functools import cache

import pyarrow as pa
from duckdb import DuckDBPyConnection

from streams.engine import duck


def as_text(column: str, stored: pa.DataType) -> str:
    """SQL for a column's text."""
    if pa.types.is_nested(stored):
        return f"CAST(to_json({column}) AS VARCHAR)"
    text = f"CAST({column} AS VARCHAR)"
    if pa.types.is_decimal(stored) and stored.precision == stored.scale:
        # DuckDB writes `.5` for these, which is no number in JSON.
        return f"regexp_replace({text}, '^(-?)[.]', '\\10.')"
    return text


def render(records: pa.Table, expressions: Sequence[str], time_zone: str) -> pa.Table:
    """Evaluate SQL over the records, whose columns it knows as c0, c1 and so on."""
    numbered = records.rename_columns([f"c{position}" for position in range(records.num_columns)])
    selected = ", ".join(f"{sql} AS r{position}" for position, sql in enumerate(expressions))
    with _database(time_zone).cursor() as cursor:
        # As a bare stream, which DuckDB scans without loading Arrow's dataset module.
        cursor.register("records", numbered.__arrow_c_stream__())
        return cursor.sql(f"SELECT {selected} FROM records").to_arrow_table()


def texts(records: pa.Table, time_zone: str) -> pa.Table:
    expressions = [as_text(f"c{position}", stored) for position, stored in enumerate(records.schema.types)]
    return render(records, expressions, time_zone).rename_columns(records.column_names)


@cache
def _database(time_zone: str) -> DuckDBPyConnection:
    return duck.instance(time_zone, threads=1)
