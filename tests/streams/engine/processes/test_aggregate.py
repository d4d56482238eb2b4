from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from streams.engine.contract import StepFailure, Tally
from streams.engine.element import Flow
from streams.engine.pipeline import check
from tests.streams.engine.support import chain


def summing(column_type="integer", target="out.csv", **options):
    return chain({"path": "in.csv", "columns": {"n": column_type}}, {"kind": "aggregate", **options}, target=target)


def test_groups_are_sorted_and_see_their_records_in_order(engine, any_size):
    engine.write("in.csv", "k,n\nb,3\na,9\n,4\nb,1\nb,2\na,5\n")
    values = {"total": "sum(n)", "seen": "string_agg(n, '>')", "label": "upper(k) || count(*)"}
    outcome = engine.run(summing(by=["k"], set=values))
    assert [tuple(row.values()) for row in engine.rows()] == [
        ("a", "14", "9>5", "A2"),
        ("b", "6", "3>1>2", "B3"),
        ("", "4", "4", ""),
    ]
    assert outcome.tallies["aggregate"] == Tally(entered=6, out=3)


@pytest.mark.parametrize(("lines", "count"), [("", "0"), ("1\n2\n", "2")])
def test_without_groups_there_is_one_record(engine, lines, count):
    engine.write("in.csv", f"n\n{lines}")
    engine.run(summing(set={"records": "count(*)"}))
    assert engine.rows() == [{"records": count}]


@pytest.mark.parametrize(
    ("column_type", "values", "total"),
    [
        ("decimal(19,2)", ["12345678901234567.89", "0.01"], "12345678901234567.90"),
        ("integer", ["9223372036854775807", "9223372036854775806"], "18446744073709551613"),
    ],
)
def test_v2_sums_keep_every_digit(engine, column_type, values, total):
    engine.write("in.csv", "\n".join(["n", *values]))
    engine.run(summing(column_type, "out.parquet", set={"total": "sum(n)"}))
    assert pq.read_table(engine.folder / "out.parquet").to_pylist() == [{"total": Decimal(total)}]


def test_v10_an_average_of_decimals_is_exact_to_a_stated_scale(engine):
    engine.write("in.csv", "n\n12345678901234567.07\n12345678901234567.08\n")
    engine.run(summing("decimal(19,2)", set={"mean": "round(avg(n), 2)"}))
    assert engine.column("mean") == ["12345678901234567.08"]
    engine.run(summing("decimal(19,2)", set={"mean": "avg(n)"}))
    assert engine.column("mean") == ["12345678901234567.075000000000"]


@pytest.mark.parametrize(("sql", "words"), [("sum(10 // n)", "Division by zero"), ("n", "aggregate")])
def test_an_error_fails_the_step_and_names_the_element(engine, any_size, sql, words):
    engine.write("in.csv", "k,n\na,0\n" + "a,1\n" * 20)
    with pytest.raises(StepFailure, match=f'^At "aggregate": .*{words}') as failure:
        engine.run(summing(by=["k"], set={"v": sql}))
    assert "ANY_VALUE" not in str(failure.value)
    assert engine.rows() == []


def test_a_total_of_new_records_is_only_a_part():
    process = {"kind": "aggregate", "by": ["k"]}
    pipeline = check(chain({"path": "in.csv", "read": "new"}, process, target="out/{run}.csv"))
    assert pipeline.flows["aggregate"] == Flow.INCREMENTAL | Flow.SUMMARISED
