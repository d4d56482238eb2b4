from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from streams.engine.formats.rendering import render
from streams.engine.values.conversion import Typing
from tests.streams.engine.formats.support import source

MONEY = "decimal(20,2)"
JAN_31 = date(2024, 1, 31)


def convert(values, column_type, stored=None, **options):
    """Each value as it converts, or the cause for which it does not."""
    table = pa.table({"c0": pa.array(values, stored or pa.string())})
    conversion = Typing({"c0": column_type}, **options).conversion("c0", table.schema.types[0])
    rows = render(table, [conversion.sql, conversion.blank], "UTC").to_pylist()
    return [
        conversion.explain(value)[0].removeprefix("c0: ") if row["r0"] is None and not row["r1"] else row["r0"]
        for value, row in zip(values, rows, strict=True)
    ]


def check(expected, column_type, **options):
    assert dict(zip(expected, convert(list(expected), column_type, **options), strict=True)) == expected


def test_an_integer_is_never_rounded_or_read_in_another_base():
    good = {"42": 42, " -7 ": -7, "+7": 7, "007": 7, "12.0": 12, "1 234": 1234, "1,234,567": 1234567, "1e3": 1000}
    bad = {"1.5": "not a whole number", "9223372036854775808": "number too large", "15e-1": "number does not fit"}
    junk = dict.fromkeys(
        ["0x1F", "0b1", "1_000", "12 34", "-", "--1", "(-1)", "-1-", "5 kg", "5%", "."], "not a number"
    )
    check(good | bad | junk | {"9223372036854775807": 2**63 - 1, "": None, "  ": None, None: None}, "integer")


def test_money_is_read_as_accountants_write_it():
    positive = ["1234.5", "1234.500000", "$1234.50", "1,234.50", "€ 1 234.50", "1'234.50 CHF", "US$1234.5", "1.2345e3"]
    positive += ["INR 1234.50"]
    negative = ["(1234.50)", "1234.50-", "-$1,234.50", "$-1234.5", "($1,234.50)", "$ (1234.50)", "\u22121234.5"]
    check(dict.fromkeys(positive, Decimal("1234.50")) | dict.fromkeys(negative, Decimal("-1234.50")), MONEY)


def test_v2_a_decimal_keeps_every_digit_or_is_rejected():
    expected = {
        "12345678901234567.89": Decimal("12345678901234567.89"),
        ".5": Decimal("0.5"),
        "0.239": "too many decimal places",
        "1e-3": "number does not fit",
        "1234567890123456789": "number too large",
        "1.23457E+11": "shortened number",
        "1.23450E+03": Decimal("1234.5"),
        "NaN": "not a number",
        "50¢": "not a number",
    }
    check(expected, MONEY)


def test_a_number_with_two_readings_needs_the_decimal_option():
    check(dict.fromkeys(["1,234", "12,5", "1.234,50", "1.000", "1.234.567"], "ambiguous number"), MONEY)
    check({"1,234": 1234, "1.000": 1, "12,5": "other decimal mark"}, MONEY, decimal=".")
    check({"12,5": 12.5, "1.234": 1234, "-1.234,50 €": -1234.5, "12.5": "other decimal mark"}, MONEY, decimal=",")
    check({"1.234": Decimal("1.234")}, "decimal(10,5)")
    reason = Typing({"amount": MONEY}).conversion("amount", pa.string()).explain("1,234")[1]
    assert '"1,234"' in reason
    assert "`decimal`" in reason


def test_a_float_is_finite():
    bad = {"inf": "not a number", "nan": "not a number", "1e999": "number too large"}
    check({"0.1": 0.1, "-1.5e-300": -1.5e-300, "(2.5)": -2.5, "1,5": "ambiguous number"} | bad, "float")


def test_booleans_are_read_in_any_case():
    check({"TRUE": True, " Yes ": True, "1": True, "no": False, "0": False, "2": "not true or false"}, "boolean")


def test_v3_dates_with_one_reading_need_no_option():
    forms = ["2024-01-31", "31.01.2024", "2024/01/31", "31 Jan 2024", "31-JAN-2024", "January 31st, 2024", "20240131"]
    forms += [
        "31/01/2024",
        "1/31/2024",
        " 2024-1-31 ",
        "2024-01-31 00:00:00",
        "1/31/2024 12:00 AM",
        "Wednesday, January 31, 2024",
    ]
    check(dict.fromkeys(forms, JAN_31) | {"03.04.2024": date(2024, 4, 3), "4/4/2024": date(2024, 4, 4)}, "date")


def test_v3_a_date_with_two_readings_needs_date_order():
    check({"03/04/2024": "ambiguous date", "03-04-2024": "ambiguous date"}, "date")
    check({"03/04/2024": date(2024, 4, 3), "01/31/2024": "other date order"}, "date", date_order="dmy")
    check({"03/04/2024": date(2024, 3, 4), "31/01/2024": "other date order"}, "date", date_order="mdy")
    assert "`date_order`" in Typing({"day": "date"}).conversion("day", pa.string()).explain("03/04/2024")[1]


