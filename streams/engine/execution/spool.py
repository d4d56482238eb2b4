"""Records that wait for a later pass: in memory while the step has room, and in scratch after that."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from streams.engine.execution.chunks import Chunk, flat
from streams.engine.execution.database import OWN, Database


class Shelf:
    """Tables of one schema, which can be read any number of times once all are added."""

    suffix = ".arrow"

    def __init__(self, database: Database, schema: pa.Schema) -> None:
        self.database = database
        self.schema = schema
        self.count = 0
        self.path: Path | None = None
        self._held: list[pa.Table] = []
        self._size = 0
        self._writer: pa.RecordBatchStreamWriter | None = None

    def add(self, table: pa.Table) -> None:
        self.count += len(table)
        self._held.append(table)
        size = table.get_total_buffer_size()
        self._size += size
        self.database.room -= size
        if self.path is None and self.database.room < 0:
            self.path = self.database.scratch_file(self.suffix)
            self._writer = self._open(self.path)
        if self._writer:
            for held in self._held:
                self._writer.write_table(held)
            self._let_go()

    def seal(self) -> None:
        if self._writer:
            self._writer.close()
            self._writer = None

    def __iter__(self) -> Iterator[pa.Table]:
        self.seal()
        if self.path is None:
            yield from self._held
            return
        with pa.OSFile(str(self.path)) as file:
            yield from map(pa.table, pa.ipc.open_stream(file))

    def close(self) -> None:
        self._let_go()
        self.seal()
        if self.path:
            self.path.unlink(missing_ok=True)

    def _open(self, path: Path) -> pa.RecordBatchStreamWriter:
        return pa.ipc.new_stream(str(path), self.schema)

    def _let_go(self) -> None:
        self.database.room += self._size
        self._held, self._size = [], 0


class QueryInput(Shelf):
    """An input of an `sql` element, which takes a table or Parquet files."""

    suffix = ".parquet"

    def contents(self) -> pa.Table | list[Path]:
        self.seal()
        return [self.path] if self.path else pa.concat_tables([self.schema.empty_table(), *self._held])

    def _open(self, path: Path) -> pa.RecordBatchStreamWriter:
        import pyarrow.parquet as pq

        return pq.ParquetWriter(path, self.schema, use_dictionary=False, write_statistics=False)


class Spool:
    """Chunks, with their records' ids."""

    def __init__(self, database: Database, schema: pa.Schema) -> None:
        self.schema = schema
        self.shelf = Shelf(database, schema.append(pa.field(f"{OWN}id", pa.int64())))

    def add(self, chunk: Chunk) -> None:
        self.shelf.add(chunk.records.append_column(f"{OWN}id", chunk.ids))

    def __iter__(self) -> Iterator[Chunk]:
        last = len(self.schema)
        return (Chunk(table.remove_column(last), flat(table.column(last))) for table in self.shelf)

    def close(self) -> None:
        self.shelf.close()

    def numbered(self) -> Iterator[tuple[pa.Table, pa.Array]]:
        """The records with their positions, which count from 0."""
        start = 0
        for chunk in self:
            yield chunk.records, pa.arange(start, start + len(chunk))
            start += len(chunk)

    def with_findings(self, findings: Iterable[pa.Table], schema: pa.Schema) -> Iterator[Chunk]:
        """Deal out rows whose first column is an ascending position. In a chunk, positions count from its start."""
        coming = iter(findings)
        waiting = schema.empty_table()
        start = 0
        for chunk in self:
            end = start + len(chunk)
            while (not waiting or waiting[0][-1].as_py() < end) and (more := next(coming, None)) is not None:
                waiting = pa.concat_tables([waiting, more])
            share = pc.sum(pc.less(waiting[0], end), min_count=0).as_py()
            own, waiting = waiting.slice(0, share), waiting.slice(share)
            yield Chunk(chunk.records, chunk.ids, own.set_column(0, schema.field(0), pc.subtract(own[0], start)))
            start = end
