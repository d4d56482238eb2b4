"""Writes Excel workbooks. Text stays text, and so does any value that a cell could not hold exactly."""

import math
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from datetime import date, datetime
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from streams.engine.contract import StepFailure
from streams.engine.formats.base import Output, WriteOptions, Writer
from streams.engine.formats.rendering import as_text, render

MOST_ROWS = 1_048_576
MOST_COLUMNS = 16_384
LONGEST_TEXT = 32_767
MOST_DIGITS = 15
# Excel counts a 29 February 1900 that never was.
FIRST_DAY = date(1900, 3, 1)


def write_text_workbook(
    file: Path | IO[bytes], header: Sequence[str], rows: Iterable[Sequence[str | None]], sheet: str = "Records"
) -> None:
    """Every cell is text, and is formatted so that what someone types into it stays text."""
    schema = pa.schema([(name, pa.string()) for name in header])
    with closing(_Sheet(file, "The workbook", schema, sheet, None)) as output:
        output.write_rows(rows)
        output.finish()


class WorkbookWriter(Writer):
    def __init__(self, schema: pa.Schema, options: WriteOptions) -> None:
        super().__init__(schema, options)
        self.expressions = [_cell_sql(f"c{position}", stored) for position, stored in enumerate(schema.types)]

    def prepare(self, records: pa.Table) -> pa.Table:
        return render(records, self.expressions, self.options.time_zone)

    def start(self, path: Path, name: str) -> Output:
        self.options.scratch.mkdir(parents=True, exist_ok=True)
        return _Sheet(path, f'"{name}"', self.schema, self.options.sheet, self.options.scratch)


def _cell_sql(column: str, stored: pa.DataType) -> str:
    # A cell knows no time zone, so it gets the stream's local time.
    return as_text(f"CAST({column} AS TIMESTAMP)" if pa.types.is_timestamp(stored) else column, stored)


class _Sheet(Output):
    def __init__(self, file: Path | IO[bytes], name: str, schema: pa.Schema, sheet: str, scratch: Path | None) -> None:
        if len(schema) > MOST_COLUMNS:
            raise StepFailure(f"{name} would have {len(schema):,} columns. A sheet holds {MOST_COLUMNS:,}.")
        self.name, self.names, self.row = name, schema.names, 0
        self.folder = tempfile.mkdtemp(dir=scratch)
        self.book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": self.folder, "use_zip64": True})
        # With the time of writing inside, the same records would never give the same file.
        self.book.set_properties({"created": datetime(2000, 1, 1)})
        self.sheet = self.book.add_worksheet(sheet)
        self.text_format = self.book.add_format({"num_format": "@"})
        self.writers = [self._column(position, field) for position, field in enumerate(schema)]
        bold = self.book.add_format({"bold": True, "num_format": "@"})
        for position, heading in enumerate(self.names):
            self._write_text(position, heading, bold)
        self.sheet.freeze_panes(1, 0)

    def write(self, prepared: pa.Table) -> None:
        self._check_room(prepared.num_rows)
        for batch in prepared.to_batches(5_000):
            self.write_rows(zip(*(column.to_pylist() for column in batch.columns), strict=True))

    def write_rows(self, rows: Iterable[Sequence[str | None]]) -> None:
        for row in rows:
            self._check_room(1)
            self.row += 1
            for position, text in enumerate(row):
                if text and not self.writers[position](position, text):
                    self._write_text(position, text, self.text_format)

    def finish(self) -> None:
        try:
            self.book.close()
        except FileCreateError as error:
            raise OSError(str(error)) from error
        self.close()

    def close(self) -> None:
        self.sheet.row_data_fh.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _check_room(self, rows: int) -> None:
        if self.row + rows >= MOST_ROWS:
            raise StepFailure(
                f"{self.name} would have more than the {MOST_ROWS - 1:,} records that a sheet holds. "
                "Write CSV or Parquet, or split it by a column."
            )

    def _column(self, position: int, field: pa.Field) -> Callable[[int, str], bool]:
        """Formats the column, and gives what writes a value as a typed cell, or declines to."""
        stored, shown = field.type, "General"
        writer: Callable[[int, str], bool]
        if pa.types.is_boolean(stored):
            writer = self._write_boolean
        elif pa.types.is_floating(stored):
            writer = self._write_float
        elif pa.types.is_integer(stored) or pa.types.is_decimal(stored):
            writer, shown = self._write_exact, ("0." + "0" * min(getattr(stored, "scale", 0), 30)).rstrip(".")
        elif pa.types.is_date(stored) or pa.types.is_timestamp(stored):
            writer, shown = self._write_moment, "yyyy-mm-dd" + " hh:mm:ss" * pa.types.is_timestamp(stored)
        else:
            writer, shown = lambda position, text: False, "@"
        width = min(max(len(field.name), len(shown), 14) + 2, 60)
        self.sheet.set_column(position, position, width, self.book.add_format({"num_format": shown}))
        return writer

    def _write_boolean(self, position: int, text: str) -> bool:
        self.sheet.write_boolean(self.row, position, text == "true")
        return True

    def _write_float(self, position: int, text: str) -> bool:
        if fits := math.isfinite(number := float(text)) and abs(number) < 1e308:
            self.sheet.write_number(self.row, position, number)
        return fits

    def _write_exact(self, position: int, text: str) -> bool:
        digits = (text.rstrip("0") if "." in text else text).replace(".", "").lstrip("-0")
        if fits := len(digits) <= MOST_DIGITS:
            self.sheet.write_number(self.row, position, float(text))
        return fits

    def _write_moment(self, position: int, text: str) -> bool:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            return False
        if fits := moment.date() >= FIRST_DAY and not moment.microsecond % 1000:
            self.sheet.write_datetime(self.row, position, moment)
        return fits

    def _write_text(self, position: int, text: str, look: Any) -> None:
        if len(text) > LONGEST_TEXT // 2 and len(text.encode("utf-16-le")) > 2 * LONGEST_TEXT:
            raise StepFailure(
                f'{self.name}, row {self.row + 1:,}: "{self.names[position]}" is longer than the {LONGEST_TEXT:,} '
                "characters that a cell holds. Shorten it, or write another format."
            )
        self.sheet.write_string(self.row, position, text, look)
