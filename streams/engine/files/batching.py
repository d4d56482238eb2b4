"""Turns the files that are to be read into a source's batches."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from streams.engine.contract import Receipt
from streams.engine.element import Batch, Reading
from streams.engine.files.union import Union
from streams.engine.formats.base import Reader, ReadOptions

AHEAD_BYTES = 4 << 20


class LocalReading(Reading):
    """A pass over files that are already on this machine, each under a name of its own."""

    def __init__(self, readers: Sequence[Reader], options: ReadOptions, time_zone: str) -> None:
        self.readers = readers
        self.union = Union(readers, options, time_zone)
        self.schema = self.union.schema
        self.line_index: dict[str, tuple[list[int], list[int | pa.Array]]] = {}
        self.ahead = ThreadPoolExecutor(1)

    def batches(self) -> Iterator[Batch]:
        """The next few megabytes are parsed on another core while the caller works on these."""
        batches = self._batches()

        def some() -> list[Batch]:
            taken, size = [], 0
            while size < AHEAD_BYTES and (batch := next(batches, None)):
                taken.append(batch)
                size += batch.records.get_total_buffer_size() + 1024 * (1 + len(batch.malformed))
            return taken

        coming = self.ahead.submit(some)
        while taken := coming.result():
            coming = self.ahead.submit(some)
            yield from taken

    def lines(self, origin: str, positions: Sequence[int]) -> Sequence[int]:
        firsts, lines = self.line_index[origin]
        found = []
        for position in positions:
            piece = bisect_right(firsts, position) - 1
            offset, known = position - firsts[piece], lines[piece]
            found.append(known + offset if isinstance(known, int) else known[offset].as_py())
        return found

    def finish(self) -> Receipt:
        return Receipt()

    def close(self) -> None:
        self.ahead.shutdown(cancel_futures=True)

    def _batches(self) -> Iterator[Batch]:
        for reader in self.readers:
            first = 0
            firsts, lines = self.line_index[reader.name] = [], []
            for piece in reader.pieces():
                firsts.append(first)
                lines.append(piece.lines)
                yield Batch(self.union.conform(piece.records, reader), reader.name, first, piece.malformed)
                first += piece.records.num_rows
