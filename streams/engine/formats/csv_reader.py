"""Reads separated text.

Arrow parses every line that is one plain record, which is nearly all of them. It is too lenient for the others (a
stray quote swallows the rows after it), so those are set aside and looked at one by one.
"""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, chain, groupby, islice
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from streams.engine.contract import Json, Record, StepFailure
from streams.engine.element import Malformed
from streams.engine.formats import content
from streams.engine.formats.base import (
    Piece,
    Reader,
    ReadOptions,
    joined_bytes,
    merged,
    text_schema,
    without_empty_rows,
)
from streams.engine.formats.csv_layout import Layout, find_layout
from streams.engine.formats.csv_syntax import Cells, fits, misfit, split_line, stray_quote, syntax_of
from streams.engine.formats.header import filled
from streams.engine.formats.names import is_gzip
from streams.engine.values.conversion import PADDING

HEAD_BYTES = 256 << 10
SMALL_BYTES = 64 << 10
SMALL_FILES_AT_ONCE = 128


class CsvReader(Reader):
    may_have_totals = True

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        super().__init__(path, name, options)
        blocks = content.blocks(path, name, options.encoding, HEAD_BYTES)
        head = next(blocks, b"")
        self.parser: _Parser | None = options.shared.get("csv")
        if not (self.parser and self.parser.layout.serves(head)):
            layout = find_layout(head + next(blocks, b""), name, options)
            self.parser = options.shared["csv"] = _Parser(layout, options) if layout else None
        self.small = not is_gzip(name) and path.stat().st_size <= SMALL_BYTES
        self.blank = not self.parser
        self.schema = self.parser.schema if self.parser else text_schema(list(options.columns))

    def pieces(self) -> Iterator[Piece]:
        if not self.parser:
            self._check_empty()
            return
        head = self.parser.layout.head
        line, skip, rest = len(head.splitlines()) + 1, len(head), b""
        size = HEAD_BYTES if self.options.sample else None
        for block in chain(content.blocks(self.path, self.name, self.options.encoding, size), [b""]):
            text, skip = rest + block[skip:], max(skip - len(block), 0)
            if text:
                piece, lines, rest = self.parser.parse(text, _Place(self.name, line, last=not block))
                line += lines
                yield piece

    @classmethod
    def lots(cls, readers: Iterable[Self]) -> Iterator[list[tuple[Self, Piece]]]:
        """Starting Arrow's parser costs as much as a thousand lines, so small files of one layout share a start."""
        for parser, alike in groupby(readers, lambda reader: reader.small and reader.parser):
            while some := list(islice(alike, SMALL_FILES_AT_ONCE)):
                pieces = parser.parse_each([reader._body(parser) for reader in some]) if parser else None
                yield from [list(zip(some, pieces, strict=True))] if pieces else super().lots(some)

    @staticmethod
    def split(raw: str, layout: Json, options: ReadOptions) -> Record | Malformed:
        return split_line(raw, layout)

    def _body(self, parser: "_Parser") -> bytes:
        text = b"".join(content.utf8_chunks(self.path, self.name, self.options.encoding))
        return text[len(parser.layout.head) :].rstrip(b"\r\n") + b"\n"

    def _check_empty(self) -> None:
        if any(block.strip(b" \r\n,;\t|") for block in content.blocks(self.path, self.name, self.options.encoding)):
            raise StepFailure(f'"{self.name}" has no header in its first lines. Remove what stands above it.')


@dataclass(frozen=True)
class _Place:
    file: str
    line: int
    last: bool  # Nothing follows this text.


@dataclass
class _Odd:
    """What became of the lines that are not plain."""

    rows: list[Cells] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    malformed: list[Malformed] = field(default_factory=list)


