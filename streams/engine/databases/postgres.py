"""PostgreSQL, through psycopg."""

from __future__ import annotations

import hashlib
import math
import re
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from streams.engine import extras
from streams.engine.contract import Connection, Context
from streams.engine.databases.base import LONGEST_CONNECT_SECONDS, Bound, Database, Purpose, Result, Row
from streams.engine.databases.tables import Column, Kind, Table, TableName

if TYPE_CHECKING:
    import pyarrow as pa

BYTEA, BPCHAR = 17, 1042
# By the type's fixed OID: its kind, and its size in bytes.
KINDS: dict[int, tuple[Kind, int | None]] = {
    16: ("boolean", None),
    BYTEA: ("binary", None),
    20: ("integer", 8),
    21: ("integer", 2),
    23: ("integer", 4),
    25: ("text", None),
    700: ("float", 4),
    701: ("float", 8),
    BPCHAR: ("text", None),
    1043: ("text", None),
    1082: ("date", None),
    1083: ("time", None),
    1114: ("timestamp", None),
    1184: ("instant", None),
    1700: ("decimal", None),
}
# The server gives up first, so that it does not work on for a client that has gone.
GRACE_SECONDS = 0.5

COLUMNS = """
    WITH RECURSIVE typed AS (
        SELECT attnum, attname, atttypid AS type, atttypmod AS modifier, format_type(atttypid, atttypmod) AS declared,
               attnotnull AS required, atthasdef OR attidentity <> '' AS filled
        FROM pg_attribute WHERE attrelid = {oid} AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT attnum, attname, typbasetype, typtypmod, declared, required OR typnotnull,
               filled OR typdefault IS NOT NULL
        FROM typed JOIN pg_type ON oid = type AND typtype = 'd'
    )
    SELECT attname, type, modifier, declared, required, filled
    FROM typed JOIN pg_type ON oid = type AND typtype <> 'd' ORDER BY attnum
"""
UNIQUE = """
    SELECT indexrelid, attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
    WHERE indrelid = {oid} AND indisunique
"""
RULES = """
    SELECT 1 FROM pg_constraint WHERE conrelid = {oid} AND contype IN ('c', 'f', 'x') OR confrelid = {oid}
    UNION ALL SELECT 1 FROM pg_trigger WHERE tgrelid = {oid}
    UNION ALL SELECT 1 FROM pg_index WHERE indrelid = {oid} AND indexprs IS NOT NULL
    UNION ALL SELECT 1 FROM pg_attribute WHERE attrelid = {oid} AND attgenerated <> ''
    UNION ALL SELECT 1 FROM pg_class WHERE oid = {oid} AND (relkind = 'p' OR relrowsecurity OR relispartition)
"""
CASCADES = """
    SELECT conrelid::regclass FROM pg_constraint
    WHERE confrelid = {oid} AND conrelid <> {oid} AND confdeltype IN ('c', 'n', 'd')
"""


