"""Records on their way through a pipeline, and what an element decides about them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from streams.engine.contract import Record

# A query costs about a millisecond before its first record, so chunks are large. Several are under way at once.
CHUNK_BYTES = 16 << 20
CHUNK_RECORDS = 250_000
MOST_PIECES = 4


@dataclass(slots=True)
class Chunk:
    records: pa.Table
    ids: pa.Array  # Each record's number in the step's provenance.
    findings: pa.Table | None = None  # What a survey learnt of these records.

    def __len__(self) -> int:
        return len(self.ids)

    def where(self, mask: pa.ChunkedArray) -> "Chunk":
        """The records for which the mask is true."""
        if count(mask) == len(self):
            return self
        mask = flat(mask)
        return Chunk(self.records.filter(mask), self.ids.filter(mask))

    def slice(self, start: int, length: int) -> "Chunk":
        return Chunk(self.records.slice(start, length), self.ids.slice(start, length))

    def take(self, positions: pa.Array) -> "Chunk":
        return Chunk(self.records.take(positions), self.ids.take(positions))


class Complaint(NamedTuple):
    cause: str
    reason: str
    field: str = ""


@dataclass(slots=True)
class Refused:
    """Records that an element rejects for one reason, as they entered it."""

    chunk: Chunk
    # Given the same records typed and as text, or a part of them. Called only for rejects that are kept.
    explain: Callable[[pa.Table, list[Record]], Iterable[Complaint]]


@dataclass(slots=True)
class Verdict:
    passed: Chunk
    refused: list[Refused] = field(default_factory=list)
    filtered: int = 0
    duplicates: int = 0


class Sieve:
    """Takes records out of a chunk. One that is refused for several reasons is rejected once, for the first."""

    def __init__(self, chunk: Chunk) -> None:
        self.chunk = chunk
        self.refused: list[Refused] = []
        self.sound: pa.ChunkedArray | None = None

    def refuse(self, mask: pa.ChunkedArray, explain: Callable[[pa.Table, list[Record]], Iterable[Complaint]]) -> None:
        if self.sound is not None:
            mask = pc.and_(mask, self.sound)
        if count(mask):
            self.refused.append(Refused(self.chunk.take(pc.indices_nonzero(mask)), explain))
            self.sound = pc.invert(mask) if self.sound is None else pc.and_not(self.sound, mask)

    def verdict(self, records: pa.Table | None = None, keep: pa.ChunkedArray | None = None) -> Verdict:
        """Pass on what was not refused: as `records` if they are given, and filtered by `keep` if it is."""
        passed = Chunk(self.chunk.records if records is None else records, self.chunk.ids)
        if keep is None or self.sound is None:
            mask = self.sound if keep is None else keep
        else:
            mask = pc.and_(keep, self.sound)
        if mask is not None:
            passed = passed.where(mask)
        rejected = sum(len(refused.chunk) for refused in self.refused)
        return Verdict(passed, self.refused, filtered=len(self.chunk) - rejected - len(passed))


def count(mask: pa.ChunkedArray | pa.Array) -> int:
    return pc.sum(mask, min_count=0).as_py()


def flat(values: pa.ChunkedArray | pa.Array) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()


def stacked(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Columns of one type as one, so that a wide table takes no longer a query than a narrow one."""
    return pa.chunked_array([array for column in columns for array in column.chunks], columns[0].type)


def joined(chunks: list[Chunk]) -> Chunk:
    if len(chunks) == 1:
        return chunks[0]
    records = pa.concat_tables(chunk.records for chunk in chunks)
    if len(chunks) > MOST_PIECES:
        records = records.combine_chunks()
    return Chunk(records, pa.concat_arrays([chunk.ids for chunk in chunks]))


def resized(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """The same records in chunks of a good size, however small or large they came."""
    waiting: list[Chunk] = []
    fullness = 0.0
    for chunk in chunks:
        if not chunk:
            continue
        size = max(chunk.records.nbytes / CHUNK_BYTES, len(chunk) / CHUNK_RECORDS)
        if waiting and fullness + size > 1.5:
            yield joined(waiting)
            waiting, fullness = [], 0.0
        if size > 1.5:
            step = max(1, int(len(chunk) / size))
            yield from (chunk.slice(start, step) for start in range(0, len(chunk), step))
            continue
        waiting.append(chunk)
        # Each array weighs a few hundred bytes, however few records it holds.
        fullness += size + chunk.records.num_columns * 200 / CHUNK_BYTES
        if fullness > 0.75:
            yield joined(waiting)
            waiting, fullness = [], 0.0
    if waiting:
        yield joined(waiting)
