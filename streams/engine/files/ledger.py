"""Which files are new, by the ledger of those that earlier runs read."""

from __future__ import annotations

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from streams.engine import reporting
from streams.engine.contract import ChangedFiles, SeenFile, SourceState
from streams.engine.formats import choice, content
from streams.engine.formats.base import ReadOptions, WriteOptions, joined_bytes
from streams.engine.formats.names import format_of
from streams.engine.stores.base import Store, StoredFile

if TYPE_CHECKING:
    from streams.engine.sources.file import FileSource

# A file can change twice within one tick of its clock, so a fresh stamp proves nothing to the next run.
STAMP_TRUSTED_AFTER_SECONDS = 3


@dataclass
class Sorting:
    to_read: list[tuple[StoredFile, Path]] = field(default_factory=list)
    hashed: list[StoredFile] = field(default_factory=list)
    lines: list[SeenFile] = field(default_factory=list)


def sort_out(
    source: FileSource, files: Sequence[StoredFile], store: Store, state: SourceState, scratch: Path
) -> Sorting:
    reuses_names = source.reuses_names
    by_name: dict[str, list[SeenFile]] = defaultdict(list)
    for line in state.ledger:
        by_name[line.name].append(line)
    first_name = {line.digest: line.name for line in reversed(state.ledger)}
    sorting, changed = Sorting(), []
    stamps = {(line.name, line.stamp) for line in state.ledger if line.stamp}
    unproven = [file for file in files if (file.name, file.stamp) not in stamps]
    store.prefetch(unproven)
    for file in unproven:
        lines = by_name.get(file.name, [])
        earlier = [line for line in lines if line.digest not in state.taken_back]
        path = store.fetch(file)
        seen, prefixes = _identify(
            file, _substance(path, file.name, scratch), {line.size for line in earlier if reuses_names}
        )
        extends = bool({line.digest for line in earlier} & prefixes)
        if reuses_names and (source.format or format_of(file.name)) == "parquet":
            seen, extends = _with_records(file, seen, _records(path, file.name, scratch), earlier)
        if seen.digest in first_name:
            if all(line.digest != seen.digest for line in lines):
                fate = "which was taken back" if seen.digest in state.taken_back else "read before"
                message = f'Skipped "{file.name}": it is the same as "{first_name[seen.digest]}", {fate}.'
                reporting.log(message, element=source.id)
        elif earlier and seen.digest not in state.approved and (not reuses_names or extends):
            changed.append(seen)
            continue
        else:
            first_name[seen.digest] = file.name
            sorting.to_read.append((file, path))
        sorting.hashed.append(file)
        if seen not in lines:
            sorting.lines.append(seen)
    if changed:
        raise ChangedFiles(_changed(changed, reuses_names), source.id, changed)
    return sorting


def still_holds(store: Store, line: SeenFile, scratch: Path) -> bool:
    """Whether the file is there, with the content that it was read with."""
    if not (file := store.stat(line.name)):
        return False
    if line.stamp and line.stamp == file.stamp:
        return True
    return _identify(file, _substance(store.fetch(file), file.name, scratch), ())[0].digest == line.digest


def _substance(path: Path, name: str, scratch: Path) -> Iterator[bytes]:
    """What stays the same when a file is packed or saved again, and only grows at its end when records are added."""
    if format_of(name) == "xlsx":
        from streams.engine.formats.workbook_reader import all_cells

        yield from all_cells(path, name, scratch)
    elif format_of(name) == "json":
        for chunk, following in pairwise(chain(content.chunks(path, name), [b""])):
            yield chunk if following else chunk.rstrip(b" \t\r\n]}")
    else:
        yield from content.chunks(path, name)


def _records(path: Path, name: str, scratch: Path) -> Iterator[bytes]:
    reader = choice.reader("parquet", path, name, ReadOptions(scratch))
    writer = choice.writer("jsonl", reader.schema, WriteOptions(scratch))
    for piece in reader.pieces():
        yield from (joined_bytes(lines).to_pybytes() for lines in writer.prepare(piece.records).column(0).chunks)


def _with_records(
    file: StoredFile, seen: SeenFile, records: Iterable[bytes], earlier: Sequence[SeenFile]
) -> tuple[SeenFile, bool]:
    """The line with the digest of the file's records, and whether those begin with all of an earlier file's."""
    sizes = {digest: int(size) for size, digest in (line.records.split() for line in earlier if line.records)}
    whole, prefixes = _identify(file, records, set(sizes.values()))
    return replace(seen, records=f"{whole.size} {whole.digest}"), bool(sizes.keys() & prefixes)


def _identify(file: StoredFile, chunks: Iterable[bytes], sizes: Iterable[int]) -> tuple[SeenFile, set[str]]:
    """The file's line, and the digests of its first so many bytes."""
    digest, size, prefixes = hashlib.sha256(), 0, set()
    wanted = sorted(filter(None, sizes), reverse=True)
    for chunk in chunks:
        start = 0
        while wanted and wanted[-1] <= size + len(chunk):
            end = wanted.pop() - size
            digest.update(chunk[start:end])
            start = end
            if size or not _only_a_header(chunk[:end]):
                prefixes.add(digest.hexdigest())
        digest.update(chunk[start:])
        size += len(chunk)
    settled = time.time() - file.modified > STAMP_TRUSTED_AFTER_SECONDS
    return SeenFile(file.name, digest.hexdigest(), size, file.stamp if settled else ""), prefixes


def _only_a_header(text: bytes) -> bool:
    """Every day's file starts like that of a day without records."""
    return len(text.strip().splitlines()) <= 1 and b"{" not in text


def _changed(files: Sequence[SeenFile], reuses_names: bool) -> str:
    names = ", ".join(f'"{file.name}"' for file in files[:10]) + (" and others" if len(files) > 10 else "")
    if reuses_names:
        return (
            f"{names} only extends a file that was read before, so reading it would load the earlier records again. "
            "Choose to read or skip it."
        )
    return (
        f"{names} was read before, and its content has changed since. Choose to read or skip it. "
        "If every delivery comes under the same name, set the source's `reuses_names`."
    )
