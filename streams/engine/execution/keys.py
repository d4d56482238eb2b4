"""Finds the first record with each key, among this run's and those that are remembered."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from streams.engine import reporting
from streams.engine.contract import Record, StepFailure
from streams.engine.execution import columns
from streams.engine.execution.chunks import Chunk, Complaint, Sieve, Verdict, flat
from streams.engine.execution.database import Database, reader
from streams.engine.execution.operators import Operator, Setting
from streams.engine.execution.spool import Shelf, Spool

POSITIONS = pa.schema({"position": pa.int64()})
KNOWN = pa.schema({"key": pa.string(), "file": pa.int64()})
# A file may have 32 MB. It is closed at the first size, and no one write adds more than the second.
FILE_BYTES, WRITE_BYTES = 16 << 20, 8 << 20
KEY_COLUMNS = b"key_columns"


class Key:
    """Keys are compared, and remembered, as they are: no two can be taken for one, as two hashes could."""

    def __init__(self, schema: pa.Schema, names: Sequence[str]) -> None:
        self.schema = schema
        self.names = sorted({columns.find(schema.names, name) for name in names}, key=str.lower)
        self.numbered_schema = self.numbered(schema.empty_table(), pa.arange(0, 0)).schema
        self._label = {KEY_COLUMNS: json.dumps([name.lower() for name in self.names]).encode()}

    def numbered(self, records: pa.Table, positions: pa.Array) -> pa.Table:
        return pa.table({"position": positions} | {f"k{index}": records[name] for index, name in enumerate(self.names)})

    def text(self) -> str:
        """One text for the key, which outlasts a change of a column's type. Stored keys depend on this recipe."""
        parts = []
        for index, name in enumerate(self.names):
            text = f"CAST(k{index} AS VARCHAR)"
            if pa.types.is_decimal(kind := self.schema.field(name).type) and kind.scale:
                text = f"regexp_replace(rtrim(rtrim({text}, '0'), '.'), '^(-?)(\\.|$)', '\\10\\2')"
            parts.append(text)
        if len(parts) == 1:
            return parts[0]
        return " || ".join(f"coalesce(strlen({text}) || ':' || {text}, '-')" for text in parts)

    def read(self, files: Sequence[Path], element: str) -> Iterator[tuple[int, pa.Table]]:
        """What `write` has stored, with the number of its file."""
        warned = False
        for number, path in enumerate(files):
            with pa.OSFile(str(path)) as file:
                keys = pa.ipc.open_stream(file)
                if keys.schema.metadata == self._label:
                    yield from ((number, pa.table(batch)) for batch in keys)
                elif not warned:
                    warned = True
                    message = "The key's columns have changed, so the keys of earlier runs no longer apply."
                    reporting.log(message, level="warning", element=element)

    def write(self, database: Database, tables: Iterator[pa.Table]) -> list[Path]:
        parts = (part for table in tables for part in _small_enough(table))
        options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
        files = []
        while (part := next(parts, None)) is not None:
            files.append(path := database.scratch_file(".keys"))
            schema = part.schema.with_metadata(self._label)
            with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, schema, options=options) as writer:
                while part is not None:
                    writer.write_table(part)
                    part = next(parts, None) if file.tell() < FILE_BYTES else None
        return files


class Firsts:
    def __init__(self, setting: Setting, element: str, key: Sequence[str], remember: bool) -> None:
        self.database = setting.database
        self.element = element
        self.key = Key(setting.schema, key)
        self.remember = remember
        self.remembered = setting.remembered_keys if remember else ()
        self.operator = Operator(setting.schema, self._apply, self._survey)

    def _survey(self, spool: Spool) -> Iterator[Chunk]:
        rows = reader(self.key.numbered_schema, (self.key.numbered(*numbered) for numbered in spool.numbered()))
        keyed = " OR ".join(f"k{index} IS NOT NULL" for index in range(len(self.key.names)))
        with closing(Shelf(self.database, POSITIONS)) as positions:
            with self.database.on_all_cores():
                grouped = f"SELECT {self.key.text()} AS key, min(position) AS position FROM records"
                new = table = self.database.store(f"{grouped} WHERE {keyed} GROUP BY 1", rows)
                if self.remembered:
                    # The remembered keys only stream past this run's, so their number costs no memory.
                    known = reader(KNOWN, self._remembered_keys())
                    seen = self.database.store(f"SELECT position, file FROM records JOIN {table} USING (key)", known)
                    met = self.database.query(f"SELECT DISTINCT file FROM {seen}")["file"].to_pylist()
                    self.operator.met_keys += [self.remembered[number] for number in met]
                    new = f"{table} ANTI JOIN {seen} USING (position)"
                for found in self.database.stream(f"SELECT position FROM {new} ORDER BY position"):
                    positions.add(found)
                if self.remember:
                    self.operator.keys += self.key.write(self.database, self.database.stream(f"SELECT key FROM {new}"))
                self.database.drop(table)
            yield from spool.with_findings(positions, POSITIONS)

    def _remembered_keys(self) -> Iterator[pa.Table]:
        for number, keys in self.key.read(self.remembered, self.element):
            yield pa.table([keys["key"], pa.repeat(number, len(keys))], KNOWN.names)

    def _apply(self, chunk: Chunk) -> Verdict:
        assert chunk.findings is not None
        first = pc.is_valid(pc.inverse_permutation(flat(chunk.findings[0]), max_index=len(chunk) - 1))
        keyless = pc.is_null(chunk.records[self.key.names[0]])
        for name in self.key.names[1:]:
            keyless = pc.and_(keyless, pc.is_null(chunk.records[name]))
        sieve = Sieve(chunk)
        sieve.refuse(keyless, self._explain)
        verdict = sieve.verdict(keep=first)
        return Verdict(verdict.passed, verdict.refused, duplicates=verdict.filtered)

    def _explain(self, _: pa.Table, records: list[Record]) -> list[Complaint]:
        reason = f"The key ({', '.join(self.key.names)}) is empty, so nothing tells whether this record is a duplicate."
        return [Complaint("The key is empty", reason, self.key.names[0])] * len(records)


def _small_enough(keys: pa.Table) -> Iterator[pa.Table]:
    if keys.nbytes <= WRITE_BYTES:
        yield from [keys] if len(keys) else []
    elif len(keys) == 1:
        raise StepFailure(f"A key that is remembered has at most {WRITE_BYTES >> 20} MB.")
    else:
        yield from _small_enough(keys.slice(0, len(keys) // 2))
        yield from _small_enough(keys.slice(len(keys) // 2))
