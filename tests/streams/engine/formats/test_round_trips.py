import csv
import gzip
import io
import json
from collections import Counter
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streams.engine.contract import StepFailure
from tests.streams.engine.formats.support import SHARED, needs_shared_data, read, typed, workbook, write
from tests.streams.engine.support import chain

FORMATS = ["csv", "tsv", "jsonl", "json", "parquet", "xlsx", "csv.gz", "parquet.gz"]
COLUMNS = {
    "n": ("integer", pa.int64(), st.integers(-(2**63), 2**63 - 1)),
    'a "text", too': ("text", pa.string(), st.text(max_size=8) | st.text(' \t\r\n,"=_x0\\<&', max_size=8)),
    "money": ("decimal(38,9)", pa.decimal128(38, 9), st.decimals(-(10**18), 10**18, places=9)),
    "share": ("decimal(2,2)", pa.decimal128(2, 2), st.decimals("-0.99", "0.99", places=2)),
    "ratio": ("float", pa.float64(), st.floats(allow_nan=False, allow_infinity=False)),
    "flag": ("boolean", pa.bool_(), st.booleans()),
    "day": ("date", pa.date32(), st.dates()),
    "at": ("timestamp", pa.timestamp("us"), st.datetimes()),
}
RECORD = st.tuples(*(values if name == "n" else st.none() | values for name, (_, _, values) in COLUMNS.items()))
SCHEMA = pa.schema((name, stored) for name, (_, stored, _) in COLUMNS.items())


def as_a_sheet_holds_it(row):
    number, text, money, share, ratio, *rest = row
    ratio = ratio if ratio is None else pytest.approx(ratio, rel=1e-14, abs=0)
    return number, (text or "").strip(" \t\u00a0") or None, money, share, ratio, *rest


@pytest.mark.parametrize("format", FORMATS)
@settings(derandomize=True, max_examples=8, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(RECORD, min_size=12, max_size=30))
def test_random_records_come_back_as_they_were_written(engine, format, rows):
    table = pa.Table.from_pylist([dict(zip(COLUMNS, row, strict=True)) for row in rows], SCHEMA)
    write(engine, f"a.{format}", table.slice(0, 2), table.slice(2))
    columns = {name: declared for name, (declared, _, _) in COLUMNS.items()}
    expected = list(map(as_a_sheet_holds_it, rows)) if format == "xlsx" else rows
    assert typed(engine, f"a.{format}", columns=columns, quoted_line_breaks=True) == expected


@pytest.mark.parametrize("format", FORMATS)
def test_v1_v2_ids_and_money_pass_through_every_format(engine, format):
    text = "code,id,money\n00420,12345678901234567890,12345678901234567.89\n"
    engine.write("in.csv", text)
    columns = {"money": "decimal(19,2)"}
    engine.run(chain({"path": "in.csv", "columns": columns}, target=f"between.{format}"))
    engine.run(chain({"path": f"between.{format}", "columns": columns}))
    assert (engine.folder / "out.csv").read_text() == text


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_without_records_is_still_a_valid_file(engine, format):
    write(engine, f"a.{format}", SCHEMA.empty_table())
    assert read(engine, f"a.{format}", columns={"n": "integer"}).rows == []


def test_csv_can_be_written_as_a_european_spreadsheet_wants_it(engine):
    table = pa.table({"name": ["Zoë; Jr", ""], "sum": [Decimal("1.50"), None]})
    write(engine, "a.csv", table, separator=";", decimal=",", encoding="cp1252")
    assert (engine.folder / "a.csv").read_bytes() == b'name;sum\n"Zo\xeb; Jr";1,50\n"";\n'
    with pytest.raises(StepFailure, match='cannot hold "ë" in ascii'):
        write(engine, "a.csv", table, encoding="ascii")


def test_parquet_files_of_different_types_unite_without_loss(engine):
    pq.write_table(pa.table({"n": [2**53 + 1]}), engine.folder / "1.parquet")
    pq.write_table(pa.table({"N": [0.5]}), engine.folder / "2.parquet")
    with pytest.raises(StepFailure, match=r'"n" is int64 in "1\.parquet" and double in "2\.parquet"'):
        read(engine, "*.parquet")
    assert typed(engine, "*.parquet", columns={"n": "decimal(20,1)"}, decimal=",") == [(2**53 + 1,), (0.5,)]
    with pytest.raises(StepFailure, match=r'"3\.parquet" cannot be read as Parquet'):
        read(engine, "3.parquet", b"PAR1 cut short")


