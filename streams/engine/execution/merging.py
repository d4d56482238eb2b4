"""Keeps a corrected record from replacing a row that a later record has merged since.

Each record has an arrival: a number that grows within a load and from load to load. A reject keeps its own. While
rejects wait, the keys that are merged are remembered with theirs, and the later arrival stays.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from streams.engine import reporting
from streams.engine.contract import Work
from streams.engine.element import Batch, Reading
from streams.engine.execution import texts
from streams.engine.execution.chunks import Chunk, flat
from streams.engine.execution.database import Database, reader
from streams.engine.execution.keys import Key
from streams.engine.execution.provenance import Provenance
from streams.engine.execution.spool import Shelf

KEYS_SHOWN = 3


class Arrivals:
    """A record's is odd, which leaves the even one before it to a malformed line."""

    def __init__(self, work: Work, provenance: Provenance) -> None:
        self.first, self.provenance = work.first_arrival, provenance
        self._fed = {each.entry: each.arrival for each in work.amendments if not each.fingerprint} if self.first else {}
        self._malformed: dict[tuple[str, str], list[tuple[int, range, list[int]]]] = {}

    def of(self, record_id: int) -> int:
        if not self.first:
            return 0
        if record_id < 0:
            return self._fed.get(self.provenance.place(record_id).entry or 0, self.first)
        return self.first + 2 * record_id + 1

    def of_all(self, ids: pa.Array) -> pa.Array:
        if len(ids) and pc.min(ids).as_py() < 0:
            return pa.array(map(self.of, ids.to_pylist()), pa.int64())
        return pc.add(pc.multiply(ids, 2), self.first + 1)

    def expect(self, source: str, batch: Batch) -> None:
        """Call this just before the batch's records are given their ids."""
        if self.first and (lines := [each.line for each in batch.malformed if each.line]):
            positions = range(batch.first, batch.first + len(batch.records))
            self._malformed.setdefault((source, batch.origin), []).append((self.provenance.next_id, positions, lines))

    def of_malformed(self, readings: Mapping[str, Reading]) -> dict[tuple[str, str, int | None], int]:
        arrivals: dict[tuple[str, str, int | None], int] = {}
        for (source, origin), batches in self._malformed.items():
            starts = readings[source].lines(origin, [position for _, some, _ in batches for position in some])
            low = 0
            for first_id, positions, lines in batches:
                for line in lines:
                    before = bisect_left(starts, line, low, low + len(positions)) - low
                    arrivals[source, origin, line] = self.first + 2 * (first_id + before)
                low += len(positions)
        return arrivals


class Merged:
    """The keys that reach one merging target."""

    def __init__(self, database: Database, element: str, key: Key, arrivals: Arrivals, earlier: Sequence[Path]) -> None:
        self.database, self.element, self.key, self.arrivals, self.earlier = database, element, key, arrivals, earlier
        self.shelf = Shelf(database, key.numbered_schema)

    def not_overtaken(self, chunk: Chunk) -> Chunk:
        arrivals = self.arrivals.of_all(chunk.ids)
        if self.earlier and len(chunk):
            overtaken = self._overtaken(chunk.records, arrivals)
            self._report(chunk.records.filter(overtaken))
            chunk, arrivals = chunk.where(pc.invert(overtaken)), arrivals.filter(pc.invert(overtaken))
        self.shelf.add(self.key.numbered(chunk.records, arrivals).cast(self.shelf.schema))
        return chunk

    def files(self) -> list[Path]:
        keys = f"SELECT {self.key.text()} AS key, position AS arrival FROM records"
        return self.key.write(self.database, self.database.stream(keys, reader(self.shelf.schema, self.shelf)))

    def close(self) -> None:
        self.shelf.close()

    def _overtaken(self, records: pa.Table, arrivals: pa.Array) -> pa.Array:
        rows = self.key.numbered(records, pa.arange(0, len(records))).append_column("own", arrivals)
        own = self.database.store(f"SELECT {self.key.text()} AS key, position, own FROM records", rows)
        known = reader(pa.schema({"key": pa.string(), "arrival": pa.int64()}), self._known())
        later = f"SELECT DISTINCT position FROM records JOIN {own} USING (key) WHERE arrival > own"
        found = [flat(table["position"]) for table in self.database.stream(later, known)]
        self.database.drop(own)
        return pc.is_in(pa.arange(0, len(records)), pa.chunked_array(found, pa.int64()))

    def _known(self) -> Iterator[pa.Table]:
        return (keys for _, keys in self.key.read(self.earlier, self.element))

    def _report(self, records: pa.Table) -> None:
        if len(records):
            keys = texts.as_records(texts.as_text(self.database, records.select(self.key.names)[:KEYS_SHOWN]))
            shown = "; ".join(texts.described(key, self.key.names) for key in keys)
            counted = texts.counted(len(records), "corrected record")
            message = f"{counted} gave way to a later record with the same key, such as: {shown}."
            reporting.log(message, level="warning", element=self.element)
