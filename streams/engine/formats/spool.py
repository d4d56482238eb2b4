"""For formats whose columns are known only once the whole file has been parsed."""

from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from streams.engine.formats.base import Piece, Reader, ReadOptions, text_schema
from streams.engine.formats.content import scratch_file
from streams.engine.formats.header import check_width, column_names, declared_names

HELD_BYTES = 64 << 20


class SpooledReader(Reader):
    """Parses the file once. Past a few megabytes for the whole source, its pieces wait in scratch files."""

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        super().__init__(path, name, options)
        self.kept: list[tuple[pa.Table | Path, Piece]] = []
        found: dict[str, None] = {}
        for piece in self.parse():
            found |= dict.fromkeys(piece.records.column_names)
            check_width(name, len(found))
            self.kept.append((self._keep(piece.records), Piece(None, piece.lines, piece.malformed)))
            if options.sample and piece.records.num_rows:
                break
        expected = options.columns if found and not options.sparse else declared_names(found, options.columns).values()
        self.names = dict(zip(found, column_names(name, list(found), list(expected)), strict=True))
        self.schema = text_schema(list(self.names.values()))

    @abstractmethod
    def parse(self) -> Iterator[Piece]:
        """The pieces, with text columns named as in the file."""

    def pieces(self) -> Iterator[Piece]:
        self.kept.reverse()
        while self.kept:
            records, piece = self.kept.pop()
            if isinstance(records, Path):
                with pa.OSFile(str(records)) as file:
                    records, path = pa.ipc.open_stream(file).read_all(), records
                path.unlink()
            piece.records = records.rename_columns([self.names[name] for name in records.column_names])
            yield piece

    def _keep(self, records: pa.Table) -> pa.Table | Path:
        held = self.options.shared["held"] = self.options.shared.get("held", 0) + records.get_total_buffer_size()
        if held <= HELD_BYTES:
            return records
        path = scratch_file(self.options.scratch)
        with pa.ipc.new_stream(str(path), records.schema) as file:
            file.write_table(records)
        return path
