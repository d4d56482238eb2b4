from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field, model_validator

from streams.engine.contract import Context, Json, SourceState
from streams.engine.databases.options import ColumnName, Key, TableOption
from streams.engine.element import Flow, Reading
from streams.engine.expressions.rules import LONGEST_QUERY
from streams.engine.values.options import Typed


class SqlSource(Typed):
    """Read a table or a query from PostgreSQL, MySQL, MariaDB or SQLite: every row, or only new ones."""

    kind: Literal["sql"]
    connection: str = Field(min_length=1, description="The name of a database connection.")
    table: TableOption | None = Field(default=None, description="The table or view, as `name` or `schema.name`.")
    query: str | None = Field(
        default=None,
        min_length=1,
        max_length=LONGEST_QUERY,
        json_schema_extra={"format": "sql-query"},
        description="In place of `table`: one SELECT in the database's own SQL. `$date` is the business date.",
    )
    cursor: ColumnName | None = Field(
        default=None,
        description="To read only new rows: a column that rises as rows are added or changed, such as `updated_at`.",
    )
    key: Key = Field(default=[], description="With `cursor`: the columns that tell one row from another.")
    overlap: int = Field(
        default=1_000,
        ge=0,
        le=1_000_000,
        description="With `cursor`: how many of the last rows each run looks through again, for rows that were "
        "committed late. None is delivered twice.",
    )

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.table is None) == (self.query is None):
            raise ValueError('Give either "table" or "query".')
        if self.cursor and not self.key:
            raise ValueError('"cursor" needs "key": the columns that tell apart rows with the same cursor value.')
        if self.key and not self.cursor:
            raise ValueError('"key" is for reading only new rows, and needs "cursor".')
        return self

    def flow(self, inputs: Mapping[str, Flow]) -> Flow:
        return Flow.INCREMENTAL if self.cursor else Flow.WHOLE

    def open(self, context: Context, state: SourceState) -> Reading:
        from streams.engine.databases.reading import SqlReading

        return SqlReading(self, context, state)

    def cursor_at(self, value: str, stored: Json) -> Json:
        """The cursor to store so that the next run reads every row from this value on, the value included."""
        same_column = stored.get("column") == self.cursor
        return {"column": self.cursor, "value": value, "is_number": same_column and stored.get("is_number", False)}

    def cursor_after(self, value: str, stored: Json) -> Json:
        """The same, with the rows at this value left out."""
        recent: Json = {"until": value, "floor": value, "from_floor": False, "rows": []}
        return {**self.cursor_at(value, stored), "recent": recent}
