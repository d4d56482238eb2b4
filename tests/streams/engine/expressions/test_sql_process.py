from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streams.engine import duck
from streams.engine.contract import StepFailure
from streams.engine.element import Flow
from streams.engine.expressions import confined
from streams.engine.pipeline import check
from streams.engine.processes.sql import Sql
from tests.streams.engine.support import chain

USAGE = pa.table({"n": [2, 1, 1], "amount": pa.array(map(Decimal, ["0.01", "0.02", "0.05"]), pa.decimal128(9, 2))})


def sql(query):
    return Sql(id="report", kind="sql", query=query)


@pytest.fixture
def run(engine):
    path = engine.home / "n=9" / "usage.parquet"
    path.parent.mkdir()
    pq.write_table(USAGE, path)

    def run(query):
        with sql(query).run({"usage": [path], "plans": pa.table({"n": [1], "plan": ["gold"]})}, engine.context) as rows:
            return [tuple(map(str, row.values())) for row in rows.read_all().to_pylist()]

    return run


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (
            "select plan, sum(amount), $date as day from usage join plans using (n) group by all",
            [("gold", "0.07", "2026-11-30")],
        ),
        ("select 0.01 as price, round(450 * n * price / 60, 2) from plans", [("0.01", "0.08")]),
        ("select n from usage;", [("2",), ("1",), ("1",)]),
        ("with a as (select round(amount / 3, 4) as x from usage) select round(max(x) / 7, 5) from a", [("0.00239",)]),
        (
            "select usage.n * 2, round(avg(amount), 2) from usage group by n * 2 order by 1",
            [("2", "0.04"), ("4", "0.01")],
        ),
        (
            "select round(avg(amount) over w, 3) from usage window w as (order by amount) order by 1 desc limit 1",
            [("0.027",)],
        ),
        ("select n from usage group by n having avg(amount) = 0.035", [("1",)]),
        ("select (select round(sum(u.amount) / 3, 2) from usage u where u.n = p.n) from plans p", [("0.02",)]),
        ("pivot usage on n in (1, 2) using sum(amount)", [("0.07", "0.01")]),
        ("select sum(n * 4611686018427387903) from usage", [("18446744073709551612",)]),
    ],
)
def test_v10_a_query_over_its_inputs_is_exact(run, query, expected):
    assert run(query) == expected


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("from (select amount as x, n from usage) select round(sum(x / n), 2)", "rounded twice"),
        ("select amount from usage union all select round(amount / 3, 1) from usage", "would be rounded"),
        ("select n / 0 from usage", "Division by zero"),
        ("select exp(n * 1000) as growth from usage", 'infinity or NaN in "growth"'),
        ("select usage.n, plans.n from usage, plans", 'two columns named "n"'),
        ("select amont from usage", 'Did you mean "amount"'),
        ("from duckdb_views", "not among its inputs"),
        ("from 'usage.parquet'", "not among its inputs"),
    ],
)
def test_a_faulty_query_fails_the_step_with_its_cause(run, query, message):
    with pytest.raises(StepFailure, match=message):
        run(query)


def test_the_instance_itself_refuses_other_files_and_settings(engine):
    other = engine.write("other.csv", "a\n1\n")
    database = duck.connect(engine.context)
    confined._confine(database, {"usage": USAGE})
    for statement in (f"FROM '{other}'", f"COPY usage TO '{other}'", "SET enable_external_access = true"):
        with pytest.raises(duckdb.Error, match=r"disabled|locked"):
            database.execute(statement)


def test_a_query_larger_than_its_memory_spills(engine):
    engine.configure(memory_limit_mb=64)
    query = "select md5(i::text) as digest from range(1_500_000) t(i) order by digest"
    with confined.run_query(query, {}, engine.context) as rows:
        first = rows.read_next_batch()
        assert list(engine.context.scratch.glob("spill-*/*"))
        assert len(first) + sum(map(len, rows)) == 1_500_000


def test_new_records_leave_as_part_of_a_total_and_whole_ones_stay_whole():
    both = {"usage": Flow.INCREMENTAL, "plans": Flow.WHOLE}
    assert sql("from plans").flow({"plans": Flow.WHOLE}) == Flow.WHOLE
    assert sql("from usage join plans using (n)").flow(both) == Flow.INCREMENTAL | Flow.SUMMARISED
    assert Flow.WHOLE in sql("from usage union all by name from plans").flow(both)


def test_a_query_must_read_exactly_its_linked_inputs():
    assert check(chain("a.csv", {"kind": "sql", "query": 'from "IN"'})).gaps == []
    unread, unlinked = sorted(check(chain("a.csv", {"kind": "sql", "query": "from other"})).gaps)
    assert "would be lost" in unread
    assert 'reads "other", which is not linked' in unlinked
    [fault] = check(chain("a.csv", {"kind": "sql", "query": "from \"in\", '../other.csv'"})).faults
    assert "cannot read the file" in fault.message
