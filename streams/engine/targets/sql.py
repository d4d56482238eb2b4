from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from streams.engine.contract import Context, Json
from streams.engine.databases.base import Database, Purpose
from streams.engine.databases.loads import MARKERS, STAGE_PREFIX, Load, stage_name
from streams.engine.databases.opening import open_database
from streams.engine.databases.options import Key, TableOption
from streams.engine.databases.tables import TableName
from streams.engine.element import Element, Flow, Target, Writing, combined
from streams.engine.sources.sql import SqlSource

if TYPE_CHECKING:
    import pyarrow as pa


class SqlTarget(Target):
    """Write to a table in PostgreSQL, MySQL, MariaDB or SQLite, in one transaction. A missing table is created."""

    kind: Literal["sql"]
    connection: str = Field(min_length=1, description="The name of a database connection.")
    table: TableOption = Field(description="The table, as `name` or `schema.name`.")
    mode: Literal["append", "replace", "merge"] = Field(
        description="`append` adds the records, `replace` puts them in place of all rows, and `merge` updates the row "
        "with the same `key` or adds one."
    )
    key: Key = Field(default=[], description="With `merge`: the columns that identify a row.")
    repeated_keys: Literal["fail", "last"] = Field(
        default="fail",
        description="With `merge`: whether two records of one run with the same key fail the step, or the last stays.",
    )
    repeat: bool = Field(
        default=False, description="With `append`: add the records in every run, even if a source reads them all again."
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.mode == "merge" and not self.key:
            raise ValueError('"merge" needs "key": the columns that identify a row.')
        if self.mode != "merge" and (self.key or self.repeated_keys != "fail"):
            raise ValueError('"key" and "repeated_keys" are for the mode "merge".')
        if self.mode != "append" and self.repeat:
            raise ValueError('"repeat" is for the mode "append".')
        name = TableName.parse(self.table).name.lower()
        if name == MARKERS or name.startswith(STAGE_PREFIX):
            raise ValueError(f'Headrace keeps the table "{name}" for itself. Choose another name.')
        return self

    def refusals(self, inputs: Mapping[str, Flow]) -> Iterator[str]:
        arriving = combined(inputs)
        if self.mode == "replace" and Flow.INCREMENTAL in arriving:
            yield (
                f'"{self.id}" gets only new records, so with "replace" each run would erase the last. '
                'Use "append" or "merge", or have the source read everything.'
            )
        if self.mode == "append" and Flow.WHOLE in arriving and not self.repeat:
            yield (
                f'"{self.id}" gets every record again in each run, so "append" would double them. Use "replace" or '
                '"merge", have the source read only what is new, or set "repeat": true if that is meant.'
            )
        if self.mode == "merge" and Flow.SUMMARISED in arriving:
            yield (
                f'"{self.id}" gets what an aggregate or sql process made of the new records alone, so with "merge" a '
                'part would replace the total. Use "append", or have the source read everything.'
            )

    def conflict(self, other: Element) -> str | None:
        if not isinstance(other, SqlSource | SqlTarget) or other.connection != self.connection or not other.table:
            return None
        if not TableName.parse(other.table).same_as(TableName.parse(self.table)):
            return None
        if isinstance(other, SqlTarget):
            return f'"{other.id}" also writes to "{self.table}". Link both inputs to one target.'
        if self.mode == "merge":
            return None
        harm = "read its own rows again" if self.mode == "append" else "erase every row that is filtered or rejected"
        return f'"{other.id}" reads "{self.table}", so the stream would {harm}. Use "merge", or another table.'

    def overwrites(self) -> bool:
        return self.mode == "replace"

    def merge_key(self) -> list[str]:
        return self.key

    def open(self, context: Context, schema: pa.Schema) -> Writing:
        from streams.engine.databases.staging import SqlWriting

        return SqlWriting(self, context, schema)

    def commit(self, context: Context, plan: Json) -> None:
        with self._database(context, "commit") as database:
            Load.of(plan).commit(database)

    def discard(self, context: Context) -> None:
        with self._database(context, "stage") as database:
            database.drop_stage(stage_name(TableName.parse(self.table), context, self.id))

    def check_take_back(self, context: Context, plan: Json) -> None:
        with self._database(context, "stage") as database:
            Load.of(plan).check_take_back(database)

    def take_back(self, context: Context, plan: Json, *, dry_run: bool = False) -> int:
        with self._database(context, "stage") as database:
            return Load.of(plan).take_back(database, dry_run=dry_run)

    def _database(self, context: Context, purpose: Purpose) -> Database:
        return open_database(context.connection(self.connection), context, purpose)
