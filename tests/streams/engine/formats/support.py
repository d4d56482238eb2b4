"""Drives a file source or target directly, without a pipeline around it."""

import io
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pytest
import xlsxwriter

from streams.engine.contract import Receipt, SourceState
from streams.engine.formats.rendering import render
from streams.engine.sources.file import FileSource
from streams.engine.targets.file import FileTarget

SHARED = Path(__file__).parents[5] / "shared" / "data"
needs_shared_data = pytest.mark.skipif(not SHARED.is_dir(), reason="The public test data is not beside the checkout.")


@dataclass
class Read:
    table: pa.Table
    lines: list
    malformed: list
    receipt: Receipt

    @property
    def rows(self):
        return [tuple(record.values()) for record in self.table.to_pylist()]


def source(path, **options):
    return FileSource(id="in", kind="file", path=path, **options)


def target(path, **options):
    return FileTarget(**{"id": "out", "kind": "file", "path": path, **options})


def read(engine, path, content=None, state=None, **options):
    if content is not None:
        engine.write(path, content)
    with closing(source(path, **options).open(engine.context, state or SourceState())) as reading:
        batches = list(reading.batches())
        lines = [
            line
            for batch in batches
            for line in reading.lines(batch.origin, range(batch.first, batch.first + batch.records.num_rows))
        ]
        table = pa.concat_tables([reading.schema.empty_table(), *(batch.records for batch in batches)])
        return Read(table, lines, [bad for batch in batches for bad in batch.malformed], reading.finish())


def typed(engine, path, content=None, **options):
    """The declared columns' values after conversion."""
    table = read(engine, path, content, **options).table.select(list(options["columns"]))
    numbered = {f"c{position}": kind for position, kind in enumerate(options["columns"].values())}
    typing = source(path, **options | {"columns": numbered}).typing(engine.context)
    conversions = {
        name: typing.conversion(name, stored) for name, stored in zip(numbered, table.schema.types, strict=True)
    }
    converted = render(table, [found.sql if found else name for name, found in conversions.items()], "UTC")
    return [tuple(record.values()) for record in converted.to_pylist()]


def stage(engine, element, *tables):
    """Starts a new run."""
    engine.work({})
    with closing(element.open(engine.context, tables[0].schema)) as writing:
        for table in tables:
            writing.write(table)
        return writing.finish()


def write(engine, path, *tables, **options):
    element = target(path, **options)
    try:
        staged = stage(engine, element, *tables)
        element.commit(engine.context, staged.plan)
    finally:
        element.discard(engine.context)
    return staged.outputs


def workbook(rows=None, **sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, "default_date_format": "dd/mm/yyyy hh:mm"}) as book:
        for name, content in (sheets or {"Sheet1": rows}).items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(content):
                sheet.write_row(number, 0, row)
    return file.getvalue()


def visible(engine):
    """Every file in the solution's folder, bar a split target's manifest."""
    paths = (path for path in engine.folder.rglob("*") if path.is_file() and ".headrace-files-" not in path.name)
    return sorted(str(path.relative_to(engine.folder)) for path in paths)
