"""Reads and writes Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from streams.engine.contract import StepFailure
from streams.engine.formats import content
from streams.engine.formats.base import Output, Piece, Reader, ReadOptions, WriteOptions, Writer
from streams.engine.formats.header import column_names
from streams.engine.formats.rendering import texts
from streams.engine.values.conversion import is_text
from streams.engine.values.options import MOST_DIGITS

MOST_BATCH_ROWS = 120_000
GROUP_ROWS = 100_000
GROUP_BYTES = 32 << 20
SAMPLE_ROWS = 2_000


class ParquetReader(Reader):
    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        super().__init__(content.unpacked(path, name, options.scratch), name, options)
        with self._opened() as file:
            stored = file.schema_arrow
        names = column_names(name, stored.names, options.columns)
        self.schema = pa.schema(zip(names, map(_plain, stored.types), strict=True))

    def pieces(self) -> Iterator[Piece]:
        with self._opened() as file:
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            row_bytes = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
            rows = content.BLOCK_BYTES // max(row_bytes, 8 * len(self.schema), 1)
            line = 1
            for batch in file.iter_batches(min(rows + 1, MOST_BATCH_ROWS), use_threads=False):
                records = pa.table(batch.columns, self.schema.names).cast(self.schema)
                records.validate(full=True)
                yield Piece(records, line)
                line += batch.num_rows

    @contextmanager
    def _opened(self) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(
                self.path, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
            ) as file:
                yield file
        except (pa.ArrowException, OSError) as error:
            raise StepFailure(f'"{self.name}" cannot be read as Parquet: {error}') from error


def _plain(stored: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(stored):
        stored = stored.value_type
    if pa.types.is_decimal256(stored):
        # DuckDB takes no more digits. As text they all survive, and can be declared.
        return pa.string() if stored.precision > MOST_DIGITS else pa.decimal128(stored.precision, stored.scale)
    return pa.string() if is_text(stored) or pa.types.is_null(stored) else stored


class ParquetWriter(Writer):
    """Arrow cannot store an interval, such as `ended - started`, so that is text as in the other formats."""

    def __init__(self, schema: pa.Schema, options: WriteOptions) -> None:
        self.intervals = [position for position, stored in enumerate(schema.types) if pa.types.is_interval(stored)]
        for position in self.intervals:
            schema = schema.set(position, schema.field(position).with_type(pa.string()))
        super().__init__(schema, options)

    def prepare(self, records: pa.Table) -> pa.Table:
        for position in self.intervals:
            text = texts(records.select([position]), self.options.time_zone).column(0)
            records = records.set_column(position, self.schema.field(position), text.cast(pa.string()))
        return records

    def start(self, path: Path, name: str) -> Output:
        return _ParquetOutput(path, self.schema)


class _ParquetOutput(Output):
    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path, self.schema = path, schema
        self.file: pq.ParquetWriter | None = None
        self.waiting: list[pa.Table] = []
        self.rows = self.size = 0

    def write(self, prepared: pa.Table) -> None:
        self.waiting.append(prepared)
        self.rows += prepared.num_rows
        self.size += prepared.nbytes
        if self.rows >= GROUP_ROWS or self.size >= GROUP_BYTES:
            self._write_group()

    def finish(self) -> None:
        self._write_group()
        self.close()

    def close(self) -> None:
        if self.file:
            self.file.close()

    def _write_group(self) -> None:
        group = pa.concat_tables(self.waiting) if self.waiting else self.schema.empty_table()
        if self.file is None:
            self.file = pq.ParquetWriter(
                self.path,
                self.schema,
                compression="snappy",
                use_dictionary=_repetitive(group),
                # Text is seldom in order, so its bounds let a reader skip little, and finding them takes long.
                write_statistics=[column.name for column in self.schema if not is_text(column.type)],
                store_decimal_as_integer=True,
                store_schema=False,
            )
        if group.num_rows:
            self.file.write_table(group)
        self.waiting, self.rows, self.size = [], 0, 0


def _repetitive(group: pa.Table) -> list[str]:
    """The columns worth a dictionary. Building one for a column of ids takes longer than writing it."""
    sample = group.slice(0, SAMPLE_ROWS)
    return [
        name
        for name, column in zip(sample.column_names, sample.columns, strict=True)
        if is_text(column.type) and len(pc.unique(column)) * 4 <= sample.num_rows
    ]
