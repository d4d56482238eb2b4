"""The DuckDB instance that computes for a step."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import duckdb
import pyarrow as pa

from streams.engine import duck
from streams.engine.contract import Context

# Lets a query name columns of its own beside any that the records have.
OWN = f"_{uuid4().hex[:12]}_"
STREAMED_RECORDS = 65_536
ROOM_PER_MEGABYTE = (1 << 20) // 8
SETTINGS: dict[str, Any] = {
    # Each query runs on the thread that asks, so sums of floats and `first` give the same result every time.
    "threads": 1,
    # The size of Arrow input is unknown to the planner. Our queries put the side to build on the right.
    "disabled_optimizers": "join_order,build_side_probe_side",
}

# Starting an instance takes as long as the rest of a small step, so one that never had to spill is used again.
_idle: dict[tuple[str, int], duckdb.DuckDBPyConnection] = {}
_type_names: dict[pa.DataType, str] = {}


class Database:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.room = context.memory_limit_mb * ROOM_PER_MEGABYTE  # Bytes that waiting records may still take.
        self._tables: list[str] = []
        self._kind = (context.time_zone, context.memory_limit_mb)
        self._instance = self._reused() or duck.connect(context, **SETTINGS)

    def compute(self, records: pa.Table, expressions: Sequence[str]) -> list[pa.ChunkedArray]:
        """Each expression's value for each record."""
        selected = ", ".join(f"{sql} AS {OWN}{index}" for index, sql in enumerate(expressions))
        return self.query(f"SELECT {selected} FROM records", records).columns

    def query(self, sql: str, records: pa.Table | None = None) -> pa.Table:
        """Run SQL in which the table `records` stands for the given ones."""
        with self._cursor(records) as cursor:
            return cursor.sql(sql).to_arrow_table()

    def stream(self, sql: str, records: pa.RecordBatchReader | None = None) -> Iterator[pa.Table]:
        with self._cursor(records) as cursor:
            for batch in cursor.sql(sql).to_arrow_reader(STREAMED_RECORDS):
                yield pa.table(batch)

    def store(self, sql: str, records: pa.RecordBatchReader | None = None) -> str:
        """Keep a query's result in a table, which spills if it must, and return the table's name."""
        self._tables.append(name := f"t{uuid4().hex}")
        with self._cursor(records) as cursor:
            cursor.execute(f"CREATE TABLE {name} AS {sql}")
        return name

    def drop(self, name: str) -> None:
        with self._cursor(None) as cursor:
            cursor.execute(f"DROP TABLE IF EXISTS {name}")

    def type_names(self, schema: pa.Schema) -> list[str]:
        kinds = schema.types
        if unknown := [kind for kind in set(kinds) if kind not in _type_names]:
            with self._cursor(pa.schema((f"c{i}", kind) for i, kind in enumerate(unknown)).empty_table()) as cursor:
                _type_names.update(zip(unknown, map(str, cursor.table("records").types), strict=True))
        return [_type_names[kind] for kind in kinds]

    def arrow_types(self, type_names: Iterable[str]) -> list[pa.DataType]:
        nulls = ", ".join(f"CAST(NULL AS {name})" for name in type_names)
        return self.query(f"SELECT {nulls}").schema.types if nulls else []

    @contextmanager
    def on_all_cores(self) -> Iterator[None]:
        """For one large query that runs while nothing else does."""
        # Each thread of a join or sort that spills needs a good share of the memory.
        threads = max(1, min(pa.cpu_count(), self.context.memory_limit_mb // 192))
        self._instance.execute(f"SET threads = {threads}")
        try:
            yield
        finally:
            self._instance.execute("SET threads = 1")

    def scratch_file(self, suffix: str) -> Path:
        self.context.scratch.mkdir(parents=True, exist_ok=True)
        return self.context.scratch / f"{uuid4().hex}{suffix}"

    def __enter__(self) -> "Database":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None and self._emptied():
            _idle.clear()
            _idle[self._kind] = self._instance
        else:
            self._instance.close()

    def _emptied(self) -> bool:
        for name in self._tables:
            self.drop(name)
        try:
            self._instance.execute("SET temp_directory = ''")
        except duckdb.NotImplementedException:
            return False  # It has spilled, and cannot move to another step's folder.
        return True

    def _reused(self) -> duckdb.DuckDBPyConnection | None:
        if instance := _idle.pop(self._kind, None):
            instance.execute(f"SET temp_directory = {duck.literal(self.scratch_file('.spill'))}")
        return instance

    @contextmanager
    def _cursor(self, records: pa.Table | pa.RecordBatchReader | None) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._instance.cursor() as cursor:
            if records is not None:
                cursor.register("records", records)
            yield cursor


def reader(schema: pa.Schema, tables: Iterable[pa.Table]) -> pa.RecordBatchReader:
    return pa.RecordBatchReader.from_batches(schema, (batch for table in tables for batch in table.to_batches()))


def plain_words(error: Exception) -> str:
    """What is wrong, as one sentence."""
    first = duck.plain_message(error).partition("\n")[0]
    return first.partition(" when casting from source column")[0].rstrip(".!") + "."
