"""SQLite, through the standard library."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from streams.engine.contract import Connection, Context, StepFailure
from streams.engine.databases.base import Bound, Database, Purpose, Result, Row
from streams.engine.databases.tables import Column, Kind, Table, TableName

if TYPE_CHECKING:
    import pyarrow as pa

KINDS: dict[str, Kind] = {
    **dict.fromkeys(("DECIMAL", "DECIMAL_TEXT", "NUMERIC", "NUMBER", "MONEY"), "decimal"),
    **dict.fromkeys(("BOOL", "BOOLEAN"), "boolean"),
    **dict.fromkeys(("DATETIME", "TIMESTAMP"), "timestamp"),
    **dict.fromkeys(("", "ANY"), "any"),
    "TIMESTAMPTZ": "instant",
    "DATE": "date",
    "TIME": "time",
}
# SQLite's own rules for a type's name, in their order.
AFFINITIES: list[tuple[str, Kind]] = [
    ("INT", "integer"),
    ("CHAR|CLOB|TEXT", "text"),
    ("BLOB", "binary"),
    ("REAL|FLOA|DOUB", "float"),
]
STAGE = "stage.records"
DATE_PARAMETER, BOUND_PARAMETER = "$date", "$headrace_bound"


class Sqlite(Database):
    label = "SQLite"
    types = {
        "text": "TEXT",
        "integer": "INTEGER",
        # A column that is declared DECIMAL stores floats. With TEXT in its type's name, it keeps every digit.
        "decimal": "DECIMAL_TEXT({size},{scale})",
        "float": "REAL",
        "boolean": "BOOLEAN",
        "date": "DATE",
        "time": "TIME",
        "timestamp": "TIMESTAMP",
        "instant": "TIMESTAMPTZ",
        "binary": "BLOB",
    }
    quoted_parts = r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--[^\n]*|/\*.*?\*/"""
    # A table's own ON CONFLICT clause could otherwise drop or replace rows without a word.
    on_conflict = " OR ABORT"
    enforces_types = False
    driver_error = sqlite3.Error

    def __init__(self, connection: Connection, context: Context, timeout: float) -> None:
        super().__init__(connection, context, timeout)
        self.parameters: dict[str, str | int | float] = {}
        self.shown = unquote(urlsplit(connection.url).path).removeprefix("/")
        self.path = (context.folder / self.shown).resolve()
        if not Path(self.shown).is_absolute() and not self.path.is_relative_to(context.folder.resolve()):
            raise self.failure(
                f'"{self.shown}" leaves the solution\'s folder. Give a file elsewhere as sqlite:////full/path.db'
            )

    def connect(self, purpose: Purpose) -> None:
        exists = self.path.exists()
        if purpose == "read" and not exists:
            raise self.failure(f'There is no file "{self.shown}"')
        mode = "ro" if purpose == "read" else "rwc"
        place = f"{self.path.as_uri()}?mode={mode}" if exists or purpose == "commit" else ":memory:"
        self.session = sqlite3.connect(place, self.timeout, isolation_level=None, check_same_thread=False, uri=True)
        if purpose == "read":
            self.session.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            self.execute("BEGIN")
        else:
            self.execute("PRAGMA synchronous = FULL")

    def explain(self, error: Exception) -> str:
        if "is locked" in str(error):
            return f'Another program kept "{self.shown}" locked for {self.timeout:g} s. Try again once it has finished'
        return f'In "{self.shown}": {error}'

    def version(self) -> str:
        tables = self.count("sqlite_master", "type = 'table'")
        return f'SQLite {sqlite3.sqlite_version}, file "{self.shown}" with {tables} table{"s" * (tables != 1)}'

    def describe(self, name: TableName) -> Table | None:
        if name.schema not in (None, "main"):
            raise self.failure(f"SQLite has no schemas. If the table is named {name}, put that in double quotes")
        found = self.rows(f"SELECT name, type FROM sqlite_master WHERE name = {self.text(name.name)} COLLATE NOCASE")
        kinds = {actual: kind for actual, kind in found if kind in ("table", "view")}
        if not kinds:
            return None
        actual, kind = kinds.popitem()
        columns = self._columns(actual, "main")
        # A rehearsal is cheap here, so nothing is gained by finding out whether one is needed.
        return Table(TableName(actual, "main"), columns, has_rules=True, unwritable="It is a view." * (kind == "view"))

    def _columns(self, table: str, schema: str) -> list[Column]:
        listed = self.rows(f"PRAGMA {schema}.table_xinfo({self.text(table)})")
        return [
            _column(name, declared, nullable=not (required or key), has_default=bool(default or generated))
            if not (key and declared.upper() == "INTEGER")
            else _column(name, declared, nullable=False, has_default=True)
            for _, name, declared, required, default, key, generated in listed
        ]

    def date_parameter(self) -> str:
        self.parameters[DATE_PARAMETER[1:]] = self.context.business_date.isoformat()
        return DATE_PARAMETER

    def bound_parameter(self, bound: Bound) -> str:
        number = int if bound.text.lstrip("-").isdigit() else float
        name = f"{BOUND_PARAMETER}{len(self.parameters)}"
        self.parameters[name[1:]] = number(bound.text) if bound.is_number else bound.text
        return name

    def select(self, sql: str) -> Result:
        # Python does not tell a result's declared types, but a view does. A view can have no parameters.
        plain = re.sub(rf"({self.quoted_parts})|\$\w+", lambda part: part[1] or "NULL", sql, flags=re.DOTALL)
        self.execute(f"CREATE TEMP VIEW headrace_shape AS {plain}")
        columns = self._columns("headrace_shape", "temp")
        self.execute("PRAGMA query_only = ON")
        with self.failures():
            columns = self._with_computed_kinds(columns, sql)
            cursor = self.session.execute(sql, self.parameters)

        def fetch(count: int) -> Sequence[Row]:
            with self.failures():
                return cursor.fetchmany(count)

        names = [entry[0] for entry in cursor.description]
        return Result([_as_read(column, name) for column, name in zip(columns, names, strict=True)], fetch)

    def _with_computed_kinds(self, columns: list[Column], sql: str) -> list[Column]:
        """A computed column has no declared type, so all its values are asked for theirs."""
        asked = [column for column in columns if column.kind in ("any", "binary")]
        if not asked:
            return columns
        kinds = ", ".join(f"group_concat(DISTINCT nullif(typeof({self.quote(c.name)}), 'null'))" for c in asked)
        names = self.names([column.name for column in columns])
        answers = self.session.execute(
            f"WITH headrace_rows ({names}) AS ({sql}\n) SELECT {kinds} FROM headrace_rows", self.parameters
        ).fetchone()
        meanings: dict[str, Kind] = {"integer": "integer", "real": "float", "blob": "binary"}
        found = {
            column.name: "float" if answer in ("integer,real", "real,integer") else meanings.get(answer, "text")
            for column, answer in zip(asked, answers, strict=True)
            if answer
        }
        return [replace(column, kind=found.get(column.name, column.kind)) for column in columns]

    def insert(self, table: str, records: pa.Table) -> None:
        import pyarrow as pa

        from streams.engine.databases.texts import printed

        columns = [
            (printed(values) if pa.types.is_decimal(values.type) or pa.types.is_temporal(values.type) else values)
            for values in records.columns
        ]
        statement = f"INSERT INTO {table} ({self.names(records.column_names)}) VALUES ({', '.join('?' * len(columns))})"
        self.execute("SAVEPOINT headrace")
        with self.failures():
            for start in range(0, len(records), 10_000):
                part = (values[start : start + 10_000].to_pylist() for values in columns)
                self.session.executemany(statement, zip(*part, strict=True))
        self.execute("RELEASE headrace")

    @contextmanager
    def exclusively(self, name: TableName, *, rehearsal: bool = False) -> Iterator[None]:
        self.execute("BEGIN IMMEDIATE")
        with self.rolled_back_on_failure():
            yield
            self.execute("ROLLBACK" if rehearsal else "COMMIT")

    # SQLite locks a whole file, which a source or another target of the pipeline may be using. So records are staged
    # in a file of their own beside it.

    def _stage_file(self, name: TableName) -> Path:
        return self.path.with_name(f".{name.name}.tmp")

    def new_stage(self, name: TableName) -> str:
        with self.failures():
            self.path.parent.mkdir(parents=True, exist_ok=True)
        self._attach(name, "rwc")
        self.execute("PRAGMA stage.journal_mode = MEMORY")
        return STAGE

    def find_stage(self, name: TableName) -> str | None:
        try:
            self._attach(name, "rw")
        except StepFailure:
            if self._stage_file(name).exists():
                raise
            return None
        return STAGE

    def _attach(self, name: TableName, mode: str) -> None:
        self.execute(f"ATTACH {self.text(f'{self._stage_file(name).as_uri()}?mode={mode}')} AS stage")

    def index_stage(self, stage: str, key: Sequence[Column]) -> None:
        self.execute(f"CREATE INDEX stage.by_key ON records ({self.names([column.name for column in key])})")

    def drop_stage(self, name: TableName) -> None:
        with self.failures(), suppress(FileNotFoundError):
            self._stage_file(name).unlink()


def _column(name: str, declared: str, **flags: bool) -> Column:
    base, _, digits = declared.upper().partition("(")
    affinity = next((kind for pattern, kind in AFFINITIES if re.search(pattern, base)), None)
    kind = KINDS.get(base.strip()) or affinity or "other"
    numbers = [int(number) for number in re.findall(r"\d+", digits)]
    size, scale = (numbers[0], [*numbers, 0][1]) if kind == "decimal" and numbers else (None, None)
    return Column(name, kind, declared, size, scale, makes_numbers=affinity is None and kind != "any", **flags)


def _as_read(column: Column, name: str) -> Column:
    """SQLite has no dates: such a column holds text of any form, until the source declares its type."""
    kind = "text" if column.kind in ("date", "time", "timestamp", "instant") else column.kind
    return replace(column, name=name, kind=kind)
