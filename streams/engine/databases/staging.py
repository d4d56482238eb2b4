"""Loads records into a staging table, and finds out whether they could be committed."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import pyarrow as pa

from streams.engine import reporting
from streams.engine.contract import Context, Staged, StepFailure
from streams.engine.databases.base import Row
from streams.engine.databases.fitting import Fitting, new_table
from streams.engine.databases.loads import STAMPS, Load, load_id, stage_name
from streams.engine.databases.opening import open_database
from streams.engine.databases.tables import Column, Table, TableName, position_of
from streams.engine.element import Writing

if TYPE_CHECKING:
    from streams.engine.targets.sql import SqlTarget

ORDINAL = "headrace_row"


class SqlWriting(Writing):
    def __init__(self, target: SqlTarget, context: Context, schema: pa.Schema) -> None:
        self.target, self.context = target, context
        self.name = TableName.parse(target.table)
        self.rows = 0
        self.numbered = target.repeated_keys == "last"
        self.database = open_database(context.connection(target.connection), context, "stage")
        try:
            self._start(schema)
        except BaseException:
            self.close()
            raise

    def _start(self, schema: pa.Schema) -> None:
        database = self.database
        positions = [self._key_position(name, schema) for name in self.target.key]
        self.existing = database.describe(self.name)
        table = self.existing or new_table(self.name, schema, database, [schema.names[p] for p in positions])
        self._check(table, schema)
        self.fitting = Fitting(schema, table, database, supplied=STAMPS if self.target.mode == "append" else ())
        self.key = [self.fitting.columns[position] for position in positions]
        name = stage_name(self.name, self.context, self.target.id)
        database.drop_stage(name)
        self.stage = database.new_stage(name)
        if self.existing:
            # With the table's own types and collations, the database itself judges each value.
            columns = database.names([column.name for column in self.fitting.columns])
            database.copy_columns(self.stage, f"SELECT {columns} FROM {database.table(table.name)} WHERE 1 = 0")
        else:
            database.create(self.stage, table.columns)
        if self.numbered:
            database.execute(f"ALTER TABLE {self.stage} ADD COLUMN {ORDINAL} bigint")

    def _key_position(self, name: str, schema: pa.Schema) -> int:
        position = position_of(name, schema.names)
        if position is None:
            raise StepFailure(f'The key "{name}" is not among the records\' columns: {", ".join(schema.names)}.')
        return position

    def _check(self, table: Table, schema: pa.Schema) -> None:
        if table.unwritable:
            raise StepFailure(f'"{self.name}" cannot be written safely. {table.unwritable}')
        if self.target.mode == "replace" and table.cascades_to:
            raise StepFailure(
                f'Replacing the rows of "{self.name}" would delete or change rows of "{table.cascades_to[0]}", '
                'through its foreign key. Use the mode "merge".'
            )
        if self.target.mode == "append" and (taken := [name for name in schema.names if name.lower() in STAMPS]):
            raise StepFailure(f'The column "{taken[0]}" is for Headrace to fill in. Drop or rename it in a map.')

    def write(self, records: pa.Table) -> None:
        if not len(records):
            return
        fitted = self.fitting.apply(records)
        for column in self.key:
            if fitted[column.name].null_count:
                raise StepFailure(f'A record has no value in the key "{column.name}". Reject such with a validate.')
        if self.numbered:
            fitted = fitted.append_column(ORDINAL, pa.arange(self.rows, self.rows + len(records)))
        self.database.insert(self.stage, fitted)
        self.rows += len(records)

    def finish(self) -> Staged:
        if self.key:
            self.database.index_stage(self.stage, self.key)
            self._settle_repeated_keys()
        load = Load(
            id=load_id(self.context, self.target.id),
            run=self.context.run_id,
            table=self.target.table,
            mode=self.target.mode,
            key=[column.name for column in self.key],
            columns=self.fitting.columns,
            rows=self.rows,
            stamps=list(STAMPS) if self.target.mode == "append" and not self.existing else [],
        )
        if self.existing:
            load = replace(load, stamps=load.stamps_in(self.existing))
            load.rehearse(self.database, self.existing, self.stage)
        return Staged(asdict(load), [self.target.table])

    def _settle_repeated_keys(self) -> None:
        database, stage = self.database, self.stage
        key = database.names([column.name for column in self.key])
        repeated = database.rows(f"SELECT {key} FROM {stage} GROUP BY {key} HAVING count(*) > 1 LIMIT 1")
        if not repeated:
            return
        if not self.numbered:
            raise StepFailure(
                f"Several records have the key {_shown(self.key, repeated[0])}, and only one could stay. Choose a key "
                'that is unique, or set "repeated_keys": "last" if later records update earlier ones.'
            )
        # The inner SELECT makes MySQL copy the rows, as it cannot read the table that it deletes from.
        last = f"SELECT max({ORDINAL}) AS kept FROM {stage} GROUP BY {key}"
        earlier = f"SELECT {ORDINAL} FROM {stage} EXCEPT {last}"
        dropped = database.execute(f"DELETE FROM {stage} WHERE {ORDINAL} IN (SELECT * FROM ({earlier}) AS earlier)")
        self.rows -= dropped
        reporting.log(f"{dropped:,} records gave way to a later one with the same key.", element=self.target.id)

    def close(self) -> None:
        self.database.close()


def _shown(key: list[Column], values: Row) -> str:
    return ", ".join(f'{column.name} = "{str(value)[:80]}"' for column, value in zip(key, values, strict=True))
