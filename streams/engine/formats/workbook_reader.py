"""Reads one sheet of an Excel workbook. Every cell arrives as text, a number with the digits that Excel shows."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from decimal import Decimal
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from streams.engine.contract import StepFailure
from streams.engine.formats import content, header
from streams.engine.formats.base import Piece, without_empty_rows
from streams.engine.formats.spool import SpooledReader
from streams.engine.formats.workbook_limits import check_size
from streams.engine.values.conversion import PADDING

PIECE_CELLS = 200_000


class WorkbookReader(SpooledReader):
    may_have_totals = True

    def parse(self) -> Iterator[Piece]:
        with _opened(self.path, self.name, self.options.scratch) as book:
            sheet = self._sheet(book)
        self.blank = not (sheet and sheet.start)
        if sheet:
            yield from self._pieces(sheet)

    def _sheet(self, book: CalamineWorkbook) -> CalamineSheet | None:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if wanted := self.options.sheet:
            for name in [sheet.name for sheet in sheets]:
                if name.strip().casefold() == wanted.strip().casefold():
                    return book.get_sheet_by_name(name, load_merged_cells=False)
            names = header.listed([sheet.name for sheet in sheets])
            raise StepFailure(f'"{self.name}" has no sheet "{wanted}", only {names}. Mend the source\'s `sheet`.')
        best, most, complete = None, -1, []
        for name in [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            if head := _head(_rows(sheet)):
                held = max(header.held(row, self.options.columns) for row in head)
                if held == len(self.options.columns):
                    complete.append(name)
                if held > most:
                    best, most = sheet, held
        if len(complete) > 1:
            raise StepFailure(
                f'"{self.name}" has records on several sheets: {header.listed(complete)}. Set the source\'s `sheet`.'
            )
        return best

    def _pieces(self, sheet: CalamineSheet) -> Iterator[Piece]:
        head = _head(_rows(sheet))
        if (at := header.find_header(head, self.options.columns)) is None:
            return
        header.confirm_header(self.name, head, at, self.options.columns)
        headings = header.header_cells(head[at], ())
        names = header.named_positions(self.name, headings, self.options.columns)
        rows = _rows(sheet)
        line = next(number for number, row in enumerate(rows, 1) if any(map(_text, row))) + at + 1
        rows = islice(rows, at, None)
        left = sheet.start[1] if sheet.start else 0
        yield Piece(pa.table({name: pa.array([], pa.string()) for name in header.filled(names)}), line)
        while some := list(islice(rows, PIECE_CELLS // len(names) + 1)):
            columns = {}
            for position, (name, cells) in enumerate(
                zip(chain(names, repeat(None)), zip(*some, strict=True), strict=False)
            ):
                texts = self._texts(cells, name)
                if name or any(texts):
                    columns[name or f"column_{left + position + 1}"] = pa.array(texts, pa.string())
            yield without_empty_rows(Piece(pa.table(columns), line))
            line += len(some)

    def _texts(self, cells: tuple[Any, ...], name: str | None) -> list[str | None]:
        if name and self.options.decimal == "," and self.options.holds_numbers(name):
            return [_number(cell).replace(".", ",") if type(cell) is float else _text(cell) for cell in cells]
        return list(map(_text, cells))


def all_cells(path: Path, name: str, scratch: Path) -> Iterator[bytes]:
    """A line for each row of every sheet. The longest sheet comes last, as the one that rows are added to.

    Ledgers hold digests of these lines, so their spelling must never change.
    """
    with _opened(path, name, scratch) as book:
        names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if len(names) > 1:
            names.sort(key=lambda name: book.get_sheet_by_name(name, load_merged_cells=False).height)
        for sheet_name in names:
            rows = _rows(book.get_sheet_by_name(sheet_name, load_merged_cells=False))
            lines = ("\x1f".join(_text(cell) or "" for cell in row).rstrip("\x1f") + "\n" for row in rows)
            while some := "".join(islice(lines, 1_000)):
                yield some.encode()


@contextmanager
def _opened(path: Path, name: str, scratch: Path) -> Iterator[CalamineWorkbook]:
    path = content.unpacked(path, name, scratch)
    check_size(path, name)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield book
    except CalamineError as error:
        raise StepFailure(f'"{name}" cannot be read as a workbook: {error}. Save it again.') from error


def _rows(sheet: CalamineSheet) -> Iterator[list[Any]]:
    """From the sheet's first row, and from its first column that is in use."""
    return sheet.iter_rows(preserve_errors=True) if sheet.start else iter(())


def _head(rows: Iterator[list[Any]]) -> list[list[str | None]]:
    """The first rows, from the first that is not empty."""
    texts = (list(map(_text, row)) for row in rows)
    first = next(filter(any, texts), None)
    return [first, *islice(texts, header.ROWS_SEARCHED)] if first else []


def _text(cell: Any) -> str | None:
    if isinstance(cell, str):
        return cell.strip(PADDING) or None
    if isinstance(cell, float):
        return _number(cell)
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(cell).total_seconds(), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return "-" + clock if cell < timedelta() else clock
    return str(cell)


def _number(cell: float) -> str:
    if cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    # Excel shows 15 digits, and so hides that 100.10 + 200.20 is 300.29999999999995.
    text = f"{cell:.15G}"
    # Written in full, a longer number would pass its made-up last digits off as exact.
    return format(Decimal(text), "f") if "E-" in text else text
