"""Keeps a PostgreSQL schema equal to the warehouse's tables.

Rows wait in staging tables, and one transaction moves them all. It deletes and inserts, where dropping or renaming
would wait for every open reader and take their views and grants away.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from publishing.engine.contract import Part
from publishing.engine.workshop import Workshop
from streams.engine import reporting
from streams.engine.contract import Context, Json, StepFailure
from streams.engine.databases.base import Database, Purpose
from streams.engine.databases.fitting import Fitting, new_table
from streams.engine.databases.opening import open_database
from streams.engine.databases.tables import TableName
from streams.engine.duck import quote
from streams.engine.execution.blame import blaming

TABLES, PUBLISHES = "headrace_tables", "headrace_publishes"
# Readers that arrive while a lock is awaited queue behind it, so each try is short.
LOCK_WAIT_MS, SECONDS_BETWEEN_TRIES = 200, 0.5
COLUMNS = """
    SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = to_regclass({table}) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
VIEWS = """
    SELECT attname, ev_class::regclass FROM pg_depend JOIN pg_rewrite ON pg_rewrite.oid = objid
    JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
    WHERE classid = 'pg_rewrite'::regclass AND refobjid = to_regclass({table})
"""


@dataclass(frozen=True)
class Move:
    """Brings one table up to date."""

    table: str
    stamp: str
    stage: str
    remove: str  # A condition on the rows that go.


class Schema:
    def __init__(self, database: Database, server: Json) -> None:
        self.database, self.key = database, database.text(server["key"])
        self.name = server.get("schema") or database.rows("SELECT current_schema()")[0][0]
        if not self.name:
            raise database.failure("It has no default schema. Name one for the warehouse")

    def sql(self, table: str) -> str:
        return self.database.table(TableName(table, self.name))

    def ask(self, query: str, table: str) -> dict[str, str]:
        rows = self.database.rows(query.format(table=self.database.text(self.sql(table))))
        return {row[0]: row[1] for row in rows}

    def tables(self) -> set[str]:
        here = f"relnamespace = to_regnamespace({self.database.text(quote(self.name))})"
        return {row[0] for row in self.database.rows(f"SELECT relname FROM pg_class WHERE {here}")}

    def stamps(self) -> dict[str, str]:
        """Of the tables that this warehouse has made."""
        rows = self.database.rows(f"SELECT table_name, stamp FROM {self.sql(TABLES)} WHERE warehouse = {self.key}")
        return {row[0]: row[1] for row in rows}

    def mark(self, table: str, stamp: str | None) -> None:
        database, name = self.database, self.database.text(table)
        database.execute(f"DELETE FROM {self.sql(TABLES)} WHERE table_name = {name}")
        if stamp is not None:
            database.execute(f"INSERT INTO {self.sql(TABLES)} VALUES ({name}, {self.key}, {database.text(stamp)})")

    def furnish(self) -> None:
        database = self.database
        with database.exclusively(TableName(TABLES)):
            if database.rows(f"SELECT to_regnamespace({database.text(quote(self.name))})")[0][0] is None:
                database.execute(f"CREATE SCHEMA {quote(self.name)}")
            database.execute(
                f"CREATE TABLE IF NOT EXISTS {self.sql(TABLES)} "
                "(table_name text PRIMARY KEY, warehouse text, stamp text);"
                f"CREATE TABLE IF NOT EXISTS {self.sql(PUBLISHES)} (id text PRIMARY KEY, run bigint, at timestamptz)"
            )

    def attempt(self, statement: str) -> bool:
        """Within a transaction: run a statement unless a reader or a reader's view stands in its way."""
        database = self.database
        database.execute(f"SAVEPOINT attempt; SET LOCAL lock_timeout = {LOCK_WAIT_MS}")
        with database.failures():
            try:
                database.session.execute(f"{statement}; SET LOCAL lock_timeout = 0")
            except database.driver_error as error:
                if getattr(error, "sqlstate", "") not in ("55P03", "2BP01"):
                    raise
                database.execute("ROLLBACK TO attempt")
                return False
        return True


@contextmanager
def _opened(server: Json, context: Context, purpose: Purpose) -> Iterator[Schema]:
    with open_database(context.connection(server["connection"]), context, purpose) as database:
        if database.label != "PostgreSQL":
            raise database.failure("A warehouse is embedded or in PostgreSQL. Choose another connection for it")
        yield Schema(database, server)


def stage(workshop: Workshop, server: Json) -> Json:
    """Load whatever the server lacks, which after a change of server is every table. Gives the commit's plan."""
    with _opened(server, workshop.context, "stage") as schema:
        present = schema.tables()
        if not {TABLES, PUBLISHES} <= present:
            schema.furnish()
        stamps = {table: stamp for table, stamp in schema.stamps().items() if table in present}
        moves: list[Move] = []
        for table, stored in workshop.tables.items():
            if stamps.get(table) == stored.stamp:
                continue
            if table in present and table not in stamps:
                raise schema.database.failure(
                    f'The schema "{schema.name}" already has a "{table}" that this warehouse did not make. '
                    "Rename one of the two, or give the warehouse a schema of its own"
                )
            delta = workshop.changed.get(table)
            delta = delta if delta and delta.since == stamps.get(table) else None
            name = f"{_prefix(workshop.context)}{len(moves)}"
            moves.append(Move(table, stored.stamp, name, delta.remove if delta else "TRUE"))
            with blaming(table):
                _load(schema, workshop, moves[-1], delta.add if delta else workshop.parts(table))
        gone = sorted(stamps.keys() - workshop.tables.keys())
        return {"moves": [asdict(move) for move in moves], "gone": gone} if moves or gone else {}


