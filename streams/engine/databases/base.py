"""What each kind of database supplies, and the SQL that they share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from streams.engine.contract import Connection, Context, StepFailure
from streams.engine.databases.tables import Column, Kind, Table, TableName
from streams.engine.duck import quote
from streams.engine.redaction import redact

if TYPE_CHECKING:
    import pyarrow as pa

# With `read`, nothing can be changed. Only `commit` may create a missing SQLite file.
Purpose = Literal["read", "stage", "commit"]
Row = Sequence[Any]

LONGEST_CONNECT_SECONDS = 30


@dataclass(frozen=True)
class Bound:
    """A value to compare a cursor's column with."""

    text: str
    is_number: bool


@dataclass
class Result:
    columns: list[Column]
    fetch: Callable[[int], Sequence[Row]]  # Up to so many further rows. A server's values are text, bytes or None.


class Database(ABC):
    """One session. Outside `exclusively`, each statement takes effect at once."""

    label: ClassVar[str]
    types: ClassVar[dict[Kind, str]]  # For new tables.
    quoted_parts: ClassVar[str]  # A pattern for the strings, quoted names and comments of a query.
    longest_name: ClassVar[int] = 1_000  # In bytes.
    stores_infinity: ClassVar[bool] = False
    enforces_types: ClassVar[bool] = True
    on_conflict: ClassVar[str] = ""  # Follows INSERT and UPDATE.

    driver_error: type[Exception]
    session: Any

    def __init__(self, connection: Connection, context: Context, timeout: float) -> None:
        self.connection = connection
        self.context = context
        self.timeout = timeout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def connect(self, purpose: Purpose) -> None: ...

    @abstractmethod
    def version(self) -> str: ...

    @abstractmethod
    def describe(self, name: TableName) -> Table | None: ...

    @abstractmethod
    def select(self, sql: str) -> Result:
        """Start a query made with `date_parameter` and `bound_parameter`. It is the session's last statement."""

    @abstractmethod
    def date_parameter(self) -> str: ...

    @abstractmethod
    def bound_parameter(self, bound: Bound) -> str: ...

    @abstractmethod
    def insert(self, table: str, records: pa.Table) -> None:
        """Add fitted records in bulk to a table, which is named in SQL."""

    @abstractmethod
    def exclusively(self, name: TableName, *, rehearsal: bool = False) -> AbstractContextManager[None]:
        """One transaction, while no other Headrace process changes this table. A rehearsal is rolled back."""

    def explain(self, error: Exception) -> str:
        return str(error)

    def close(self) -> None:
        with suppress(self.driver_error, AttributeError):
            self.session.close()

    @contextmanager
    def failures(self) -> Iterator[None]:
        try:
            yield
        except (self.driver_error, OSError) as error:
            raise self.failure(self.explain(error)) from None

    @contextmanager
    def rolled_back_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            with suppress(StepFailure):
                self.execute("ROLLBACK")
            raise

    def failure(self, message: str) -> StepFailure:
        message = " ".join(redact(message, self.connection.secrets).split())[:1_000]
        return StepFailure(f'{self.label} connection "{self.connection.name}": {message.rstrip(".")}.')

    def too_slow(self) -> str:
        return f'No answer within {self.timeout:g} s. If the work needs longer, raise the option "timeout_seconds".'

    def execute(self, sql: str) -> int:
        """Run a statement, and give the number of rows that it changed."""
        with self.failures():
            cursor = self.session.cursor()
            cursor.execute(sql)
            return int(cursor.rowcount)

    def rows(self, sql: str) -> list[Row]:
        with self.failures():
            cursor = self.session.cursor()
            cursor.execute(sql)
            return list(cursor.fetchall())

    def count(self, table: str, where: str = "1 = 1") -> int:
        return int(self.rows(f"SELECT count(*) FROM {table} WHERE {where}")[0][0])

    def quote(self, name: str) -> str:
        return quote(name)

    def text(self, value: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def names(self, names: Sequence[str], alias: str = "") -> str:
        return ", ".join(f"{alias}{'.' if alias else ''}{self.quote(name)}" for name in names)

    def table(self, name: TableName) -> str:
        return ".".join(self.quote(part) for part in (name.schema, name.name) if part)

    def define(self, column: Column, key: Sequence[str] = ()) -> Column:
        """The column as this database would create it, in a table with that primary key."""
        for_new_table = self.types[column.kind].format(size=column.size, scale=column.scale)
        return Column(column.name, column.kind, for_new_table, column.size, column.scale, column.name not in key)

    def create(self, table: str, columns: Sequence[Column], key: Sequence[str] = ()) -> None:
        parts = [f"{self.quote(c.name)} {c.declared} {'NULL' if c.nullable else 'NOT NULL'}" for c in columns]
        parts += [f"PRIMARY KEY ({self.names(key)})"] if key else []
        self.execute(f"CREATE TABLE {table} ({', '.join(parts)}){self.table_options()}")

    def copy_columns(self, table: str, query: str) -> None:
        self.execute(f"CREATE TABLE {table}{self.table_options()} AS {query}")

    def table_options(self) -> str:
        return ""

    def update(self, table: str, stage: str, columns: Sequence[str], matching: str) -> None:
        """Set these columns of the rows `t` from the rows `s` that match them."""
        changes = ", ".join(f"{self.quote(name)} = s.{self.quote(name)}" for name in columns)
        self.execute(f"UPDATE{self.on_conflict} {table} AS t SET {changes} FROM {stage} AS s WHERE {matching}")

    def unmatched(self, table: str, stage: str, key: str, matching: str, condition: str) -> str:
        """The clauses after `FROM stage s` that leave the rows which match no row `t`."""
        return f"LEFT JOIN {table} t ON {matching} WHERE {condition} AND t.{self.quote(key)} IS NULL"

    def new_stage(self, name: TableName) -> str:
        """The SQL name under which to create a staging table."""
        return self.table(name)

    def find_stage(self, name: TableName) -> str | None:
        return self.table(name) if self.describe(name) else None

    def index_stage(self, stage: str, key: Sequence[Column]) -> None:
        """Prepare a staging table for a join on these columns."""
        self.execute(f"ANALYZE {stage} ({self.names([column.name for column in key])})")

    def drop_stage(self, name: TableName) -> None:
        if stage := self.find_stage(name):
            self.execute(f"DROP TABLE IF EXISTS {stage}")
