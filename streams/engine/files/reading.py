"""One pass over a file source's files."""

from __future__ import annotations

import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from streams.engine import reporting
from streams.engine.contract import Context, Receipt, SourceState, StepFailure
from streams.engine.element import Batch, Reading
from streams.engine.files import ledger
from streams.engine.files.globs import Glob
from streams.engine.files.paths import Template
from streams.engine.files.union import Union
from streams.engine.formats import choice
from streams.engine.formats.base import Reader, ReadOptions
from streams.engine.formats.names import format_of, unknown_format
from streams.engine.stores.base import StoredFile
from streams.engine.stores.opening import open_store

if TYPE_CHECKING:
    from streams.engine.sources.file import FileSource

MOST_FILES = 100_000
AHEAD_BYTES = 4 << 20


def read_options(source: FileSource, scratch: Path, sample: bool = False) -> ReadOptions:
    shared = source.model_dump(include={"columns", "encoding", "separator", "decimal", "sheet", "quoted_line_breaks"})
    return ReadOptions(scratch, sample=sample, **shared)


class FileReading(Reading):
    def __init__(self, source: FileSource, context: Context, state: SourceState, sample: bool = False) -> None:
        self.source, self.receipt = source, Receipt()
        self.options = read_options(source, context.scratch, sample)
        self.glob = Glob(Template.parse(source.path).at(context).fill())
        self.store = open_store(context, source.connection)
        self.watched: list[StoredFile] = []
        self.line_index: dict[str, tuple[list[int], list[int | pa.Array]]] = {}
        self.ahead = ThreadPoolExecutor(1)
        try:
            chosen = self._all() if source.read == "all" or sample else self._new(state)
            self.readers = [self._reader(file.name, path) for file, path in chosen]
            self.union = Union(self.readers, self.options, context.time_zone)
        except BaseException:
            self.close()
            raise
        self.schema = self.union.schema
        self.has_input = bool(self.readers)
        self.receipt.files = [reader.name for reader in self.readers]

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
        self._check_unchanged()
        return self.receipt

    def close(self) -> None:
        self.ahead.shutdown(cancel_futures=True)
        self.store.close()

    def _all(self) -> list[tuple[StoredFile, Path]]:
        """Leaving out a file would pass a part off as the whole, so a fresh one is waited for."""
        files = self._matching()
        if self.options.sample:
            files = sorted(files, key=lambda file: file.modified)[-1:]
        elif (wait := max(map(self._unsettled_for, files), default=0)) > 0:
            reporting.progress(f"Waiting {wait:.0f} s for files to settle")
            time.sleep(wait)
            before, files = set(files), self._matching()
            if moving := [file.name for file in files if file not in before]:
                raise StepFailure(f'"{moving[0]}" is still being written. Restart once it is complete.')
        self._require(len(files), 1 if self.options.sample else max(self.source.min_files, 1), "")
        self.watched = files
        return [(file, self.store.fetch(file)) for file in files]

    def _new(self, state: SourceState) -> list[tuple[StoredFile, Path]]:
        files, settled = self._matching(), []
        for file in files:
            if self._unsettled_for(file) > 0:
                reporting.log(f'"{file.name}" has only just changed, and waits for a later run.', element=self.source.id)
            else:
                settled.append(file)
        sorting = ledger.sort_out(self.source.id, settled, self.store, state, self.source.reuses_names)
        self._require(len(sorting.to_read), self.source.min_files, "new " if files else "")
        self.watched = sorting.hashed
        self.receipt.ledger, self.receipt.found_nothing = sorting.lines, not files
        return sorting.to_read

    def _matching(self) -> list[StoredFile]:
        files = self.glob.find(self.store)
        if len(files) > MOST_FILES:
            raise StepFailure(f'"{self.glob.pattern}" matches more than {MOST_FILES:,} files. Move older ones away.')
        if odd := next((file.name for file in files if not _is_unicode(file.name)), None):
            raise StepFailure(f"The name of the file {odd!a} is not UTF-8. Rename it.")
        return files

    def _unsettled_for(self, file: StoredFile) -> float:
        seconds = self.source.settle_seconds
        return min(seconds, seconds - (time.time() - file.modified))

    def _require(self, found: int, needed: int, new: str) -> None:
        if found >= needed:
            return
        place = f'"{self.glob.pattern}"' + (f' in "{self.source.connection}"' if self.source.connection else "")
        if not found:
            raise StepFailure(f"No {new}file matches {place}. Deliver it and restart, or mend the source's path.")
        raise StepFailure(f"Only {found} of the {needed} {new}files that `min_files` asks for match {place}.")

    def _reader(self, name: str, path: Path) -> Reader:
        if not (format := self.source.format or format_of(name)):
            raise StepFailure(unknown_format(name))
        return choice.reader(format, path, name, self.options)

    def _batches(self) -> Iterator[Batch]:
        for reader in self.readers:
            first = 0
            firsts, lines = self.line_index[reader.name] = [], []
            try:
                for piece in reader.pieces():
                    firsts.append(first)
                    lines.append(piece.lines)
                    yield Batch(self.union.conform(piece.records, reader), reader.name, first, piece.malformed)
                    first += piece.records.num_rows
            except StepFailure:
                # A file that is still arriving looks damaged, and the true cause is the more useful one.
                self._check_unchanged()
                raise

    def _check_unchanged(self) -> None:
        # One listing costs less than a question for each file, above all over a network.
        now = {file.name: file for file in self.glob.find(self.store)} if self.watched else {}
        for file in self.watched:
            if now.get(file.name) != file:
                raise StepFailure(
                    f'"{file.name}" changed while it was read, so nothing was loaded. Restart once it is complete. '
                    "Senders should upload under a name that ends in .part and then rename; or set `settle_seconds`."
                )


def _is_unicode(name: str) -> bool:
    return name.encode(errors="replace").decode() == name