def test_a_date_is_never_completed_or_cut():
    check({"0000/01-01": "no such date", "9999-12-31": date.max}, "date")
    check({"9999-12-31T23:00:00-05:00": "no such timestamp", "202401310930001": "not a timestamp"}, "timestamp")
    bad = {"03/04/26": "two-digit year", "2023-02-29": "no such date", "2024-01-31 10:00": "date with a time"}
    check(bad | dict.fromkeys(["45322", "infinity", "epoch", "2024-01", "31 Janitor 2024"], "not a date"), "date")


def test_a_timestamp_with_an_offset_moves_to_the_streams_zone():
    forms = ["2024-07-01T08:00:00Z", "2024-07-01 10:00+02", "2024-07-01T13:30:00+05:30", "2024-07-01 03:00:00 -0500"]
    forms += ["2024-07-01 08:00:00 UTC", "2024-07-01 10:00:00", "01.07.2024 10:00", "Jul 1, 2024 10:00 AM"]
    forms += ["20240701100000", "20240701T080000Z", "Mon, 01 Jul 2024 08:00:00 GMT"]
    check(dict.fromkeys(forms, datetime(2024, 7, 1, 10)), "timestamp", time_zone="Europe/Berlin")


def test_a_timestamp_loses_nothing():
    expected = {
        "2024-01-31 10:00:00.123456000": datetime(2024, 1, 31, 10, 0, 0, 123456),
        "2024-01-31 10:00:00.1234567": "not a timestamp",
        "1999-12-31 11:59 pm": datetime(1999, 12, 31, 23, 59),
        "2024-01-31": datetime(2024, 1, 31),
        "20-01-31 10:00:00  ": "two-digit year",
        "2024-01-31 25:00:00": "no such timestamp",
        "2024-01-31 10:00:00 EST": "not a timestamp",
    }
    check(expected, "timestamp")


def test_null_values_are_blank_even_where_they_would_convert():
    check({"n/a": None, " -1 ": None, "1": 1, "N/B": "not a number"}, "integer", null_values=("n/a", "-1"))
    check({"n/a": None, "": "", "x": "x"}, "text", null_values=("n/a",))


def test_values_that_are_stored_typed_convert_as_exactly_as_text():
    assert convert([1.234, 0.1 + 0.2, 1e-7], "decimal(10,7)", pa.float64(), decimal=",") == [
        Decimal("1.234"),
        "too many decimal places",
        Decimal("0.0000001"),
    ]
    assert convert([Decimal("1.000"), Decimal("1.500")], "integer", pa.decimal128(9, 3)) == [1, "not a whole number"]
    assert convert([2**64 - 1], "integer", pa.uint64()) == ["number too large"]
    assert convert([datetime(2024, 1, 31), datetime(2024, 1, 31, 1)], "date", pa.timestamp("us")) == [
        JAN_31,
        "date with a time",
    ]
    noon = [datetime(2024, 1, 31, 12, tzinfo=UTC)]
    assert convert(noon, "timestamp", pa.timestamp("us", "UTC"), time_zone="Asia/Tokyo") == [datetime(2024, 1, 31, 21)]
    assert convert([b"caf\xc3\xa9", b"\xff"], "text", pa.binary()) == ["café", "not text"]


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(st.tuples(st.integers(-(10**22), 10**22), st.integers(-8, 3), st.sampled_from("fe")), max_size=200))
def test_a_decimal_converts_exactly_if_and_only_if_it_fits(numbers):
    values = [Decimal(digits).scaleb(power) for digits, power, _ in numbers]
    texts = [format(value, form) for value, (_, _, form) in zip(values, numbers, strict=True)]
    for value, result in zip(values, convert(texts, "decimal(20,4)", decimal="."), strict=True):
        fits = abs(value) < 10**16 and value.scaleb(4) == value.scaleb(4).to_integral_value()
        assert result == value if fits else isinstance(result, str)


@pytest.mark.parametrize("column_type", ["integer", MONEY, "decimal(2,2)", "float", "boolean", "date", "timestamp"])
@settings(derandomize=True, max_examples=5, deadline=None)
@given(st.lists(st.text("0123456789-+.,:/()eETZ $\t\0", max_size=24), min_size=50, max_size=100))
def test_no_text_makes_a_conversion_fail(column_type, texts):
    results = convert(texts, column_type)
    assert [text for text, result in zip(texts, results, strict=True) if result is None] == [
        text for text in texts if not text.strip()
    ]


@pytest.mark.parametrize("columns", [{"a": "number"}, {"a": "decimal(39,2)"}, {"a": "decimal(2,3)"}, {" ": "text"}])
def test_a_faulty_declaration_is_refused(columns):
    with pytest.raises(ValidationError):
        source("a.csv", columns=columns)
