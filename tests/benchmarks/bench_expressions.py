"""Checking SQL on save, and the cost of exact division."""

import time
from itertools import count

import pytest

from streams.engine import duck
from streams.engine.expressions.compiler import compile_expression
from streams.engine.pipeline import check
from tests.benchmarks.harness import median_time, usage_records
from tests.streams.engine.support import Engine, chain

fresh = count()


def process(kind, position):
    """Each has SQL that was never seen before, so that nothing comes from a cache."""
    n = next(fresh)
    options = {
        "filter": {"where": f"quantity > {n} and account is not null"},
        "map": {"set": {"amount": f"round(quantity * unit_price / {n + 1}, 2)", "label": f"upper(account) || '{n}'"}},
        "sql": {"query": f"select *, quantity + {n} as more from p{position - 1} where account <> ''"},
    }
    return {"id": f"p{position}", "kind": kind, **options[kind]}


@pytest.mark.parametrize("kinds", [["filter", "map", "sql"], ["map"], ["sql"]])
def bench_validation(report, kinds):
    def validate():
        pipeline = check(
            chain({"id": "p0", "path": "a.csv"}, *(process(kinds[n % len(kinds)], n) for n in range(1, 499)))
        )
        assert (len(pipeline.elements), pipeline.faults, pipeline.gaps) == (500, [], [])

    report(f"Validate a pipeline of 500 elements: {', '.join(kinds)}", median_time(validate), "s", at_most=0.2)


def bench_exact_division(tmp_path, report):
    context, rows = Engine(tmp_path).context, 1_000_000
    database = duck.connect(context, threads=1)
    database.execute(f"CREATE TABLE usage AS {usage_records(rows)}")
    columns = {"quantity": "BIGINT", "unit_price": "DECIMAL(10,5)"}
    exact = compile_expression("round(quantity * unit_price / 60, 2)", columns, context)
    started = time.process_time()
    total = database.sql(f"SELECT sum({exact}) FROM usage").fetchall()
    report("round(quantity * unit_price / 60, 2), exactly, for 1,000,000 rows", time.process_time() - started, "s CPU")
    in_cents = "((quantity * unit_price * 100000)::bigint + 30000) // 60000"
    assert total == database.sql(f"SELECT sum({in_cents}) * 0.01 FROM usage").fetchall()
