"""Reads a table or a query, a few megabytes at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from streams.engine import reporting
from streams.engine.contract import Context, Json, Receipt, SourceState, StaleCursor, StepFailure
from streams.engine.databases import queries
from streams.engine.databases.base import Bound, Database
from streams.engine.databases.cursors import Progress
from streams.engine.databases.opening import open_database
from streams.engine.databases.tables import Column, TableName, position_of
from streams.engine.databases.texts import fetched_as_text, printed
from streams.engine.element import Batch, Reading
from streams.engine.values.options import MOST_DIGITS, column_key

if TYPE_CHECKING:
    from streams.engine.sources.sql import SqlSource

INSTANT = pa.timestamp("us", "UTC")
ARROW_TYPES = {
    "integer": pa.int64(),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "instant": INSTANT,
    "binary": pa.binary(),
}
FIRST_BATCH_ROWS = 100
BATCH_BYTES = 4_000_000
BATCH_VALUES = 250_000  # Each is a Python object for a moment.


class SqlReading(Reading):
    def __init__(self, source: SqlSource, context: Context, state: SourceState) -> None:
        self.source = source
        self.origin = source.table or f"query of {source.id}"
        self.database = open_database(context.connection(source.connection), context, "read")
        try:
            self._start(state)
        except BaseException:
            self.close()
            raise

    def _start(self, state: SourceState) -> None:
        source = self.source
        self.progress = Progress(self._subject(), state.cursor, source.overlap) if source.cursor else None
        self.result = self.database.select(self._statement())
        self.schema = self._schema()
        self.pending = self._read()
        if self.progress:
            self._check_cursor(state.cursor or {})
            self._check_behind(self.progress)
            first = list(islice(self.pending, 1))
            self.has_input, self.pending = bool(first), chain(first, self.pending)

    def _subject(self) -> Json:
        source = self.source
        tables = (
            queries.tables_named(source.query, self.database)
            if source.query
            else [str(TableName.parse(source.table or "")).lower()]
        )
        return {"connection": source.connection, "table": tables, "column": source.cursor, "key": source.key}

    def _rows(self, database: Database) -> tuple[str, str]:
        """What follows FROM, and the cursor's column in it."""
        cursor = self.source.cursor or ""
        if self.source.query:
            rows = f"({queries.prepared(self.source.query, database)})"
        else:
            table = database.describe(TableName.parse(self.source.table or ""))
            if table is None:
                raise database.failure(f'There is no table "{self.source.table}"')
            rows, names = database.table(table.name), [column.name for column in table.columns]
            cursor = cursor and names[self._position(cursor, names)]
        # Qualified, as SQLite takes an unknown name in double quotes for a text.
        return f"{rows} AS q", f"q.{database.quote(cursor)}"

    def _statement(self) -> str:
        database = self.database
        if self.source.query and not self.progress:
            return queries.prepared(self.source.query, database)
        rows, column = self._rows(database)
        sql = f"SELECT * FROM {rows}"
        if not self.progress:
            return sql
        if bound := self.progress.bound():
            above = ">=" if self.progress.from_floor else ">"
            sql += f" WHERE {column} {above} {database.bound_parameter(bound)} OR {column} IS NULL"
        return f"{sql} ORDER BY {column}"

    def _position(self, name: str, names: list[str]) -> int:
        position = position_of(name, names)
        if position is None:
            position = position_of(column_key(name), [column_key(other) for other in names])
        if position is None:
            raise StepFailure(f'The {self._what()} has no column "{name}". Its columns are: {", ".join(names)}.')
        return position

    def _what(self) -> str:
        return f'table "{self.source.table}"' if self.source.table else "query"

    def _schema(self) -> pa.Schema:
        self.names = [column.name for column in self.result.columns]
        names = list(self.names)
        for declared in self.source.columns:
            names[self._position(declared, self.names)] = declared
        seen = set()
        for name in names:
            if name.lower() in seen:
                raise StepFailure(f'The {self._what()} has two columns named "{name}". Rename one in a query.')
            seen.add(name.lower())
        if missing := self.source.columns.keys() - names:
            raise StepFailure(f'"{min(missing)}" and another declared column are the same column. Keep one of them.')
        return pa.schema(
            (name, self._type(column, self.source.columns.get(name)))
            for name, column in zip(names, self.result.columns, strict=True)
        )

    def _type(self, column: Column, declared: str | None) -> pa.DataType:
        """A declared column comes as text wherever a value may not fit, so that only its record is rejected."""
        if declared and column.kind != "binary":
            always_fits = column.kind in ("integer", "float", "boolean") and self.database.enforces_types
            if not (always_fits or (column.kind == "instant" and declared != "text")):
                return pa.string()
        if column.kind == "decimal" and column.size and column.scale is not None and 0 <= column.scale <= MOST_DIGITS:
            return pa.decimal128(min(max(column.size, column.scale), MOST_DIGITS), column.scale)
        return ARROW_TYPES.get(column.kind, pa.string())

    def _check_cursor(self, stored: Json) -> None:
        assert self.progress
        self.identifying = [self._position(name, self.names) for name in (self.progress.column, *self.source.key)]
        columns = [self.result.columns[position] for position in self.identifying]
        if columns[0].kind in ("boolean", "binary") or (columns[0].kind == "float" and columns[0].size == 4):
            raise StepFailure(f'"{columns[0].name}" cannot be a cursor. Choose a timestamp, a date or a rising number.')
        self.kinds = [column.kind for column in columns] if self.database.enforces_types else []
        if stored.get("types", self.kinds) != self.kinds:
            raise StaleCursor(
                "The cursor or key column has changed its type, so the rows read last would not be recognised. "
                "Undo the change, or set the cursor anew on the Ledger tab."
            )
        if self.source.query and stored.get("query", self.source.query) != self.source.query:
            reporting.log(
                f"The query has changed. Reading goes on after {stored['value']}; earlier rows are not read again.",
                level="warning",
                element=self.source.id,
            )

    def _check_behind(self, progress: Progress) -> None:
        if progress.stored.get("query") != self.source.query:
            progress.behind = None
        if not progress.behind or not (floor := progress.bound()):
            return
        # A session of its own, since the other is busy with its rows.
        with open_database(self.database.connection, self.database.context, "read") as database:
            rows, column = self._rows(database)
            sql = f"SELECT count(*) AS n FROM {rows} WHERE {column} <= {database.bound_parameter(floor)}"
            if (after := progress.behind["after"]) is not None:
                sql += f" AND {column} > {database.bound_parameter(Bound(after, floor.is_number))}"
            progress.check_behind(int(database.select(sql).fetch(2)[0][0]))

    def _read(self) -> Iterator[Batch]:
        count, first = FIRST_BATCH_ROWS, 0
        while rows := self.result.fetch(count):
            fetched = list(zip(*rows, strict=True))
            records = pa.table([self._array(values, index) for index, values in enumerate(fetched)], schema=self.schema)
            fitting = BATCH_BYTES * len(records) // max(records.nbytes, 1)
            count = max(1, min(fitting, BATCH_VALUES // len(fetched), count * 10))
            if self.progress:
                records = records.filter(self._new(self.progress, fetched))
            del rows, fetched
            if len(records):
                yield Batch(records, self.origin, first)
                first += len(records)
        # A target may need the locks that this session holds.
        self.close()

    def _new(self, progress: Progress, fetched: Sequence[Sequence[Any]]) -> pa.Array:
        cursor = self.identifying[0]
        numeric = self.result.columns[cursor].kind in ("integer", "decimal", "float")
        progress.is_number = numeric if self.database.enforces_types else isinstance(fetched[cursor][-1], int | float)
        values, *keys = (self._identifying_text(fetched[position], position) for position in self.identifying)
        return progress.pass_over(values, keys)

    def _identifying_text(self, values: Sequence[Any], position: int) -> pa.Array:
        """The same for the same value, even if the stream's time zone or a column's scale is changed."""
        column, texts = self.result.columns[position], fetched_as_text(values)
        if column.kind == "instant":
            return printed(self._cast(texts, INSTANT, column))
        if column.kind in ("decimal", "timestamp") and self.database.enforces_types:
            return pc.replace_substring_regex(texts, r"(\.\d*[1-9])0+$|\.0+$", r"\1")
        return texts

    def _array(self, values: Sequence[Any], position: int) -> pa.Array:
        column, wanted = self.result.columns[position], self.schema.field(position).type
        if wanted == pa.binary():
            return pa.array(values, wanted)
        stored = set() if self.database.enforces_types else set(map(type, values)) - {type(None)}
        if bytes in stored:
            raise StepFailure(
                f'The column "{column.name}" of the {self._what()} holds blobs among other values. '
                "Read a query that makes them text, with hex() or cast(... as text)."
            )
        if wanted in (pa.int64(), pa.float64()) and stored and stored <= {int, float}:
            with suppress(pa.ArrowInvalid):
                return pa.array(values).cast(wanted)
        texts = fetched_as_text(values)
        if wanted != pa.string():
            return self._cast(texts, wanted, column)
        declared = self.source.columns.get(self.schema.names[position], "text")
        # The source's decimal mark is for numbers that are stored as text.
        number = column.kind in ("decimal", "float") and declared != "text"
        return pc.replace_substring(texts, ".", ",") if self.source.decimal == "," and number else texts

    def _cast(self, texts: pa.Array, wanted: pa.DataType, column: Column) -> pa.Array:
        with suppress(ValueError):
            return _parsed(texts, wanted)
        while len(texts) > 1:
            half = texts[: len(texts) // 2]
            try:
                _parsed(half, wanted)
                texts = texts[len(half) :]
            except ValueError:
                texts = half
        raise StepFailure(
            f'The column "{column.name}" of the {self._what()} holds "{str(texts[0])[:80]}", which does not fit its '
            'type. Declare it under "columns": as text to keep such values, or with a type to reject their rows.'
        )

    def batches(self) -> Iterator[Batch]:
        return self.pending

    def finish(self) -> Receipt:
        cursor = self.progress.result() if self.progress else None
        if cursor:
            cursor |= {"types": self.kinds} | ({"query": self.source.query} if self.source.query else {})
        return Receipt(cursor=cursor)

    def close(self) -> None:
        self.database.close()


def _parsed(texts: pa.Array, wanted: pa.DataType) -> pa.Array:
    if wanted == pa.bool_():
        texts = pc.replace_substring_regex(pc.replace_substring_regex(texts, "^t$", "1"), "^f$", "0")
    if wanted != INSTANT:
        return texts.cast(wanted)
    with suppress(pa.ArrowInvalid):
        return texts.cast(INSTANT)
    # MySQL prints no offset, and its sessions are in UTC.
    with suppress(pa.ArrowInvalid):
        return texts.cast(pa.timestamp("us")).cast(INSTANT)
    # Before about 1900 an offset has seconds, which Arrow does not read.
    return pa.array([text and datetime.fromisoformat(text) for text in texts.to_pylist()], INSTANT)