class _Parser:
    def __init__(self, layout: Layout, options: ReadOptions) -> None:
        self.layout, self.options = layout, options
        self.syntax = syntax_of(layout.separator)
        self.schema = text_schema(filled(layout.names))
        self.for_corrections = {"format": "csv", "separator": layout.separator, "names": layout.names}
        self.positions = [str(position) for position in range(len(layout.names))]
        self.parsing = csv.ParseOptions(delimiter=layout.separator, ignore_empty_lines=False)
        self.converting = csv.ConvertOptions(
            column_types=text_schema(self.positions),
            check_utf8=False,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )

    def parse(self, text: bytes, place: _Place) -> tuple[Piece, int, bytes]:
        """The records, how many lines they took, and the start of a record that goes on in the next block."""
        if (cells := self._plain_cells(text)) is None:
            return self._parse_closely(text, place)
        return self._piece(cells, place.line), cells.num_rows, b""

    def parse_each(self, bodies: list[bytes]) -> list[Piece] | None:
        """A piece for each file's body, unless some line needs a close look."""
        counts = [body.count(b"\n") for body in bodies]
        cells = self._plain_cells(b"".join(bodies))
        if cells is None or cells.num_rows != sum(counts):
            return None
        line = len(self.layout.head.splitlines()) + 1
        spans = list(zip(accumulate(counts, initial=0), counts, strict=False))
        whole = self._piece(cells, line).records
        if whole.num_rows < cells.num_rows:
            return [self._piece(cells.slice(*span), line) for span in spans]
        return [Piece(whole.slice(*span), line) for span in spans]

    def _plain_cells(self, text: bytes) -> pa.Table | None:
        if b'"' in text and not _matching([text], self.syntax.plain_text())[0].as_py():
            return None
        try:
            cells = self._cells(pa.py_buffer(text))
        except pa.ArrowInvalid:
            return None
        return None if self._misplaced(cells) else cells

    def _parse_closely(self, text: bytes, place: _Place) -> tuple[Piece, int, bytes]:
        lines = text.splitlines(keepends=True)
        starts = [0, *accumulate(map(len, lines))]
        plain = _matching(lines, self.syntax.plain_line(self.layout.names)).to_pylist()
        odd, end, free = _Odd(), len(lines), 0
        for index in [index for index, is_plain in enumerate(plain) if not is_plain]:
            if index < free:
                continue
            taken = self._look_at(
                text, starts[index], lines[index], _Place(place.file, place.line + index, place.last), odd
            )
            free = index + taken if taken else len(lines)
            plain[index:free] = [False] * (free - index)
            if not taken:
                end = index
        mask = pa.array(plain, pa.bool_())
        cells = self._cells(joined_bytes(pa.array(lines, pa.binary()).filter(mask)))
        numbers = pc.add(pc.indices_nonzero(mask).cast(pa.int64()), place.line)
        columns = [
            pa.array([row[position] for row in odd.rows], pa.string())
            for position, name in enumerate(self.layout.names)
            if name
        ]
        rest = Piece(pa.Table.from_arrays(columns, schema=self.schema), pa.array(odd.lines, pa.int64()), odd.malformed)
        return merged(self._piece(cells, numbers), rest), end, text[starts[end] :]

    def _look_at(self, text: bytes, start: int, line: bytes, place: _Place, odd: _Odd) -> int:
        """Account for the record that starts here. Gives the lines that it takes, or 0 if more text is needed."""
        match = self.syntax.record.match(text, start)
        if not match:
            may_go_on = not place.last and len(text) - start < content.LONGEST_RECORD_BYTES
            if may_go_on and self.syntax.unclosed.match(text, start):
                return 0
            odd.malformed.append(stray_quote(self.for_corrections, _raw(line), place.line))
            return 1
        cells, lines = self.syntax.cells(match[0]), match[0].splitlines()
        if not any(cells):
            return len(lines)
        if fits(cells, self.layout.names):
            if len(lines) > 1 and not self.options.quoted_line_breaks:
                self._refuse_swallowed(lines, place)
            odd.rows.append(cells)
            odd.lines.append(place.line)
        elif any(map(self._like_a_record, lines[1:])):
            odd.malformed.append(stray_quote(self.for_corrections, _raw(line), place.line))
            return 1
        else:
            odd.malformed.append(misfit(cells, self.for_corrections, _raw(match[0]), place.line))
        return len(lines)

    def _like_a_record(self, line: bytes) -> bool:
        return line.count(self.layout.separator.encode()) + 1 == len(self.positions)

    def _refuse_swallowed(self, lines: list[bytes], place: _Place) -> None:
        """Two stray quotes make one valid record of many. Nothing but the shape of its lines gives that away."""
        lines, width = [line for line in lines if line], len(self.positions)
        if width > 1 and len(lines) > (1 if width > 2 else 2) and all(map(self._like_a_record, lines)):
            raise StepFailure(
                f'"{place.file}", line {place.line:,}: quotes join {len(lines):,} lines that each look like a record. '
                "Remove the stray quotes or, if the cell does hold these lines, set the source's `quoted_line_breaks`."
            )

    def _cells(self, text: pa.Buffer) -> pa.Table:
        """A row for every line, empty ones included."""
        if not text.size:
            return text_schema(self.positions).empty_table()
        if text[:3].to_pybytes() == BOM_UTF8:
            # Arrow drops one such mark, and would then see other cells than the grammar did.
            text = pa.py_buffer(BOM_UTF8 + text.to_pybytes())
        reading = csv.ReadOptions(column_names=self.positions, use_threads=False, block_size=text.size + 1)
        table = csv.read_csv(pa.BufferReader(text), reading, self.parsing, self.converting)
        return pa.table([_trimmed(column) for column in table.columns], self.positions)

    def _misplaced(self, cells: pa.Table) -> bool:
        unnamed = (cells.column(position) for position, name in enumerate(self.layout.names) if not name)
        return any(pc.any(pc.not_equal(column, "")).as_py() for column in unnamed)

    def _piece(self, cells: pa.Table, lines: int | pa.Array) -> Piece:
        columns = [column for column, name in zip(cells.columns, self.layout.names, strict=True) if name]
        return without_empty_rows(Piece(pa.Table.from_arrays(columns, schema=self.schema), lines))


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    text = b"".join(joined_bytes(chunk) for chunk in column.chunks)
    if b" " not in text and b"\t" not in text and b"\xa0" not in text:
        return column
    trimmed = pc.utf8_trim(column, PADDING)
    if sum(joined_bytes(chunk).size for chunk in trimmed.chunks) == len(text):
        return column
    only_padding = pc.and_(pc.equal(trimmed, ""), pc.not_equal(column, ""))
    return pc.if_else(only_padding, None, trimmed)


def _matching(texts: list[bytes], pattern: str) -> pa.Array:
    return pc.match_substring_regex(pa.array(texts, pa.binary()), pattern)


def _raw(line: bytes) -> str:
    return line.decode().rstrip("\r\n")
