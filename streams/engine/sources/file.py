import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from streams.engine.contract import Context, Json, Record, SourceState
from streams.engine.element import Element, Flow, Malformed, Reading
from streams.engine.files.options import Encoding, FilePath, Separator
from streams.engine.files.paths import Template
from streams.engine.formats.names import Format
from streams.engine.values.options import Typed

# SQL that tells a row of totals from a record: by its label, or by a cell that it leaves empty.
DROPS_TOTALS = re.compile(r"'%?\^?(grand )?(total|sum|gesamt)|\bnull\b|''", re.IGNORECASE)


class FileSource(Typed):
    """Read CSV, JSON Lines, JSON, Parquet or Excel files, plain or gzip, in order of name."""

    kind: Literal["file"]
    path: FilePath = Field(
        description="The files to read, such as `inbox/*.csv` or `costs/{date-1month:%Y-%m}/**/*.xlsx`."
    )
    connection: str | None = Field(
        default=None, description="A folder, S3 or SFTP connection. Without one, the solution's own folder."
    )
    format: Format | None = Field(default=None, description="Without it, each file's extension tells the format.")
    read: Literal["all", "new"] = Field(
        default="all", description="`all` reads every file in every run; `new` reads each file once."
    )
    encoding: Encoding = Field(default="utf-8", description="How a text file was saved, such as `cp1252` or `utf-16`.")
    separator: Separator | None = Field(
        default=None, description="CSV only. Without it, the header shows which of comma, semicolon, tab and pipe."
    )
    quoted_line_breaks: bool = Field(
        default=False, description="CSV only. Trust a quoted cell even if each of its lines looks like a whole record."
    )
    total_row: Literal["reject", "skip", "read"] = Field(
        default="reject",
        description="CSV and workbooks. What becomes of a last row of numbers that begins with `Total`.",
    )
    sheet: str | None = Field(
        default=None, description="Workbooks only. Needed when several sheets hold the declared columns."
    )
    records: str | None = Field(
        default=None, description="JSON only. Where the list of records is, such as `data.items`, if not at the top."
    )
    min_files: int = Field(
        default=0, ge=0, description="Fail the step if there are fewer files to read. With `read: new`, fewer new ones."
    )
    settle_seconds: int = Field(
        default=0, ge=0, le=86_400, description="Read a file only once it has not changed for this long."
    )
    reuses_names: bool = Field(
        default=False, description="With `read: new`: a known name with new content is a new delivery, and is read."
    )

    @field_validator("path")
    @classmethod
    def _names_no_column(cls, path: str) -> str:
        if columns := Template.parse(path).columns:
            raise ValueError(f"A source's path may hold {{run}} and {{date}}, but not {{{columns[0]}}}. Use * instead.")
        return path

    def flow(self, inputs: Mapping[str, Flow]) -> Flow:
        return Flow.INCREMENTAL if self.read == "new" else Flow.WHOLE

    def before(self, later: Sequence[Element]) -> "FileSource":
        conditions = [getattr(each, "where" if each.kind == "filter" else "query", "") for each in later]
        if self.total_row == "reject" and any(map(DROPS_TOTALS.search, conditions)):
            return self.model_copy(update={"total_row": "read"})
        return self

    def open(self, context: Context, state: SourceState) -> Reading:
        from streams.engine.files.reading import FileReading

        return FileReading(self, context, state)

    def split(self, raw: str, layout: Json) -> Record | Malformed:
        from streams.engine.files.reading import read_options
        from streams.engine.formats.choice import split_line
        from streams.engine.formats.header import declared_names

        record = split_line(raw, layout, read_options(self, Path()))
        if isinstance(record, Malformed):
            return record
        renames = declared_names(record, self.columns)
        return dict.fromkeys(self.columns) | {renames.get(name, name): value for name, value in record.items()}
