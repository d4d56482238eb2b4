"""One pass over a file source's files."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from streams.engine import reporting
from streams.engine.contract import Context, Receipt, SourceState, StepFailure
from streams.engine.element import Batch
from streams.engine.files import ledger
from streams.engine.files.batching import LocalReading
from streams.engine.files.globs import Glob
from streams.engine.files.paths import Template
from streams.engine.formats import choice
from streams.engine.formats.base import Reader, ReadOptions
from streams.engine.formats.names import format_of, unknown_format
from streams.engine.stores.base import StoredFile
from streams.engine.stores.opening import open_store

if TYPE_CHECKING:
    from streams.engine.sources.file import FileSource

MOST_FILES = 100_000


def read_options(source: FileSource, scratch: Path, sample: bool = False) -> ReadOptions:
    names = {"columns", "encoding", "separator", "decimal", "sheet", "quoted_line_breaks", "total_row", "records"}
    return ReadOptions(scratch, sample=sample, **source.model_dump(include=names))


class FileReading(LocalReading):
    def __init__(self, source: FileSource, context: Context, state: SourceState, sample: bool = False) -> None:
        self.source, self.only, self.receipt = source, state.only, Receipt()
        self.options = read_options(source, context.scratch, sample)
        self.glob = Glob(Template.parse(source.path).at(context).fill())
        self.store = open_store(context, source.connection)
        self.watched: list[StoredFile] = []
        try:
            chosen = self._all() if source.read == "all" or sample else self._new(state)
            with self._blaming_changes():
                readers = [self._reader(file.name, path) for file, path in chosen]
            super().__init__(readers, self.options, context.time_zone)
        except BaseException:
            self.store.close()
            raise
        self.has_input = bool(self.readers)
        self.receipt.files = [reader.name for reader in self.readers]

    def batches(self) -> Iterator[Batch]:
        with self._blaming_changes():
            yield from super().batches()

    def finish(self) -> Receipt:
        self._check_unchanged()
        return self.receipt

    def close(self) -> None:
        super().close()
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
        self._require(len(files), 1 if self.options.sample or self.only else max(self.source.min_files, 1), "")
        self.watched = files
        self.store.prefetch(files)
        return [(file, self.store.fetch(file)) for file in files]

    def _new(self, state: SourceState) -> list[tuple[StoredFile, Path]]:
        files, settled = self._matching(), []
        for file in files:
            if self._unsettled_for(file) > 0:
                reporting.log(
                    f'"{file.name}" has only just changed, and waits for a later run.', element=self.source.id
                )
            elif not file.size:
                # It may be an upload that has only just begun, so the ledger is not to know it.
                reporting.log(f'"{file.name}" is empty, and is left for now.', element=self.source.id)
            else:
                settled.append(file)
        sorting = ledger.sort_out(self.source, settled, self.store, state, self.options.scratch)
        if state.only is None:
            self._require(len(sorting.to_read), self.source.min_files, "new " if files else "")
        self.watched = sorting.hashed
        self.receipt.ledger, self.receipt.found_nothing = sorting.lines, not files and state.only is None
        return sorting.to_read

    def _matching(self) -> list[StoredFile]:
        files = self.glob.find(self.store)
        if len(files) > MOST_FILES:
            raise StepFailure(f'"{self.glob.pattern}" matches more than {MOST_FILES:,} files. Move older ones away.')
        if odd := next((file.name for file in files if not _is_unicode(file.name)), None):
            raise StepFailure(f"The name of the file {odd!a} is not UTF-8. Rename it.")
        return files if self.only is None else [file for file in files if file.name in self.only]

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
        reader = choice.reader(format, path, name, self.options)
        if reader.blank and self.source.read == "all":
            # Taken for a file of no records, it would empty every target.
            raise StepFailure(f'"{name}" is empty, as a failed export leaves it. Have it sent again, or remove it.')
        return reader

    @contextmanager
    def _blaming_changes(self) -> Iterator[None]:
        """A file that is still arriving looks damaged, and the true cause is the more useful one."""
        try:
            yield
        except (StepFailure, FileNotFoundError):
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
