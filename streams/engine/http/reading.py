"""Reads a service's pages as if they were one JSON file. All are fetched first, since any may bring a new column."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from streams.engine import reporting
from streams.engine.contract import Context, Json, StepFailure
from streams.engine.element import Reading
from streams.engine.files.batching import LocalReading
from streams.engine.formats.base import Piece, ReadOptions
from streams.engine.formats.json_reader import PIECE_RECORDS, JsonReader
from streams.engine.formats.json_values import flattened
from streams.engine.http.client import Service, shown
from streams.engine.http.options import filled
from streams.engine.http.paging import Pager

if TYPE_CHECKING:
    from streams.engine.sources.http import HttpSource


def read(source: HttpSource, context: Context) -> Reading:
    options = ReadOptions(context.scratch, source.columns, decimal=source.decimal)
    with closing(Service(context.connection(source.connection))) as service:
        url = service.url(filled(source.path, context))
        pages = Pager(service, url, source.records, source.paging, source.id).pages()
        reader = _PageReader(pages, shown(url), options)
    return LocalReading([reader], options, context.time_zone)


class _PageReader(JsonReader):
    """A record's line is its number among all that the service gave."""

    def __init__(self, pages: Iterable[list[Json]], name: str, options: ReadOptions) -> None:
        self._pages = pages
        super().__init__(options.scratch, name, options)

    def parse(self) -> Iterator[Piece]:
        first = 1
        for number, records in enumerate(self._pages, 1):
            for start in range(0, len(records), PIECE_RECORDS):
                try:
                    some = list(map(flattened, records[start : start + PIECE_RECORDS]))
                except ValueError as error:
                    raise StepFailure(f"A record on page {number:,} of {self.name} is unusable: {error}.") from None
                yield self.piece(some, list(range(first, first + len(some))))
                first += len(some)
            reporting.progress(f"Fetched {first - 1:,} records from {self.name}")
