"""Turns the files that are to be read into a source's batches."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import pyarrow as pa

from streams.engine.contract import Receipt
from streams.engine.element import Batch, Reading
from streams.engine.files.union import Union
from streams.engine.formats.base import Piece, Reader, ReadOptions
from streams.engine.formats.totals import without_totals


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
        lots = self._lots()
        coming = self.ahead.submit(next, lots, None)
        while lot := coming.result():
            coming = self.ahead.submit(next, lots, None)
            yield from lot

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

    def _lots(self) -> Iterator[list[Batch]]:
        for kind, readers in groupby(self.readers, lambda reader: type(reader)):
            for lot in without_totals(kind.lots(readers)):
                yield [self._batch(reader, piece) for reader, piece in lot]

    def _batch(self, reader: Reader, piece: Piece) -> Batch:
        firsts, lines = self.line_index.setdefault(reader.name, ([0], []))
        lines.append(piece.lines)
        firsts.append(firsts[-1] + piece.records.num_rows)
        return Batch(self.union.conform(piece.records, reader), reader.name, firsts[-2], piece.malformed)
