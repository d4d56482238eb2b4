import csv
import gzip
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streams.engine.contract import StepFailure
from streams.engine.element import Malformed
from streams.engine.formats import content
from tests.streams.engine.formats.support import SHARED, needs_shared_data, read, source

DECLARED = {"id": "integer", "unit_price": "text", "name": "text"}
ROWS = [("1", "2.50", "Ann"), ("2", None, "Bo B")]
SAVED = {
    "semicolons": "id;unit_price;name\n1;2.50;Ann\n2;;Bo B\n",
    "tabs": "id\tunit_price\tname\n1\t2.50\tAnn\n2\t\tBo B\n",
    "pipes": "id|unit_price|name\n1|2.50|Ann\n2||Bo B",
    "carriage returns": "id,unit_price,name\r1,2.50,Ann\r2,,Bo B\r",
    "mixed line ends": "id,unit_price,name\r\n1,2.50,Ann\n2,,Bo B\r\r\n",
    "byte-order mark": '\ufeff"id",unit_price,name\n1,2.50,Ann\n2,,Bo B\n',
    "separator line": "sep=;\nid;unit_price;name\n1;2.50;Ann\n2;;Bo B\n",
    "titles": 'Prices "2024\n\nid,unit_price,name\n1,2.50,Ann\n2,,Bo B\n',
    "a title with a comma": "Prices, January\nid,unit_price,name\n1,2.50,Ann\n2,,Bo B\n",
    "padded titles": "Prices;;\nMade by:;Ann;\n;;\nid;unit_price;name\n1;2.50;Ann\n2;;Bo B\n",
    "empty rows": 'id,unit_price,name\n\n1,2.50,Ann\n,,\n   \n"","",""\n2,,Bo B\n,,,,\n\n',
    "empty columns": ",id,unit_price,name,,\n,1,2.50,Ann,,\n,2,,Bo B,,\n",
    "trailing separators on some lines": "id,unit_price,name\n1,2.50,Ann,\n2,,Bo B\n",
    "trailing separator on the header": "id,unit_price,name,\n1,2.50,Ann\n2,,Bo B\n",
    "padding": " id , unit_price,name\n1 , 2.50,\u00a0Ann\t\n2,  ,Bo B \n",
    "padding around quotes": 'id, "unit_price" ,name\n1, "2.50", "Ann" \n2, , "Bo B"\n',
}


@pytest.mark.parametrize("columns", [DECLARED, {}], ids=["declared", "undeclared"])
@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_gives_the_records_of_a_clean_one(engine, way, columns):
    result = read(engine, "a.csv", SAVED[way], columns=columns)
    assert (result.table.column_names, result.rows, result.malformed) == (list(DECLARED), ROWS, [])


@needs_shared_data
def test_every_file_of_csv_spectrum_is_read_as_expected(engine):
    paths = sorted((SHARED / "csv-spectrum" / "csvs").iterdir())
    expected = [json.loads((path.parent.parent / "json" / f"{path.stem}.json").read_bytes()) for path in paths]
    assert len(paths) == 11
    assert [read(engine, path.name, path.read_bytes()).table.to_pylist() for path in paths] == expected


def test_v4_files_match_by_column_name(engine):
    engine.write("1.csv", "a,b\n1,2\n")
    engine.write("2.csv", "B, A\n4,3\n")
    engine.write("3.csv", "a,b,c\n5,6,7\n")
    for columns in ({}, {"a": "integer", "b": "integer"}):
        assert read(engine, "*.csv", columns=columns).rows == [("1", "2", None), ("3", "4", None), ("5", "6", "7")]
    with pytest.raises(StepFailure, match=r'"1\.csv" lacks the declared column "c"'):
        read(engine, "*.csv", columns={"a": "text", "c": "text"})


def test_headings_match_whatever_their_case_and_spacing(engine):
    result = read(engine, "a.csv", 'NAME,"Unit\nPrice",Id\nAnn,2.50,1\n', columns=DECLARED)
    assert (result.table.to_pylist(), result.lines) == ([{"name": "Ann", "unit_price": "2.50", "id": "1"}], [3])


@pytest.mark.parametrize("text", ["Prices\nid,n\n1,2\n", "Prices, January\nid;n\n1;2\n"])
def test_a_title_right_above_two_columns_of_numbers_is_skipped(engine, text):
    assert read(engine, "a.csv", text).table.to_pylist() == [{"id": "1", "n": "2"}]


