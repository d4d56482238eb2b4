from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from streams.engine.contract import Context, Json
from streams.engine.element import Element, Flow, Target, Writing, combined
from streams.engine.files import committing, options, overlap, withdrawing
from streams.engine.files.paths import Template
from streams.engine.formats.names import format_of, unknown_format

if TYPE_CHECKING:
    import pyarrow as pa


class FileTarget(Target):
    """Write a CSV, JSON Lines, JSON, Parquet or Excel file, or one for each value of some columns."""

    kind: Literal["file"]
    path: options.FilePath = Field(
        description="The file to write, such as `rated/{run}.parquet`, or `out/{date:%Y-%m}/{team}.xlsx` for one file "
        "per team. A name that ends in `.gz` is packed."
    )
    connection: str | None = Field(
        default=None, description="A folder, S3 or SFTP connection. Without one, the solution's own folder."
    )
    format: options.WrittenFormat = None
    encoding: options.WrittenEncoding = "utf-8"
    separator: options.WrittenSeparator = None
    decimal: options.WrittenDecimal = "."
    sheet: options.WrittenSheet = "Records"

    @model_validator(mode="after")
    def _has_a_format(self) -> Self:
        if not (self.format or format_of(self.path)):
            raise ValueError(unknown_format(self.path))
        return self

    @property
    def template(self) -> Template:
        return Template.parse(self.path)

    def overwrites(self) -> bool:
        return not self.template.has_run

    def refusals(self, inputs: Mapping[str, Flow]) -> Iterator[str]:
        if self.overwrites() and Flow.INCREMENTAL in combined(inputs):
            yield (
                f'"{self.id}" gets only new records, so each run would erase the last one\'s in "{self.path}". '
                "Put {run} in the path, or read all records in every run."
            )

    def conflict(self, other: Element) -> str | None:
        from streams.engine.sources.file import FileSource

        if not isinstance(other, FileTarget | FileSource) or other.connection != self.connection:
            return None
        if isinstance(other, FileTarget) and overlap.same_file(self.template, other.template):
            return f'"{self.id}" and "{other.id}" can write the same file. Give each a path of its own.'
        if isinstance(other, FileSource) and overlap.feeds(self.template, Template.parse(other.path)):
            return (
                f'"{self.id}" writes files that "{other.id}" reads, so the stream would load its own output. '
                "Write to another folder, or narrow the source's path."
            )
        return None

    def open(self, context: Context, schema: pa.Schema) -> Writing:
        from streams.engine.files.writing import FileWriting

        return FileWriting(self, context, schema)

    def commit(self, context: Context, plan: Json) -> None:
        committing.commit(self, context, plan)

    def discard(self, context: Context) -> None:
        committing.discard(self, context)

    def check_take_back(self, context: Context, plan: Json) -> None:
        withdrawing.check(self, context, plan)

    def take_back(self, context: Context, plan: Json, *, dry_run: bool = False) -> int:
        return withdrawing.take_back(self, context, plan, dry_run=dry_run)
