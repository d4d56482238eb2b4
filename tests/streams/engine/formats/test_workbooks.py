import io
import zipfile
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from streams.engine.contract import StepFailure
from streams.engine.formats import workbook_writer
from tests.streams.engine.formats.support import read, typed, visible, workbook, write


def cells(file):
    return CalamineWorkbook.from_object(file).get_sheet_by_index(0, load_merged_cells=False).to_python()


def test_v6_a_mixed_column_keeps_every_value_as_excel_shows_it(engine):
    values = [None, *range(2_000), "A-17", 100.10 + 200.20, 0.00001, True, "00420"]
    result = read(engine, "a.xlsx", workbook([["n", "id"], *enumerate(values)]))
    expected = [None, *map(str, range(2_000)), "A-17", "300.3", "0.00001", "true", "00420"]
    assert result.table["id"].to_pylist() == expected


def test_an_id_that_excel_has_cut_to_15_digits_does_not_pass_as_exact(engine):
    content = workbook([["id"], [1234567890123456], [12345678901234567890.0]])
    assert typed(engine, "a.xlsx", content, columns={"id": "decimal(20,0)"}) == [(1234567890123456,), (None,)]


def test_a_table_is_found_below_titles_and_its_lines_are_the_sheets_rows(engine):
    rows = [
        [],
        [None, "Payments"],
        [],
        [None, " Day ", "Amount"],
        [None, date(2024, 1, 31), 1.234],
        [],
        [None, "1.2.2024", "1.234"],
    ]
    options = {"columns": {"day": "date", "amount": "decimal(9,3)"}, "decimal": ","}
    expected = [(date(2024, 1, 31), Decimal("1.234")), (date(2024, 2, 1), 1234)]
    assert typed(engine, "a.xlsx", workbook(rows), **options) == expected
    assert read(engine, "a.xlsx").lines == [5, 7]


def test_an_error_cell_and_a_note_beside_the_table_are_not_lost(engine):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "b"])
        sheet.write_formula(1, 0, "=1/0", None, "#DIV/0!")
        sheet.write_row(1, 1, [1, None, "check"])
    assert read(engine, "a.xlsx", file.getvalue()).table.to_pylist() == [
        {"a": "#DIV/0!", "b": "1", "column_4": "check"}
    ]


def test_the_sheet_is_the_only_one_that_holds_the_columns(engine):
    declared = {"a": "integer"}
    assert read(engine, "a.xlsx", workbook(Notes=[["hello"]], Empty=[], Jan=[["a"], [1]]), columns=declared).rows == [
        ("1",)
    ]
    with pytest.raises(StepFailure, match=r'several sheets: "Jan", "Feb".*`sheet`'):
        read(engine, "a.xlsx", workbook(Jan=[["a"], [1]], Feb=[["a"], [2]]), columns=declared)
    assert read(engine, "a.xlsx", sheet="feb").rows == [("2",)]
    with pytest.raises(StepFailure, match='no sheet "Mar", only "Jan", "Feb"'):
        read(engine, "a.xlsx", sheet="Mar")


def test_a_small_workbook_that_would_fill_the_memory_is_refused(engine):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("Z1048576", 1)
    with pytest.raises(StepFailure, match="12,000,000 cells"):
        read(engine, "a.xlsx", file.getvalue())
    with pytest.raises(StepFailure, match="bytes of text"):
        read(engine, "a.xlsx", workbook([["x" * 32_000] * 100] * 140))


def test_a_file_that_is_no_workbook_is_named(engine):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
        file.writestr("a.txt", "hello")
    for content in (b"a,b\n1,2\n", workbook([["a"]])[:-30], archive.getvalue()):
        with pytest.raises(StepFailure, match=r'"a\.xlsx" .* workbook'):
            read(engine, "a.xlsx", content)


TEXTS = ["=1+1", "00420", "+49 30", "@SUM(A1)", "{=A1}", "http://example.com", "<r><t>x</t></r>", "_x0041_", "a\x01b"]


def test_text_stays_text(engine):
    write(engine, "a.xlsx", pa.table({"=name": TEXTS}))
    assert cells(engine.folder / "a.xlsx") == [["=name"], *([text] for text in TEXTS)]
    assert b"<f>" not in zipfile.ZipFile(engine.folder / "a.xlsx").read("xl/worksheets/sheet1.xml")


def test_text_rows_can_be_written_for_a_download():
    workbook_writer.write_text_workbook(file := io.BytesIO(), ["a", "b"], ([text, None] for text in TEXTS))
    file.seek(0)
    assert cells(file) == [["a", "b"], *([text, ""] for text in TEXTS)]


def test_a_value_is_a_typed_cell_only_if_the_cell_holds_it_exactly(engine):
    table = pa.table(
        {
            "money": [Decimal("12.50"), Decimal("12345678901234567.89")],
            "id": [7, 1234567890123456],
            "at": [datetime(2024, 1, 31, 9, 30), datetime(2024, 1, 31, 9, 30, 0, 1)],
            "day": [date(2024, 1, 31), date(1899, 1, 1)],
        }
    )
    write(engine, "a.xlsx", table)
    assert cells(engine.folder / "a.xlsx")[1:] == [
        [12.5, 7, datetime(2024, 1, 31, 9, 30), date(2024, 1, 31)],
        ["12345678901234567.89", "1234567890123456", "2024-01-31 09:30:00.000001", "1899-01-01"],
    ]


def test_what_a_sheet_cannot_hold_fails_and_is_never_cut(engine):
    with pytest.raises(StepFailure, match="more than the 1,048,575 records"):
        write(engine, "a.xlsx", pa.table({"n": ["x"]}), pa.table({"n": pa.repeat("x", 1_048_575)}))
    with pytest.raises(StepFailure, match='row 2: "n" is longer than the 32,767'):
        write(engine, "a.xlsx", pa.table({"n": ["x" * 32_768]}))
    assert visible(engine) == []
