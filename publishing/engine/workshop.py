"""The tables of a warehouse while one publish changes them. Nobody else sees any of it before the commit."""

from dataclasses import dataclass
from uuid import uuid4

from duckdb import DuckDBPyConnection

from publishing.engine.catalog import scan
from publishing.engine.contract import Part, Stored
from publishing.engine.layout import Layout
from streams.engine.contract import Context, StepFailure
from streams.engine.duck import literal, quote

PREVIEW_ROWS = 20
LONGEST_PREVIEWED = 200


@dataclass(frozen=True)
class Delta:
    """How a copy of a table gets from one state to the next without being loaded again."""

    since: str  # The stamp of the earlier state.
    remove: str  # A condition on the rows that go.
    add: list[Part]


class Workshop:
    def __init__(self, context: Context, database: DuckDBPyConnection, tables: dict[str, Stored]) -> None:
        self.context, self.database, self.tables = context, database, tables
        self.layout = Layout(context.folder)
        self.changed: dict[str, Delta | None] = {}

    def parts(self, table: str) -> list[Part]:
        parts = self.tables[table].parts
        for part in parts:
            if not (self.layout.data / part.file).exists():
                raise StepFailure(
                    f'A file of the table "{table}" is missing: {self.layout.data / part.file}. Restore it from a '
                    "backup, or publish the table with replace, which starts it afresh."
                )
        return parts

    def scan(self, parts: list[Part]) -> str:
        return scan(self.layout, [part.file for part in parts])

    def rows_of(self, table: str) -> str:
        """The table, as SQL."""
        return self.scan(self.parts(table))

    def columns_of(self, part: Part) -> dict[str, str]:
        relation = self.database.sql(f"FROM {self.scan([part])}")
        return dict(zip(relation.columns, map(str, relation.types), strict=True))

    def write(self, query: str) -> Part:
        file = self.layout.new_file(self.context.stage_id)
        [(rows,)] = self.database.execute(f"COPY ({query}) TO {literal(self.layout.data / file)}").fetchall()
        return Part(file, rows)

    def put(self, table: str, mode: str, parts: list[Part], *, recipe: str = "", delta: Delta | None = None) -> Stored:
        # One part stays even if it is empty, as it holds the columns.
        parts = [part for part in parts if part.rows] or parts[-1:]
        held = self.tables.get(table)
        stored = self.tables[table] = Stored(uuid4().hex, mode, self.columns_of(parts[0]), parts, recipe)
        self.changed[table] = delta if held and held.columns == stored.columns else None
        return stored

    def preview(self, table: str) -> list[list[str | None]]:
        stored = self.tables[table]
        texts = ", ".join(f"left(CAST({quote(name)} AS VARCHAR), {LONGEST_PREVIEWED})" for name in stored.columns)
        first = f"FROM {self.scan(stored.parts[:PREVIEW_ROWS])} LIMIT {PREVIEW_ROWS}"
        return [list(row) for row in self.database.sql(f"SELECT {texts} FROM ({first})").fetchall()]


def names(columns: list[str], alias: str = "") -> str:
    return ", ".join(f"{alias}{'.' * bool(alias)}{quote(name)}" for name in columns)


def shown(columns: list[str]) -> str:
    """SQL for a key as people read it, such as `account "00420"`."""
    parts = [
        f"{literal(f'{name} ')} || coalesce('\"' || left(CAST({quote(name)} AS VARCHAR), 80) || '\"', 'empty')"
        for name in columns
    ]
    return f"concat_ws(', ', {', '.join(parts)})"
