"""Moves staged rows into their table, once, and takes appended ones back."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from streams.engine.contract import Context, Irreversible, Json, StepFailure
from streams.engine.databases.base import Database
from streams.engine.databases.tables import Column, Table, TableName, position_of

MARKERS = "headrace_commits"
STAGE_PREFIX = "headrace_stage_"
# The run is for people. It cannot name a load: two streams of a group share it, and so may two installations.
RUN, LOAD = STAMPS = ("headrace_run", "headrace_load")


def load_id(context: Context, element: str) -> int:
    """A positive 63-bit number for what this target writes in this try of the step."""
    name = f"{context.run_id} {context.stage_id} {element}"
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) >> 1


def stage_name(table: TableName, context: Context, element: str) -> TableName:
    return table.sibling(f"{STAGE_PREFIX}{load_id(context, element)}")


@dataclass(frozen=True)
class Load:
    """A target's plan."""

    id: int
    run: int
    table: str
    mode: Literal["append", "replace", "merge"]
    key: list[str]
    columns: list[Column]
    rows: int
    stamps: list[str]  # Those of STAMPS that the table has. Without any, the load cannot be taken back.

    @classmethod
    def of(cls, plan: Json) -> Load:
        return replace(cls(**plan), columns=[Column(**column) for column in plan["columns"]])

    @property
    def name(self) -> TableName:
        return TableName.parse(self.table)

    @property
    def markers(self) -> TableName:
        return self.name.sibling(MARKERS)

    def stamps_in(self, table: Table) -> list[str]:
        names = [column.name for column in table.columns]
        return [stamp for stamp in STAMPS if stamp in names and self.mode == "append"]

    def rehearse(self, database: Database, table: Table, stage: str) -> None:
        """Try the commit and roll it back. Where only a missing right could fail it, no row takes part."""
        written = {column.name for column in self.columns}
        may_clash = any(columns & written and columns != set(self.key) for columns in table.unique)
        has_markers = database.describe(self.markers) is not None
        with database.exclusively(self.name, rehearsal=True):
            if has_markers:
                self._mark(database)
            self._apply(database, table, stage, "1 = 1" if table.has_rules or may_clash else "1 = 0")

    def commit(self, database: Database) -> None:
        self._create_markers(database)
        stage = database.find_stage(self.name.sibling(f"{STAGE_PREFIX}{self.id}"))
        with database.exclusively(self.name):
            if database.count(database.table(self.markers), f"{LOAD} = {self.id}"):
                return
            if stage is None or database.count(stage) != self.rows:
                raise database.failure(
                    f'The rows for "{self.table}" are no longer all in their staging table {STAGE_PREFIX}{self.id}. '
                    "Check that the connection names the same database as when the step ran"
                )
            table = database.describe(self.name) or self._create(database)
            self._check_unchanged(table)
            self._mark(database)
            self._apply(database, table, stage, "1 = 1")

    def check_take_back(self, database: Database) -> None:
        """Fail now if the rows could not be deleted later. No row is looked at."""
        if table := self._table_to_take_from(database):
            with database.exclusively(self.name, rehearsal=True):
                database.execute(f"DELETE FROM {table} WHERE 1 = 0")

    def take_back(self, database: Database, *, dry_run: bool) -> int:
        """The marker stays, so that a late commit cannot bring the rows back."""
        if not (table := self._table_to_take_from(database)):
            return 0
        where = " AND ".join(f"{stamp} = {value}" for stamp, value in self._stamped(self.stamps).items())
        if dry_run:
            return database.count(table, where)
        with database.exclusively(self.name):
            return database.execute(f"DELETE FROM {table} WHERE {where}")

    def _table_to_take_from(self, database: Database) -> str | None:
        about, markers = f'The rows written to "{self.table}"', database.table(self.markers)
        if not (database.describe(self.markers) and database.count(markers, f"{LOAD} = {self.id}")):
            raise Irreversible(f"{about} cannot be found: the connection leads to a database that never got them.")
        table = database.describe(self.name)
        if table is None:
            return None
        if not self.stamps or not set(self.stamps) <= set(self.stamps_in(table)):
            why = f'it has no column "{LOAD}"' if self.mode == "append" else f'its mode was "{self.mode}"'
            raise Irreversible(f"{about} cannot be taken back: {why}.")
        others = f"{RUN} = {self.run} AND {LOAD} <> {self.id} AND table_name = {self._marked_name(database)}"
        if LOAD not in self.stamps and database.count(markers, others):
            raise Irreversible(
                f"{about} cannot be told from others of run {self.run}. "
                f'With a bigint column "{LOAD}" in the table, later loads can.'
            )
        return database.table(table.name)

    def _stamped(self, stamps: list[str]) -> dict[str, int]:
        return {stamp: self.run if stamp == RUN else self.id for stamp in stamps}

    def _create_markers(self, database: Database) -> None:
        if database.describe(self.markers):
            return
        columns = [Column(LOAD, "integer"), Column(RUN, "integer"), Column("table_name", "text")]
        columns += [Column("row_count", "integer"), Column("committed_utc", "timestamp")]
        with database.exclusively(self.markers):
            if not database.describe(self.markers):
                database.create(database.table(self.markers), [database.define(c, [LOAD]) for c in columns], [LOAD])

    def _marked_name(self, database: Database) -> str:
        return database.text(self.name.name.lower())

    def _mark(self, database: Database) -> None:
        now = database.text(f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}")
        database.execute(
            f"INSERT INTO {database.table(self.markers)} ({LOAD}, {RUN}, table_name, row_count, committed_utc) "
            f"VALUES ({self.id}, {self.run}, {self._marked_name(database)}, {self.rows}, {now})"
        )

    def _create(self, database: Database) -> Table:
        columns = self.columns + [database.define(Column(stamp, "integer")) for stamp in self.stamps]
        database.create(database.table(self.name), columns, self.key)
        return Table(self.name, columns)

    def _check_unchanged(self, table: Table) -> None:
        """The rows were checked against the columns as they were when staged."""
        names = [column.name for column in table.columns]
        for column in self.columns:
            position = position_of(column.name, names)
            now = None if position is None else table.columns[position]
            if now is None or not (now.declared.lower() == column.declared.lower() or now.holds_all_of(column)):
                raise StepFailure(
                    f'The table "{self.table}" has changed since its rows were staged. '
                    f'Give it a column "{column.name}" of the type {column.declared}.'
                )

    def _apply(self, database: Database, table: Table, stage: str, condition: str) -> None:
        target, names = database.table(table.name), [column.name for column in self.columns]
        stamped = self._stamped(self.stamps_in(table))
        columns = database.names([*names, *stamped])
        values = ", ".join([database.names(names, "s"), *map(str, stamped.values())])
        insert = f"INSERT{database.on_conflict} INTO {target} ({columns}) SELECT {values} FROM {stage} s"
        if self.mode == "replace":
            # Unlike TRUNCATE, this lets readers see the old rows until the commit.
            database.execute(f"DELETE FROM {target} WHERE {condition}")
        if self.mode == "merge":
            matching = " AND ".join(f"t.{database.quote(name)} = s.{database.quote(name)}" for name in self.key)
            if others := [name for name in names if name not in self.key]:
                database.update(target, stage, others, f"{matching} AND {condition}")
            database.execute(f"{insert} {database.unmatched(target, stage, self.key[0], matching, condition)}")
        else:
            database.execute(f"{insert} WHERE {condition}")
