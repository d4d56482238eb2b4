"""Runs a user's query where it can see its inputs and nothing else.

DuckDB confines only a whole instance, so each query gets its own.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import duckdb
import pyarrow as pa

from streams.engine import duck
from streams.engine.contract import Context, StepFailure
from streams.engine.duck import literal, quote
from streams.engine.expressions.compiler import compile_query

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# One or more Parquet files, a table in memory, or the schema of an input without records.
Input: TypeAlias = Path | Sequence[Path] | pa.Table | pa.Schema

BATCH_ROWS = 122_880


@contextmanager
def run_query(query: str, inputs: Mapping[str, Input], context: Context) -> Iterator[pa.RecordBatchReader]:
    """The query's records, to be read within the block. Every fault in the query or its data is a StepFailure."""
    with closing(duck.connect(context)) as database:
        with _failures():
            _confine(database, inputs)
            tables = {name: _columns(database, name) for name in inputs}
            compiled = compile_query(query, tables, context)
            result = database.sql(compiled.sql)
            _check_distinct(result.columns)
            reader = result.to_arrow_reader(BATCH_ROWS)
        schema = pa.schema(field.with_name(name) for field, name in zip(reader.schema, compiled.names, strict=True))
        with closing(reader):
            yield pa.RecordBatchReader.from_batches(schema, _batches(reader, schema))


def _confine(database: DuckDBPyConnection, inputs: Mapping[str, Input]) -> None:
    allowed: list[Path] = []
    for name, source in inputs.items():
        if isinstance(source, pa.Table | pa.Schema):
            database.register(name, source.empty_table() if isinstance(source, pa.Schema) else source)
            continue
        files = [source] if isinstance(source, Path) else list(source)
        allowed.extend(files)
        database.execute(
            f"CREATE VIEW {quote(name)} AS "
            f"FROM read_parquet({literal(files)}, union_by_name = true, hive_partitioning = false)"
        )
    database.execute(
        f"SET allowed_paths = {literal(allowed)}; SET enable_external_access = false; SET lock_configuration = true"
    )


def _columns(database: DuckDBPyConnection, name: str) -> dict[str, str]:
    table = database.sql(f"FROM {quote(name)}")
    return dict(zip(table.columns, map(str, table.types), strict=True))


def _check_distinct(names: list[str]) -> None:
    seen = set()
    for name in names:
        if name.lower() in seen:
            raise StepFailure(f'The query gives two columns named "{name}". Rename one with AS, or leave it out.')
        seen.add(name.lower())


def _batches(reader: pa.RecordBatchReader, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    floats = [field.name for field in schema if pa.types.is_floating(field.type)]
    with _failures():
        for batch in reader:
            batch = batch.rename_columns(schema.names)
            for name in floats:
                _check_finite(name, batch[name])
            yield batch


def _check_finite(name: str, values: pa.Array) -> None:
    import pyarrow.compute as pc

    if pc.any(pc.invert(pc.is_finite(values))).as_py():
        raise StepFailure(f'The query gives infinity or NaN in "{name}". Leave such values out with isfinite().')


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    # Once records flow, DuckDB's errors arrive as Arrow's.
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        raise StepFailure(f"The query failed: {duck.plain_message(error)}") from None