def test_a_hyphen_in_a_heading_is_spacing(engine):
    assert read(engine, "a.csv", "Unit-Price\n1\n", columns={"unit_price": "text"}).rows == [("1",)]


def test_columns_with_like_names_stay_apart(engine):
    engine.write("1.csv", "ab,a_b\n1,2\n")
    engine.write("2.csv", "A_B,AB\n4,3\n")
    assert read(engine, "*.csv", columns={"ab": "text"}).rows == [("1", "2"), ("3", "4")]
    with pytest.raises(StepFailure, match='the same column twice: "a" and "A"'):
        read(engine, "b.txt", "a,A\n1,2\n")


def test_v5_a_stray_quote_costs_only_its_own_line(engine):
    result = read(engine, "a.csv", 'id,name,n\n1,"Ann,5\n2,5" nail,6\n3,"Cy, Jr",7\n4,"Di"x,8\n5,"Ed,9\n6,Flo,0\n')
    assert result.rows == [("2", '5" nail', "6"), ("3", "Cy, Jr", "7"), ("6", "Flo", "0")]
    assert [(bad.line, bad.raw) for bad in result.malformed] == [(2, '1,"Ann,5'), (5, '4,"Di"x,8'), (6, '5,"Ed,9')]


def test_v5_two_stray_quotes_that_would_join_rows_fail_with_the_line(engine):
    text = 'id,name,n\n1,Ann,5\n2,",6\n3,",7\n'
    with pytest.raises(StepFailure, match=r"line 3: quotes join 2 lines.*`quoted_line_breaks`"):
        read(engine, "a.csv", text)
    assert read(engine, "a.csv", quoted_line_breaks=True).rows[1] == ("2", ",6\n3,", "7")


def test_a_line_with_the_wrong_number_of_cells_can_be_corrected_without_its_file(engine):
    result = read(engine, "a.csv", "ID;name\n1;Ann\n2\n3;Cy;Jr\n", columns={"id": "integer"})
    assert [(bad.line, bad.cause) for bad in result.malformed] == [(3, "too few cells"), (4, "too many cells")]
    element, layout = source("gone.csv", columns={"id": "integer"}), json.loads(json.dumps(result.malformed[1].layout))
    assert element.split('3;"Cy;Jr"\r\n', layout) == {"id": "3", "name": "Cy;Jr"}
    for still_bad in ("3;Cy;Jr", '3;"Cy', "3;Cy\n4;Di", ""):
        assert isinstance(element.split(still_bad, layout), Malformed)


def test_a_value_under_no_heading_is_never_dropped(engine):
    assert read(engine, "a.csv", ",a\n0,x\n").table.to_pylist() == [{"column_1": "0", "a": "x"}]
    assert [bad.line for bad in read(engine, "a.csv", "a,b,\n1,2,\n1,x,y\n").malformed] == [3]


def test_lines_are_true_past_titles_empty_rows_and_quoted_line_breaks(engine):
    text = 'Title\n\na,b,c\n1,"x\r\ny\nz",1\n\nbad\n2,y,2\r\n,,\n3,z,3'
    assert read(engine, "a.csv", text).lines == [4, 9, 11]


@pytest.mark.parametrize("odd", ["3,z", "3,z\r4,z\r", '3,"z', "\n,\n3,z\r\n", ""])
def test_small_files_that_are_parsed_together_keep_their_own_records_and_lines(engine, odd):
    for name, body in {"1.csv": "1,x\n2,y", "2.csv": odd, "3.csv": '5,w"\n'}.items():
        engine.write(name, f"a,b\n{body}")
    alone = [read(engine, f"{number}.csv") for number in (1, 2, 3)]
    together = read(engine, "*.csv")
    for part in ("rows", "lines", "malformed"):
        assert getattr(together, part) == [entry for result in alone for entry in getattr(result, part)]


def test_v5_a_byte_order_mark_among_the_records_opens_no_quote(engine):
    assert read(engine, "a.csv", 'a,b\n\ufeff"x,1\ny",2\n').table["b"].to_pylist() == ["1", "2"]


def test_records_are_never_skipped_as_titles(engine):
    result = read(engine, "a.csv", "name\nAnn\nBo, Jr, MD\nCy\n")
    assert (result.rows, len(result.malformed)) == ([("Ann",), ("Cy",)], 1)
    with pytest.raises(StepFailure, match=r"two rows that could be its header.*`columns`"):
        read(engine, "a.csv", "from,to\nJan,Feb\n\nid,name,n\n1,Ann,2\n")
    assert read(engine, "a.csv", columns={"id": "text"}).rows == [("1", "Ann", "2")]


