"""What every format's reader and writer is given, and what it owes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from streams.engine.element import Malformed

MOST_COLUMNS = 2_000


@dataclass(frozen=True)
class ReadOptions:
    scratch: Path
    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    quoted_line_breaks: bool = False
    total_row: str = "reject"
    records: str | None = None  # Where the list is in a JSON document.
    sparse: bool = False  # A JSON document need not mention every declared column.
    sample: bool = False  # Only the start of the file is wanted.
    shared: dict[str, Any] = field(default_factory=dict)  # What one file's reader leaves for the next one's.

    def holds_numbers(self, column: str) -> bool:
        return self.columns.get(column, "").startswith(("integer", "decimal", "float"))


@dataclass(slots=True)
class Piece:
    """A few megabytes of a file's records."""

    records: pa.Table
    lines: int | pa.Array  # Each record's line, or only the first if every record takes the next line.
    malformed: list[Malformed] = field(default_factory=list)


class Reader(ABC):
    """One file. It holds nothing open between calls, since a run may have thousands."""

    schema: pa.Schema  # Declared columns appear under their declared names.
    blank = False  # The file has not even a header or an empty list.
    may_have_totals = False  # People save this format, and add up its columns.

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        self.path, self.name, self.options = path, name, options

    @abstractmethod
    def pieces(self) -> Iterator[Piece]:
        """A piece may lack some of the schema's columns."""

    @classmethod
    def lots(cls, readers: Iterable[Self]) -> Iterator[list[tuple[Self, Piece]]]:
        """The pieces of several files, in order. A lot is what was parsed in one go."""
        return ([(reader, piece)] for reader in readers for piece in reader.pieces())


@dataclass(frozen=True)
class WriteOptions:
    scratch: Path
    time_zone: str = "UTC"
    encoding: str = "utf-8"
    separator: str = ","
    decimal: str = "."
    sheet: str = "Records"


class Output(ABC):
    """One file being written."""

    @abstractmethod
    def write(self, prepared: pa.Table) -> None: ...

    @abstractmethod
    def finish(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Release what is held, finished or not."""


class Writer(ABC):
    """Writes records of one schema to any number of files."""

    def __init__(self, schema: pa.Schema, options: WriteOptions) -> None:
        self.schema, self.options = schema, options

    def prepare(self, records: pa.Table) -> pa.Table:
        """The part of the work that does not depend on the file, with one row for each record."""
        return records

    @abstractmethod
    def start(self, path: Path, name: str) -> Output: ...


def without_empty_rows(piece: Piece) -> Piece:
    empty = None
    for column in piece.records.columns:
        if not column.null_count and pc.min(pc.binary_length(column)).as_py():
            return piece
        blank = pc.fill_null(pc.equal(column, ""), True)
        empty = blank if empty is None else pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return piece
    kept = pc.indices_nonzero(pc.invert(empty)).cast(pa.int64())
    lines = pc.add(kept, piece.lines) if isinstance(piece.lines, int) else piece.lines.take(kept)
    return Piece(piece.records.take(kept), lines, piece.malformed)


def merged(most: Piece, rest: Piece) -> Piece:
    """Two readings of one stretch of lines, in the order of those lines."""
    if not rest.records.num_rows:
        return Piece(most.records, most.lines, rest.malformed)
    lines = pa.concat_arrays([most.lines, rest.lines])
    order = pc.sort_indices(lines)
    records = pa.concat_tables([most.records, rest.records], promote_options="default")
    return Piece(records.take(order), lines.take(order), rest.malformed)


def text_schema(names: Sequence[str]) -> pa.Schema:
    return pa.schema([(name, pa.string()) for name in names])


def joined_bytes(values: pa.Array) -> pa.Buffer:
    """All values of a string or binary array, end to end, without copying them."""
    _, offsets, data = values.buffers()
    if not len(values) or data is None:
        return pa.py_buffer(b"")
    width, code = (8, "q") if values.type in (pa.large_string(), pa.large_binary()) else (4, "i")
    bounds = memoryview(offsets).cast("B")[values.offset * width : (values.offset + len(values) + 1) * width].cast(code)  # type: ignore[call-overload]
    return data.slice(bounds[0], bounds[-1] - bounds[0])