def commit(server: Json, context: Context, plan: Json) -> None:
    moves = [Move(**move) for move in plan["moves"]]
    with _opened(server, context, "commit") as schema:
        started, told = time.monotonic(), False
        while held := _try_commit(schema, context, moves, plan["gone"]):
            why = (
                f"The columns of {', '.join(held)} change, for which PostgreSQL needs its readers' transactions to end"
            )
            if time.monotonic() - started > schema.database.timeout:
                raise schema.database.failure(why)
            if not told:
                reporting.log(f"{why}. Waiting for them.", level="warning")
            told = True
            time.sleep(SECONDS_BETWEEN_TRIES)


def discard(server: Json, context: Context) -> None:
    with _opened(server, context, "stage") as schema:
        for table in schema.tables():
            if table.startswith(_prefix(context)):
                schema.database.execute(f"DROP TABLE IF EXISTS {schema.sql(table)}")


def _prefix(context: Context) -> str:
    return f"headrace_stage_{context.stage_id}_"


def _load(schema: Schema, workshop: Workshop, move: Move, parts: list[Part]) -> None:
    database, data = schema.database, workshop.layout.data
    columns = pq.read_schema(data / workshop.tables[move.table].parts[0].file)
    table = new_table(TableName(move.table, schema.name), columns, database)
    database.create(schema.sql(move.stage), table.columns)
    held, wanted = schema.ask(COLUMNS, move.table), schema.ask(COLUMNS, move.stage)
    for column, view in schema.ask(VIEWS, move.table).items():
        if wanted.get(column) != held[column]:
            raise StepFailure(f'The column "{column}" changes or goes, but the view {view} uses it. Drop that view.')
    fitting, rows = Fitting(columns, table, database), 0
    for part in parts:
        with pq.ParquetFile(data / part.file) as file:
            for batch in file.iter_batches():
                database.insert(schema.sql(move.stage), fitting.apply(pa.table(batch)))
                rows += len(batch)
                reporting.progress(f'"{move.table}": {rows:,} rows sent to PostgreSQL')


def _try_commit(schema: Schema, context: Context, moves: list[Move], gone: list[str]) -> list[str]:
    """Commits, or gives the tables that readers keep from changing."""
    database, publish = schema.database, schema.database.text(context.stage_id)
    with database.exclusively(TableName(f"{PUBLISHES} {schema.name}")):
        if database.count(schema.sql(PUBLISHES), f"id = {publish}"):
            return []
        ours = schema.stamps().keys() & schema.tables()
        changes = {move.table: _column_changes(schema, move) for move in moves if move.table in ours}
        reshaped = [table for table, change in changes.items() if change]
        if reshaped and not schema.attempt(f"LOCK TABLE {', '.join(map(schema.sql, reshaped))}"):
            return [f'"{table}"' for table in reshaped]
        for move in moves:
            _move(schema, move, changes.get(move.table))
        for table in ours.intersection(gone):
            dropped = schema.attempt(f"DROP TABLE {schema.sql(table)}")
            if not dropped:
                # Emptied for now. The next publish tries again.
                database.execute(f"DELETE FROM {schema.sql(table)}")
            schema.mark(table, None if dropped else "")
        database.execute(f"INSERT INTO {schema.sql(PUBLISHES)} VALUES ({publish}, {context.run_id}, now())")
    return []


def _column_changes(schema: Schema, move: Move) -> list[str]:
    held, wanted = schema.ask(COLUMNS, move.table), schema.ask(COLUMNS, move.stage)
    if not wanted:
        raise schema.database.failure(
            f'The rows for "{move.table}" are no longer in their staging table {move.stage}. '
            "Check that the connection names the same database as when the step ran"
        )
    changes = [f"DROP COLUMN {quote(name)}" for name in held if name not in wanted]
    for name, kind in wanted.items():
        if name not in held:
            changes.append(f"ADD COLUMN {quote(name)} {kind}")
        elif held[name] != kind:
            changes.append(f"ALTER COLUMN {quote(name)} TYPE {kind} USING {quote(name)}::text::{kind}")
    return changes


def _move(schema: Schema, move: Move, changes: list[str] | None) -> None:
    """Without a list of changes, the table is new."""
    database, table, stage = schema.database, schema.sql(move.table), schema.sql(move.stage)
    if changes is None:
        database.execute(f"ALTER TABLE {stage} RENAME TO {quote(move.table)}")
    else:
        database.execute(f"DELETE FROM {table} WHERE {move.remove}")
        if changes:
            database.execute(f"ALTER TABLE {table} {', '.join(changes)}")
        columns = database.names(list(schema.ask(COLUMNS, move.stage)))
        database.execute(f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {stage}")
    # A table that someone dropped after the rows were staged has only the latest of them, and is loaded again.
    schema.mark(move.table, move.stamp if changes is not None or move.remove == "TRUE" else "")