def test_a_lone_declared_column_may_hold_commas(engine):
    assert read(engine, "a.csv", "amount\n12,5\n7\n", columns={"amount": "text"}).rows == [("12,5",), ("7",)]


def test_a_separator_that_is_in_doubt_must_be_given(engine):
    with pytest.raises(StepFailure, match="`separator`"):
        read(engine, "a.csv", "name;net, total\nAnn;12,5\n")
    assert read(engine, "a.csv", separator=";").rows == [("Ann", "12,5")]


@pytest.mark.parametrize("text", ["", "\n \n", "id,unit_price,name", "\ufeff"])
def test_a_file_without_records_gives_none(engine, text):
    table = read(engine, "a.csv", text, columns=DECLARED, read="new").table
    assert (table.num_rows, table.column_names) == (0, list(DECLARED))


@pytest.mark.parametrize(("encoding", "place"), [("cp1252", r"line 3 \(byte 15\)"), ("utf-16", r"line 1 \(byte 1\)")])
def test_another_encoding_is_never_guessed(engine, encoding, place):
    with pytest.raises(StepFailure, match=rf'"a\.csv" is not utf-8 text at {place}.*`encoding`'):
        read(engine, "a.csv", "a,b\n1,x\n2,caf é\n".encode(encoding))
    assert read(engine, "a.csv", encoding=encoding).rows[1] == ("2", "caf é")


def test_gzip_is_read_whole_or_not_at_all(engine):
    packed = gzip.compress(b"a,b\n" + b"1,2\n" * 50)
    assert len(read(engine, "a.csv.gz", packed + gzip.compress(b"3,4\n")).rows) == 51
    with pytest.raises(StepFailure, match="not a whole gzip file"):
        read(engine, "a.csv.gz", packed[:-6])


def test_a_gzip_bomb_and_an_endless_line_are_refused(engine, monkeypatch):
    monkeypatch.setattr(content, "ALWAYS_UNPACKED_BYTES", 1 << 20)
    monkeypatch.setattr(content, "LONGEST_RECORD_BYTES", 1 << 20)
    with pytest.raises(StepFailure, match="more than 200 times its size"):
        read(engine, "a.csv.gz", gzip.compress(b"a,b\n" + b"1,2\n" * 500_000))
    with pytest.raises(StepFailure, match="a line of more than 1 MB"):
        read(engine, "a.csv", b"a,b\n" + b"x" * (2 << 20))


@pytest.mark.parametrize("width", [300, 2_000])
def test_a_wide_file_is_read_with_quotes_and_bad_lines(engine, width):
    header, row = ",".join(f"c{n}" for n in range(width)), ",".join(['"x,y"'] * width)
    result = read(engine, "a.csv", f"{header}\n{row}\nshort\n{row}\n")
    assert (result.rows, len(result.malformed)) == ([("x,y",) * width] * 2, 1)


CELL = st.text('ab,;"\r\n é\ufeff', min_size=1, max_size=6)
QUICK = settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))


@QUICK
@given(st.lists(st.tuples(CELL, CELL, CELL), max_size=12), st.integers(1, 60), st.sampled_from(["\n", "\r\n", "\r"]))
def test_records_and_lines_do_not_depend_on_where_blocks_end(engine, monkeypatch, rows, block_bytes, line_end):
    monkeypatch.setattr(content, "BLOCK_BYTES", block_bytes)
    writer, lines = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL, lineterminator=line_end), []
    writer.writerow("xyz")
    for row in rows:
        lines.append(len(text.getvalue().encode().splitlines()) + 1)
        writer.writerow(row)
    result = read(engine, "a.csv", text.getvalue(), quoted_line_breaks=True)
    assert (result.rows, result.lines, result.malformed) == (rows, lines, [])


@QUICK
@given(st.lists(st.text('a," \ufeff', max_size=7), max_size=12), st.integers(1, 60))
def test_v5_every_line_of_any_text_is_accounted_for(engine, monkeypatch, tails, block_bytes):
    monkeypatch.setattr(content, "BLOCK_BYTES", block_bytes)
    text = "x,y,z\n" + "".join(f"<{number}>,{tail}\n" for number, tail in enumerate(tails))
    result = read(engine, "a.csv", text, columns={"x": "text"}, quoted_line_breaks=True)
    seen = str(result.rows) + str([bad.raw for bad in result.malformed])
    assert [seen.count(f"<{number}>") for number in range(len(tails))] == [1] * len(tails)