def separated(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def spelled(rows, day=date.isoformat, amount=str):
    """The rows, with their dates and amounts written another way."""
    spell = {"order_date": lambda text: day(date.fromisoformat(text)), "amount": lambda text: amount(int(text))}
    return [
        rows[0],
        *([spell.get(name, str)(cell) for name, cell in zip(rows[0], row, strict=True)] for row in rows[1:]),
    ]


WAYS = {
    "clean": ("csv", separated, {}),
    "semicolons": ("csv", lambda rows: "\ufeff" + separated(rows, delimiter=";"), {}),
    "tabs in utf-16": ("txt", lambda rows: separated(rows, delimiter="\t").encode("utf-16"), {"encoding": "utf-16"}),
    "pipes": ("csv", lambda rows: separated(rows, delimiter="|", lineterminator="\r", quoting=csv.QUOTE_ALL), {}),
    "titles": ("csv", lambda rows: separated([["Export"], [], *rows[:9], [], [""] * 4, *rows[9:]]), {}),
    "padding": ("csv", lambda rows: separated([*(f" {cell} " for cell in row), "", ""] for row in rows), {}),
    "headings": (
        "csv",
        lambda rows: separated(row[::-1] for row in [[name.replace("_", " ").title() for name in rows[0]], *rows[1:]]),
        {},
    ),
    "german": (
        "csv",
        lambda rows: separated(
            spelled(rows, "{:%d.%m.%Y}".format, lambda n: f"{n:,} €".replace(",", ".")), delimiter=";"
        ),
        {"decimal": ","},
    ),
    "american": (
        "csv",
        lambda rows: separated(spelled(rows, "{:%m/%d/%Y}".format, "${:,.2f}".format)),
        {"decimal": ".", "date_order": "mdy"},
    ),
    "month names": ("csv", lambda rows: separated(spelled(rows, "{:%d %b %Y}".format)), {}),
    "gzip": ("csv.gz", lambda rows: gzip.compress(separated(rows).encode()), {}),
    "json": ("json", lambda rows: json.dumps([dict(zip(rows[0], row, strict=True)) for row in rows[1:]], indent=2), {}),
    "workbook": ("xlsx", lambda rows: workbook([["Export"], [], *spelled(rows, lambda day: day, float)]), {}),
}


def jaffle(name):
    return list(csv.reader((SHARED / "jaffle-shop" / f"raw_{name}.csv").read_text().splitlines()))


@needs_shared_data
@pytest.mark.parametrize("way", WAYS)
def test_the_jaffle_shop_gives_the_same_totals_however_it_is_saved(engine, way):
    extension, save, options = WAYS[way]

    def load(name, **columns):
        return typed(engine, f"{name}.{extension}", save(jaffle(name)), columns=columns, **options)

    orders = load("orders", id="integer", user_id="integer", order_date="date")
    customer_of = {order: customer for order, customer, _ in orders}
    by_method, by_customer = Counter(), Counter()
    for order, method, cents in load("payments", order_id="integer", payment_method="text", amount="integer"):
        by_method[method] += cents
        by_customer[customer_of[order]] += cents
    assert by_method == {"credit_card": 87100, "bank_transfer": 41100, "gift_card": 20500, "coupon": 18500}
    assert (len(by_customer), by_customer.most_common(1)) == (62, [(51, 9900)])
    assert len(load("customers", id="integer")) == 100
    assert [day for _, _, day in orders] == [datetime.fromisoformat(row[2]).date() for row in jaffle("orders")[1:]]


@needs_shared_data
@pytest.mark.parametrize(
    ("name", "column", "option"), [("orders", "order_date", "date_order"), ("payments", "amount", "decimal")]
)
def test_without_its_option_an_ambiguous_file_fails_naming_it(engine, name, column, option):
    engine.write("in.csv", separated(spelled(jaffle(name), "{:%m/%d/%Y}".format, "{:,}".format)))
    with pytest.raises(StepFailure) as failure:
        engine.run(chain({"path": "in.csv", "columns": {column: "date" if name == "orders" else "integer"}}))
    assert f"`{option}`" in failure.value.groups[0].examples[0]


@pytest.mark.parametrize("ending", ["csv", "json", "parquet", "xlsx"])
def test_an_interval_is_written_as_text(engine, ending):
    engine.write("in.csv", "ended\n2024-01-31 09:30:00\n")
    took = {"kind": "map", "set": {"took": "ended::timestamp - timestamp '2024-01-31 08:00'"}, "keep": ["took"]}
    engine.run(chain("in.csv", took, target=f"out.{ending}"))
    assert read(engine, f"out.{ending}").rows == [("01:30:00",)]


def test_v2_parquet_decimals_of_more_than_38_digits_keep_them_all(engine):
    wide = pa.array([Decimal("1" * 40 + ".25"), Decimal("2.5")], pa.decimal256(76, 2))
    pq.write_table(
        pa.table({"wide": wide, "narrow": pa.array([1, 2], pa.decimal256(9, 2))}), engine.folder / "a.parquet"
    )
    engine.run(chain("a.parquet", {"kind": "map", "set": {"narrow": "narrow * 2"}}))
    assert (engine.column("wide"), engine.column("narrow")) == (["1" * 40 + ".25", "2.50"], ["2.00", "4.00"])
