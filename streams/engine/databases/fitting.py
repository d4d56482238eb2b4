"""Fits records to a table's columns: exactly, or with a failure that names the column.

A database refuses a value that is too large, but rounds or trims others in silence. Those are looked for here.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from streams.engine import duck
from streams.engine.contract import StepFailure
from streams.engine.databases.base import Database
from streams.engine.databases.tables import Column, Kind, Table, TableName, position_of
from streams.engine.databases.texts import printed
from streams.engine.values.conversion import is_text

# The kinds of column that can take each kind of value, besides `any`.
TAKERS: dict[Kind, tuple[Kind, ...]] = {
    "text": ("text", "other"),
    "integer": ("integer", "decimal", "float", "text"),
    "decimal": ("decimal", "integer", "text"),
    "float": ("float", "text"),
    "boolean": ("boolean", "integer", "text"),
    "date": ("date", "timestamp", "instant", "text"),
    "time": ("time", "text"),
    "timestamp": ("timestamp", "instant", "date", "text"),
    "instant": ("instant", "timestamp", "text"),
    "binary": ("binary",),
}
FLOAT_DIGITS = 15  # So many survive the way through a float.
LOOKS_LIKE_A_NUMBER = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$"


def column_for(field: pa.Field) -> Column:
    """The column that holds every value of this field."""
    stored = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if pa.types.is_decimal(stored):
        return Column(field.name, "decimal", size=stored.precision, scale=stored.scale)
    if stored == pa.uint64():
        return Column(field.name, "decimal", size=20, scale=0)
    if pa.types.is_timestamp(stored) or pa.types.is_time(stored):
        kind: Kind = "time" if pa.types.is_time(stored) else "instant" if stored.tz else "timestamp"
        return Column(field.name, kind, scale=6)
    if pa.types.is_integer(stored) or pa.types.is_floating(stored):
        return Column(field.name, "integer" if pa.types.is_integer(stored) else "float", size=8)
    plain: list[tuple[bool, Kind]] = [
        (is_text(stored) or pa.types.is_null(stored), "text"),
        (pa.types.is_boolean(stored), "boolean"),
        (pa.types.is_date(stored), "date"),
        (pa.types.is_binary(stored) or pa.types.is_large_binary(stored), "binary"),
    ]
    for fits, kind in plain:
        if fits:
            return Column(field.name, kind)
    raise StepFailure(
        f'The column "{field.name}" is of the type {stored}, which no table can take. '
        "Make it text in a map, with to_json() or cast(... as text)."
    )


def new_table(name: TableName, schema: pa.Schema, database: Database, key: Sequence[str] = ()) -> Table:
    """The table that would be created for such records."""
    for part in (name.name, *schema.names):
        if len(part.encode()) > database.longest_name:
            raise database.failure(f'The name "{part}" has more than {database.longest_name} bytes. Shorten it')
    return Table(name, [database.define(column_for(field), key) for field in schema])


class Fitting:
    """Converts records for `Database.insert`. `supplied` are the columns that get their values some other way."""

    def __init__(self, schema: pa.Schema, table: Table, database: Database, supplied: Sequence[str] = ()) -> None:
        names = [column.name for column in table.columns]
        self.fits: list[Fit] = []
        for field in schema:
            position = position_of(field.name, names)
            if position is None:
                raise StepFailure(
                    f'The table "{table.name.name}" has no column "{field.name}". Add it to the table, or drop or '
                    f"rename it in a map. The table has: {', '.join(names)}."
                )
            self.fits.append(Fit(column_for(field).kind, table.columns[position], table.name.name, database))
            if not pa.types.is_null(field.type):
                self.fits[-1].check_kinds()
        self.columns = [fit.column for fit in self.fits]
        for column in table.columns:
            if not (column in self.columns or column.nullable or column.has_default or column.name in supplied):
                raise StepFailure(
                    f'The table "{table.name.name}" needs a value in "{column.name}", and the records have no such '
                    "column. Set it in a map, or give it a default in the table."
                )

    def apply(self, records: pa.Table) -> pa.Table:
        columns = [fit.apply(values) for fit, values in zip(self.fits, records.columns, strict=True)]
        return pa.table(columns, [column.name for column in self.columns])


@dataclass(frozen=True)
class Fit:
    kind: Kind  # Of the values.
    column: Column
    table: str
    database: Database

    def check_kinds(self) -> None:
        if self.column.kind == "any" or self.column.kind in TAKERS[self.kind]:
            return
        remedy = 'Declare its type under "columns" in the source' if self.kind == "text" else "Cast it in a map"
        kind = "timestamp with time zone" if self.kind == "instant" else self.kind
        raise StepFailure(f"{self._place()} cannot take the records' {kind} values. {remedy}, or change the table.")

    def apply(self, values: pa.ChunkedArray) -> pa.ChunkedArray:
        column = self.column
        if values.null_count and not column.nullable:
            raise StepFailure(f"{self._place()} needs a value, and a record has none. Reject such with a validate.")
        if pa.types.is_null(values.type):
            return values.cast(pa.string())
        if pa.types.is_dictionary(values.type):
            values = values.cast(values.type.value_type)
        if self.kind == "binary":
            return values.cast(pa.binary())
        if values.type == pa.uint64():
            values = values.cast(pa.decimal128(20, 0))
        if self.kind in ("date", "timestamp", "instant"):
            self._check_years(values)
        if self.kind in ("date", "time", "timestamp", "instant"):
            values = self._moments(values)
        if self.kind == "text" or column.kind == "text":
            return self._texts(printed(values))
        if self.kind == "boolean":
            return values.cast(pa.int8())
        return self._numbers(values) if self.kind in ("integer", "decimal", "float") else values

    def _texts(self, texts: pa.ChunkedArray) -> pa.ChunkedArray:
        column = self.column
        if column.size is not None:
            self._refuse(texts, pc.greater(pc.utf8_length(texts), column.size), "it is too long. Widen the column")
        if column.padded:
            self._refuse(texts, pc.ends_with(texts, " "), "its trailing spaces would be lost. Trim it in a map")
        if column.makes_numbers:
            changed = pc.match_substring_regex(texts, LOOKS_LIKE_A_NUMBER)
            self._refuse(texts, changed, "SQLite would store it as a number. Declare the column as TEXT")
        return texts

    def _numbers(self, values: pa.ChunkedArray) -> pa.ChunkedArray:
        column, rounded = self.column, "it would be rounded. Round it in a map, or change the column"
        if self.kind == "float" and not self.database.stores_infinity:
            self._refuse(values, pc.invert(pc.is_finite(values)), "it is no finite number")
        places = 0 if column.kind == "integer" else column.scale
        if places is not None and self.kind != "float" and places < getattr(values.type, "scale", 0):
            whole = values.cast(pa.decimal256(76, getattr(values.type, "scale", 0)))
            cut = pc.round(whole, places, "towards_zero")
            self._refuse(values, pc.not_equal(whole, cut), rounded)
            values = cut.cast(pa.decimal256(76, max(places, 0)))
        if column.kind == "float":
            return self._floats(values, rounded)
        if not self.database.enforces_types and self.kind != "float":
            return self._for_sqlite(values)
        return values

    def _floats(self, values: pa.ChunkedArray, rounded: str) -> pa.ChunkedArray:
        floats = printed(values).cast(pa.float64()) if values.type == pa.float32() else values
        floats = floats.cast(pa.float64(), safe=False)
        if self.kind == "integer":
            self._refuse(values, pc.greater_equal(pc.abs(floats), float(2**53)), rounded)
        if self.column.size == 4:
            kept = floats.cast(pa.float32(), safe=False).cast(pa.string()).cast(pa.float64())
            self._refuse(values, pc.and_(pc.not_equal(kept, floats), pc.is_finite(floats)), rounded)
        if self.column.scale is not None:
            longer = pc.match_substring_regex(printed(floats), rf"\.\d{{{self.column.scale + 1}}}|e-")
            self._refuse(values, longer, rounded)
        return floats

    def _for_sqlite(self, values: pa.ChunkedArray) -> pa.ChunkedArray:
        """SQLite enforces no size, and makes a float of a number that is too large for an integer."""
        column = self.column
        if column.kind == "any" or (column.kind == "integer" and pa.types.is_integer(values.type)):
            return values
        texts = printed(values)
        if column.kind == "integer":
            wide = values.cast(pa.decimal256(76, 0))
            self._refuse(values, pc.greater(pc.abs(wide), pa.scalar(2**63 - 1).cast(wide.type)), "it is too large")
            return wide.cast(pa.int64())
        if column.size is not None:
            large = pc.match_substring_regex(texts, rf"^-?[1-9]\d{{{max(column.size - (column.scale or 0), 0)}}}")
            self._refuse(values, large, "it is too large. Widen the column")
        if column.makes_numbers:
            digits = pc.utf8_length(pc.utf8_trim(pc.replace_substring(texts, ".", ""), "-0"))
            why = "SQLite would store it as a float and round it. Declare the column as TEXT"
            self._refuse(values, pc.greater(digits, FLOAT_DIGITS), why)
        return values

    def _check_years(self, values: pa.ChunkedArray) -> None:
        """Outside these years, and for infinity, each database stores something else."""
        ends = pa.array([pc.min(values), pc.max(values)], values.type).cast(pa.string())
        outside = pc.or_(pc.starts_with(ends, "0000"), pc.invert(pc.match_substring_regex(ends, r"^\d{4}-")))
        self._refuse(ends, outside, "its year is not between 1 and 9999")

    def _moments(self, values: pa.ChunkedArray) -> pa.ChunkedArray:
        column, zone = self.column, self.database.context.time_zone
        if self.kind == "date" and column.kind not in ("timestamp", "instant"):
            return values.cast(pa.date32())
        if self.kind == "date":
            values = values.cast(pa.timestamp("us"))
        places = 6 if column.scale is None else column.scale
        if column.kind == "date":
            midnight = pc.floor_temporal(values, unit="day")
            self._refuse(values, pc.not_equal(values, midnight), "its time would be lost. Cast it to a date in a map")
            return values.cast(pa.date32())
        if places < 6 or values.type.unit == "ns":
            cut = pc.floor_temporal(values, 10 ** (6 - places), "microsecond")
            self._refuse(
                values, pc.not_equal(values, cut), "it would be rounded. Use date_trunc(), or change the column"
            )
        if self.kind == "time":
            return values.cast(pa.time64("us"))
        values = values.cast(pa.timestamp("us", "UTC" if self.kind == "instant" else None))
        if self.kind == "instant" and column.kind == "timestamp":
            return _shifted(values, zone, "timezone({zone}, moment)")
        if self.kind != "instant" and column.kind == "instant":
            instants = _shifted(values, zone, UNAMBIGUOUS)
            why = (
                f"the clocks of {zone} skip or repeat that time. Run the stream in UTC, or use a column without a zone"
            )
            self._refuse(values, pc.and_(pc.is_null(instants), pc.is_valid(values)), why)
            return instants
        return values

    def _refuse(self, values: pa.ChunkedArray, wrong: pa.ChunkedArray, why: str) -> None:
        if pc.any(wrong).as_py():
            value = str(values.filter(wrong)[:1].cast(pa.string())[0])
            raise StepFailure(f'{self._place()} cannot take "{value[:80]}{"…" * (len(value) > 80)}": {why}.')

    def _place(self) -> str:
        return f'The column "{self.column.name}" ({self.column.declared}) of the table "{self.table}"'


# The instant of a local time, or NULL if it has none or two. Clocks change by half an hour, an hour or two.
UNAMBIGUOUS = """
    CASE WHEN timezone({zone}, timezone({zone}, moment)) = moment AND moment NOT IN (
        timezone({zone}, timezone({zone}, moment) - INTERVAL 30 MINUTE),
        timezone({zone}, timezone({zone}, moment) - INTERVAL 1 HOUR),
        timezone({zone}, timezone({zone}, moment) - INTERVAL 2 HOUR)
    ) THEN timezone({zone}, moment) END
"""


def _shifted(moments: pa.ChunkedArray, zone: str, sql: str) -> pa.ChunkedArray:
    """Local times as instants, or the reverse. By DuckDB's rules for the zone, like every other time in a stream."""
    other = pa.timestamp("us", None if moments.type.tz else "UTC")
    if zone == "UTC":
        return moments.cast(other)
    with closing(duck.instance(threads=1)) as database:
        shifted = database.from_arrow(pa.table({"moment": moments})).project(sql.format(zone=duck.literal(zone)))
        return shifted.to_arrow_table().column(0).cast(other)
