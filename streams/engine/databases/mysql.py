"""MySQL and MariaDB, through PyMySQL."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlsplit

from streams.engine import extras
from streams.engine.contract import Connection, Context, StepFailure
from streams.engine.databases.base import LONGEST_CONNECT_SECONDS, Bound, Database, Purpose, Result, Row
from streams.engine.databases.tables import Column, Kind, Table, TableName

if TYPE_CHECKING:
    import pyarrow as pa

URL_PARAMETERS = ("ssl_ca", "ssl_cert", "ssl_key", "unix_socket")
INTEGER_BYTES = {"tinyint": 1, "smallint": 2, "mediumint": 3, "int": 4, "bigint": 8}
KINDS_BY_NAME: dict[str, Kind] = {
    **dict.fromkeys(INTEGER_BYTES, "integer"),
    **dict.fromkeys(("char", "varchar", "tinytext", "text", "mediumtext", "longtext"), "text"),
    **dict.fromkeys(("binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob"), "binary"),
    **dict.fromkeys(("float", "double"), "float"),
    "decimal": "decimal",
    "date": "date",
    "time": "time",
    "datetime": "timestamp",
    "timestamp": "instant",
}
# By the protocol's type code.
KINDS_BY_CODE: dict[int, Kind] = {
    **dict.fromkeys((1, 2, 3, 8, 9, 13), "integer"),
    **dict.fromkeys((4, 5), "float"),
    **dict.fromkeys((0, 246), "decimal"),
    7: "instant",
    10: "date",
    12: "timestamp",
}
FLOAT_CODE, BIGINT_CODE, BYTES_CODES = 4, 8, (15, 16, *range(249, 256))
UNSIGNED_FLAG, ZEROFILL_FLAG, BINARY_CHARSET = 32, 64, 63
# Without strictness the server cuts and rounds values, and only warns.
WRITING_MODE = "STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"
STATEMENT_BYTES = 1_000_000  # Well under every server's default `max_allowed_packet`.
KEY_CHARACTERS = 700  # An InnoDB key has 3,072 bytes, and a character up to 4.


class Mysql(Database):
    label = "MySQL"
    types = {
        "text": "longtext",
        "integer": "bigint",
        "decimal": "decimal({size},{scale})",
        "float": "double",
        "boolean": "boolean",
        "date": "date",
        "time": "time(6)",
        "timestamp": "datetime(6)",
        "instant": "timestamp(6)",
        "binary": "longblob",
    }
    # A comment that starts with /*! or /*M! is run, so it is no comment.
    quoted_parts = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|`[^`]*`|(?:--(?=\s)|#)[^\n]*|/\*(?!M?!).*?\*/"""
    longest_name = 64

    def __init__(self, connection: Connection, context: Context, timeout: float) -> None:
        super().__init__(connection, context, timeout)
        self.driver = extras.load("pymysql", "mysql")
        self.driver_error = self.driver.Error

    def connect(self, purpose: Purpose) -> None:
        url = urlsplit(self.connection.url)
        parameters: dict[str, Any] = dict(parse_qsl(url.query))
        if unknown := parameters.keys() - URL_PARAMETERS:
            raise self.failure(f'The URL takes {", ".join(URL_PARAMETERS)}, and not "{min(unknown)}"')
        if not url.path.strip("/"):
            raise self.failure("Name the database in the URL, as in mysql://user@host/db")
        self.session = self.driver.connect(
            host=url.hostname,
            port=url.port or 3306,
            user=unquote(url.username or ""),
            password=self.connection.secrets.get("password", "").encode(),
            database=unquote(url.path.strip("/")),
            charset="utf8mb4",
            conv={},  # Values arrive as the server prints them, for Arrow to convert by the column.
            autocommit=True,
            connect_timeout=min(self.timeout, LONGEST_CONNECT_SECONDS),
            read_timeout=self.timeout,
            write_timeout=self.timeout,
            # With a CA, the certificate and the host's name are both checked.
            **({"ssl_verify_identity": True} if "ssl_ca" in parameters else {}),
            **parameters,
        )
        self.is_mariadb = "MariaDB" in self.session.get_server_info()
        seconds = math.ceil(self.timeout)
        # The server waits on a reader while the pipeline works through the last batch.
        self.execute(
            f"SET time_zone = '+00:00', lock_wait_timeout = {seconds}, innodb_lock_wait_timeout = {seconds}, "
            "net_write_timeout = 86400, sql_select_limit = 18446744073709551615, sql_safe_updates = 0"
        )
        if purpose == "read":
            self.execute("SET SESSION TRANSACTION READ ONLY")
            # Strings must end where `quoted_parts` says that they do.
            self.execute("SET sql_mode = replace(@@sql_mode, 'NO_BACKSLASH_ESCAPES', '')")
        else:
            self.execute(f"SET sql_mode = '{WRITING_MODE}'")

    def close(self) -> None:
        with suppress(AttributeError):
            # PyMySQL would first read all the rows that are left.
            self.session._result.unbuffered_active = False
        super().close()

    def explain(self, error: Exception) -> str:
        message = str(error.args[-1] if error.args else error)
        return self.too_slow() if "during query (timed out)" in message else message or "The connection was lost"

    def version(self) -> str:
        version, name = self.rows("SELECT version(), database()")[0]
        return f'{"MariaDB" if self.is_mariadb else "MySQL"} {version.partition("-")[0]}, database "{name}"'

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def text(self, value: str) -> str:
        return str(self.session.escape(value))

    def describe(self, name: TableName) -> Table | None:
        schema, table = self.text(name.schema) if name.schema else "database()", self.text(name.name)

        def listed(fields: str, view: str, where: str = "", prefix: str = "table") -> list[Row]:
            this = f"{prefix}_schema = {schema} AND {'event_object_table' if view == 'triggers' else 'table_name'}"
            return self.rows(f"SELECT {fields} FROM information_schema.{view} WHERE {this} = {table} {where}")

        found = listed("engine", "tables")
        if not found:
            return None
        unique: dict[str, frozenset[str]] = {}
        for index, column in listed("index_name, column_name", "statistics", "AND non_unique = 0"):
            unique[index] = unique.get(index, frozenset()) | {column}
        children = self.rows(
            "SELECT table_name, delete_rule FROM information_schema.referential_constraints "
            f"WHERE unique_constraint_schema = {schema} AND referenced_table_name = {table}"
        )
        fields = (
            "column_name, data_type, column_type, character_maximum_length, numeric_precision, "
            "coalesce(numeric_scale, datetime_precision), is_nullable = 'YES', "
            "column_default IS NOT NULL OR extra <> ''"
        )
        engine = found[0][0]
        return Table(
            name,
            [_column(*row) for row in listed(fields, "columns", "ORDER BY ordinal_position")],
            list(unique.values()),
            bool(
                children
                or listed("1", "table_constraints", "AND constraint_type IN ('CHECK', 'FOREIGN KEY')")
                or listed("1", "triggers", prefix="event_object")
                or listed("1", "partitions", "AND partition_name IS NOT NULL")
            ),
            [child for child, rule in children if rule not in ("RESTRICT", "NO ACTION") and child != name.name],
            "" if engine == "InnoDB" else f"Its engine {engine} has no transactions." if engine else "It is a view.",
        )

    def date_parameter(self) -> str:
        # PyMySQL binds every parameter by writing it into the text.
        return f"(DATE {self.text(self.context.business_date.isoformat())})"

    def bound_parameter(self, bound: Bound) -> str:
        # A number is compared with a text as a float.
        return format(Decimal(bound.text), "f") if bound.is_number else self.text(bound.text.removesuffix("+00:00"))

    def select(self, sql: str) -> Result:
        cursor = self.session.cursor(self.driver.cursors.SSCursor)
        with self.failures():
            cursor.execute(sql)

        def fetch(count: int) -> Sequence[Row]:
            with self.failures():
                return cursor.fetchmany(count)

        return Result([_result_column(field) for field in cursor._result.fields], fetch)

    def define(self, column: Column, key: Sequence[str] = ()) -> Column:
        column = super().define(column, key)
        if column.name in key and column.kind in ("text", "binary"):
            size = min(255, KEY_CHARACTERS // len(key))
            return replace(column, declared=f"var{'char' if column.kind == 'text' else 'binary'}({size})", size=size)
        return replace(column, kind="integer", size=1) if column.kind == "boolean" else column

    def table_options(self) -> str:
        # Under the usual collations, `ops`, `Ops` and `ops ` would be one key.
        return f" ENGINE = InnoDB COLLATE = utf8mb4_{'nopad' if self.is_mariadb else '0900'}_bin"

    def insert(self, table: str, records: pa.Table) -> None:
        import pyarrow as pa
        import pyarrow.compute as pc

        start = f"INSERT INTO {table} ({self.names(records.column_names)}) VALUES (".encode()
        rows = pc.binary_join_element_wise(*map(_literals, records.columns), ",").combine_chunks()
        ends = pc.cumulative_sum(pc.add(pc.binary_length(rows).cast(pa.int64()), 3))
        for run in pc.value_counts(pc.divide(ends, STATEMENT_BYTES)).field("counts").to_pylist():
            part, rows = pa.ListArray.from_arrays([0, run], rows[:run]), rows[run:]
            with self.failures():
                self.session.query(start + pc.binary_join(part, "),(")[0].as_buffer().to_pybytes() + b")")

    @contextmanager
    def exclusively(self, name: TableName, *, rehearsal: bool = False) -> Iterator[None]:
        # Locks are named for the whole server.
        place = f"{name.schema or self.rows('SELECT database()')[0][0]}.{name.name}".lower()
        lock = self.text(f"headrace {hashlib.sha256(place.encode()).hexdigest()[:40]}")
        if self.rows(f"SELECT get_lock({lock}, {math.ceil(self.timeout)})")[0][0] != "1":
            raise self.failure(self.too_slow())
        # CREATE TABLE ends a transaction, and without autocommit the next statement starts another.
        # If this process freezes, the server ends its session and frees the lock.
        self.execute("SET autocommit = 0, wait_timeout = 30")
        with self.rolled_back_on_failure():
            yield
            self.execute("ROLLBACK" if rehearsal else "COMMIT")
        with suppress(StepFailure):
            self.execute(f"SET autocommit = 1, wait_timeout = DEFAULT, @released = release_lock({lock})")

    def update(self, table: str, stage: str, columns: Sequence[str], matching: str) -> None:
        changes = ", ".join(f"t.{self.quote(name)} = s.{self.quote(name)}" for name in columns)
        self.execute(f"UPDATE {table} AS t JOIN {stage} AS s ON {matching} SET {changes}")

    def unmatched(self, table: str, stage: str, key: str, matching: str, condition: str) -> str:
        # An outer join would take quadratic time where the table has no index on the key. This can use the stage's.
        self.execute(f"DELETE s FROM {stage} AS s JOIN {table} AS t ON {matching} WHERE {condition}")
        return f"WHERE {condition}"

    def index_stage(self, stage: str, key: Sequence[Column]) -> None:
        prefix = KEY_CHARACTERS // len(key)
        parts = [
            self.quote(c.name) + (f"({prefix})" if c.kind in ("text", "binary") and _is_long(c, prefix) else "")
            for c in key
        ]
        self.execute(f"CREATE INDEX headrace_key ON {stage} ({', '.join(parts)})")


def _is_long(column: Column, characters: int) -> bool:
    return column.size is None or column.size > characters


def _column(name: str, base: str, declared: str, *details: str | None) -> Column:
    length, digits, scale, nullable, has_default = (None if detail is None else int(detail) for detail in details)
    kind = KINDS_BY_NAME.get(base, "other")
    size = {"text": length, "binary": length, "decimal": digits, "float": 4 if base == "float" else 8}.get(kind)
    if kind == "integer" or base in ("bit", "year"):
        kind, scale = "integer", None
    return Column(
        name, kind, declared, INTEGER_BYTES.get(base, size), scale, bool(nullable), bool(has_default), base == "char"
    )


def _result_column(field: Any) -> Column:
    code, unsigned = field.type_code, bool(field.flags & UNSIGNED_FLAG)
    kind = KINDS_BY_CODE.get(code, "binary" if code in BYTES_CODES and field.charsetnr == BINARY_CHARSET else "text")
    if kind == "integer" and field.flags & ZEROFILL_FLAG and code != 13:
        return Column(field.name, "text")
    if kind == "decimal":
        return Column(field.name, kind, size=field.length - bool(field.scale) - (not unsigned), scale=field.scale)
    if code == BIGINT_CODE and unsigned:
        return Column(field.name, "decimal", size=20, scale=0)
    return Column(field.name, kind, size=4 if code == FLOAT_CODE else None)


def _literals(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column as SQL, under WRITING_MODE."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from streams.engine.databases.texts import printed

    kind = values.type
    # The session's time zone is UTC, and only MySQL reads an offset.
    texts = printed(values.cast(pa.timestamp("us")) if pa.types.is_timestamp(kind) else values)
    if pa.types.is_string(kind):
        texts = pc.replace_substring(texts, "'", "''")
    if not (pa.types.is_integer(kind) or pa.types.is_decimal(kind)):
        texts = pc.binary_join_element_wise("X'" if pa.types.is_binary(kind) else "'", texts, "'", "")
    return pa.chunked_array(pc.fill_null(texts, "NULL"))
