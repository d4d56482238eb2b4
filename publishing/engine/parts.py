"""Writes the Parquet files that tables are made of."""

from collections.abc import Iterable
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq

from publishing.engine.contract import DATE_COLUMN, LOAD_COLUMN, RUN_COLUMN, Loading, Mode, Part
from publishing.engine.layout import Layout
from streams.engine.contract import Context, Json, StepFailure
from streams.engine.execution import columns
from streams.engine.formats.base import WriteOptions
from streams.engine.formats.parquet import ParquetWriter


class PartWriter:
    def __init__(self, context: Context, schema: pa.Schema, stamps: Json | None = None) -> None:
        """`stamps` are further columns, each with one value for all rows."""
        _check_names(schema.names, stamps or {})
        for name in (field.name for field in schema if pa.types.is_interval(field.type)):
            raise no_intervals(name)
        self.stamps = {name: pa.scalar(value) for name, value in (stamps or {}).items()}
        self.given = pa.schema((field.name, _plain(field.type)) for field in schema)
        self.schema = pa.schema([*self.given, *((name, value.type) for name, value in self.stamps.items())])
        layout = Layout(context.folder)
        self.file, self.rows = layout.new_file(context.stage_id), 0
        self._output = ParquetWriter(self.schema, WriteOptions(context.scratch)).start(layout.data / self.file, "")

    def write(self, records: pa.Table) -> None:
        stamps = [pa.repeat(value, len(records)) for value in self.stamps.values()]
        self._output.write(pa.table([*records.cast(self.given).columns, *stamps], schema=self.schema))
        self.rows += len(records)

    def finish(self) -> Part:
        self._output.finish()
        return Part(self.file, self.rows, str(self.stamps.get(DATE_COLUMN, "")))

    def close(self) -> None:
        self._output.close()


def no_intervals(column: str) -> StepFailure:
    return StepFailure(
        f"\"{column}\" is an interval, which a table cannot hold. Make it a number, as with date_diff('second', a, b)."
    )


def stamps_for(loading: Loading, context: Context) -> Json:
    if loading.mode == Mode.APPEND:
        return {RUN_COLUMN: context.run_id, LOAD_COLUMN: loading.step}
    return {DATE_COLUMN: context.business_date} if loading.mode == Mode.SNAPSHOT else {}


def write_part(context: Context, schema: pa.Schema, tables: Iterable[pa.Table], stamps: Json | None = None) -> Part:
    with closing(PartWriter(context, schema, stamps)) as writer:
        for table in tables:
            writer.write(table)
        return writer.finish()


def united(context: Context, held: list[Part], new: Part) -> tuple[list[Part], Part]:
    """Both with the columns of both. Only what lacks a column, or has a narrower type, is written again."""
    data = Layout(context.folder).data
    old_schema, new_schema = (pq.read_schema(data / part.file) for part in (held[0], new))
    schema = columns.union({"the table": old_schema, "the new records": new_schema})

    def widened(part: Part, has: pa.Schema) -> Part:
        if (has.names, has.types) == (schema.names, schema.types):
            return part
        with pq.ParquetFile(data / part.file) as file:
            batches = (columns.conform(pa.table(batch), schema) for batch in file.iter_batches())
            return Part(write_part(context, schema, batches).file, part.rows, part.date)

    return [widened(part, old_schema) for part in held], widened(new, new_schema)


def _plain(kind: pa.DataType) -> pa.DataType:
    return pa.string() if columns.is_text(kind) or pa.types.is_null(kind) else kind


def _check_names(names: list[str], stamps: Json) -> None:
    if not names or "" in names:
        raise StepFailure("Every column of a table needs a name, and a table needs a column. Name or drop it in a map.")
    seen: dict[str, str] = {}
    for name in names:
        if name.lower() in stamps:
            raise StepFailure(f'The column "{name}" is for Headrace to fill in. Drop or rename it.')
        if name.lower() in seen:
            raise StepFailure(f'SQL cannot tell the columns "{seen[name.lower()]}" and "{name}" apart. Rename one.')
        seen[name.lower()] = name