class Postgres(Database):
    label = "PostgreSQL"
    types = {
        "text": "text",
        "integer": "bigint",
        "decimal": "numeric({size},{scale})",
        "float": "double precision",
        "boolean": "boolean",
        "date": "date",
        "time": "time",
        "timestamp": "timestamp",
        "instant": "timestamptz",
        "binary": "bytea",
    }
    quoted_parts = (
        r"""\bE'(?:[^'\\]|\\.|'')*+'|'[^']*'|"[^"]*"|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)|--[^\n]*|/\*.*?\*/"""
    )
    longest_name = 63
    stores_infinity = True

    def __init__(self, connection: Connection, context: Context, timeout: float) -> None:
        super().__init__(connection, context, timeout)
        self.driver = extras.load("psycopg", "postgres")
        self.driver_error = self.driver.Error
        self.parameters: list[str] = []

    def connect(self, purpose: Purpose) -> None:
        self.session = self.driver.connect(
            "postgresql://" + self.connection.url.partition("://")[2],
            # Without these two, libpq would sign in with the passwords of the account that runs Headrace.
            password=self.connection.secrets.get("password", ""),
            passfile=str(self.context.scratch / "no-passwords"),
            connect_timeout=math.ceil(min(self.timeout, LONGEST_CONNECT_SECONDS)),
            client_encoding="UTF8",
            fallback_application_name="Headrace",
            autocommit=True,
            prepare_threshold=None,
            context=self._text_adapters(),
        )
        wait = self.session.wait
        self.session.wait = lambda work, *rest, **options: wait(self._limited(work), *rest, **options)
        self.execute(
            f"SET standard_conforming_strings = on; SET statement_timeout = {math.ceil(self.timeout * 1000)};"
            f"SET DateStyle = ISO; SET extra_float_digits = 3; SET TimeZone = {self.text(self.context.time_zone)};"
            "SET synchronize_seqscans = off; SET cursor_tuple_fraction = 1"
        )
        if purpose == "read":
            self.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def _text_adapters(self) -> Any:
        """Values arrive as the server prints them, for Arrow to convert by the column."""
        strings = extras.load("psycopg.types.string", "postgres")
        adapters = self.driver.adapt.AdaptersMap(types=self.driver.postgres.types)
        adapters.register_loader(0, strings.TextLoader)
        adapters.register_loader(BYTEA, strings.ByteaLoader)
        adapters.register_dumper(str, strings.StrDumperUnknown)
        return adapters

    def _limited(self, work: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """libpq has no time limit once it is connected, but psycopg wakes its generators ten times a second."""
        heard = time.monotonic()
        try:
            wanted = next(work)
            while True:
                if ready := (yield wanted):
                    heard = time.monotonic()
                elif time.monotonic() - heard > self.timeout + GRACE_SECONDS:
                    self.session.pgconn.finish()
                    raise TimeoutError
                wanted = work.send(ready)
        except StopIteration as done:
            return done.value

    def explain(self, error: Exception) -> str:
        if isinstance(error, TimeoutError) or "statement timeout" in str(error):
            return self.too_slow()
        if isinstance(error, self.driver.errors.ConnectionTimeout):
            return f"No answer within {min(self.timeout, LONGEST_CONNECT_SECONDS):g} s. Check the host and the port."
        details = getattr(error, "diag", None)
        if details is None or not details.message_primary:
            return str(error)
        place = re.search(r"line \d+, column (.*?): ", details.context or "")
        parts = [place and f'In the column "{place[1]}"', details.message_primary]
        return ": ".join(filter(None, parts)) + (f". {details.message_detail}" if details.message_detail else "")

    def version(self) -> str:
        version, name = self.rows("SELECT current_setting('server_version'), current_database()")[0]
        return f'PostgreSQL {version.split()[0]}, database "{name}"'

    def describe(self, name: TableName) -> Table | None:
        spellings = name, TableName(name.name.lower(), name.schema and name.schema.lower())
        lookups = ", ".join(f"to_regclass({self.text(self.table(spelling))})" for spelling in spellings)
        found = self.rows(
            "SELECT c.oid, relname, nspname, relkind FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
            f"WHERE c.oid = coalesce({lookups})"
        )
        if not found:
            return None
        oid, table, schema, kind = found[0]
        unique: dict[str, frozenset[str]] = {}
        for index, column in self.rows(UNIQUE.format(oid=oid)):
            unique[index] = unique.get(index, frozenset()) | {column}
        return Table(
            TableName(table, schema),
            [
                _column(column, int(type_), int(modifier), declared, nullable=required != "t", has_default=fill == "t")
                for column, type_, modifier, declared, required, fill in self.rows(COLUMNS.format(oid=oid))
            ],
            list(unique.values()),
            bool(self.rows(RULES.format(oid=oid))),
            [row[0] for row in self.rows(CASCADES.format(oid=oid))],
            "" if kind in ("r", "p") else "It is a view or a foreign table.",
        )

    def date_parameter(self) -> str:
        return f"({self._parameter(self.context.business_date.isoformat())}::date)"

    def bound_parameter(self, bound: Bound) -> str:
        return self._parameter(bound.text)

    def _parameter(self, value: str) -> str:
        self.parameters.append(value)
        return f"${len(self.parameters)}"

    def select(self, sql: str) -> Result:
        with self.failures():
            # DECLARE takes one SELECT and nothing else.
            self.driver.RawCursor(self.session).execute(
                f"DECLARE headrace NO SCROLL CURSOR FOR {sql}", self.parameters, binary=True
            )
            shape = self.session.execute("FETCH 0 FROM headrace").pgresult
        columns = [
            _column(shape.fname(index).decode(), shape.ftype(index), shape.fmod(index), "")
            for index in range(shape.nfields)
        ]

        def fetch(count: int) -> Sequence[Row]:
            return self.rows(f"FETCH {count} FROM headrace")

        return Result(columns, fetch)

    def insert(self, table: str, records: pa.Table) -> None:
        import pyarrow as pa
        from pyarrow import csv

        from streams.engine.databases.texts import hexadecimal

        columns = [hexadecimal(c, "\\x") if pa.types.is_binary(c.type) else c for c in records.columns]
        # Arrow quotes every text and no null, which is how COPY tells an empty text from no value.
        options = csv.WriteOptions(include_header=False, batch_size=4096)
        statement = f"COPY {table} ({self.names(records.column_names)}) FROM STDIN (FORMAT csv)"
        with self.failures(), self.session.cursor().copy(statement) as copy:
            # The server parses each part while the next is being written.
            for part in pa.table(columns, records.column_names).to_batches(max_chunksize=8192):
                sink = pa.BufferOutputStream()
                csv.write_csv(part, sink, options)
                text = sink.getvalue().to_pybytes()
                if b"\0" in text:
                    raise self.failure(f'The column "{_with_nul(part)}" holds a NUL character, which no text can here')
                copy.write(text)

    @contextmanager
    def exclusively(self, name: TableName, *, rehearsal: bool = False) -> Iterator[None]:
        lock = int.from_bytes(hashlib.sha256(f"headrace {name.name.lower()}".encode()).digest()[:7])
        # If this process freezes, the server ends its session and frees the lock.
        self.execute(
            "BEGIN ISOLATION LEVEL READ COMMITTED;"
            f"SET LOCAL idle_in_transaction_session_timeout = 30000; SELECT pg_advisory_xact_lock({lock})"
        )
        with self.rolled_back_on_failure():
            yield
            self.execute("SET CONSTRAINTS ALL IMMEDIATE; ROLLBACK" if rehearsal else "COMMIT")


def _column(name: str, type_oid: int, modifier: int, declared: str, **flags: bool) -> Column:
    kind, size = KINDS.get(type_oid, ("other", None))
    scale = None
    if kind == "text" and modifier >= 0:
        size = modifier - 4
    elif kind == "decimal" and modifier >= 0:
        # The scale has 11 bits and a sign.
        size, scale = (modifier - 4) >> 16, (((modifier - 4) & 0x7FF) ^ 0x400) - 0x400
    elif kind in ("time", "timestamp", "instant"):
        scale = modifier if modifier >= 0 else 6
    return Column(name, kind, declared, size, scale, padded=type_oid == BPCHAR, **flags)


def _with_nul(records: pa.RecordBatch) -> str:
    return next(name for name, values in records.to_pydict().items() if any("\0" in str(value) for value in values))
