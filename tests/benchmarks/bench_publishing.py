import statistics
import sys

import pytest

from tests.benchmarks.harness import USAGE_COLUMNS, measure, timed, usage_records, write_query
from tests.installation import PROJECT
from tests.publishing.support import PUBLISH_ALL, define, file_source, query, script
from tests.support import succeeds

ROWS = 5_000_000
ACCOUNTS = "select printf('%08d', n) as account, 'Customer ' || n as name from range(20000) numbers(n)"
MEASURES = {"events": "count(*)", "quantity": "sum(quantity)", "amount": "sum(quantity * unit_price)"}
TOTALS = "select count(*), sum(events), sum(quantity)::bigint, sum(amount) from usage_by_customer"

BY_HAND = """
import os, sys, duckdb
os.chdir(sys.argv[1])
types = {"account": "varchar", "started_at": "timestamp", "quantity": "bigint", "unit_price": "decimal(10,5)"}
usage = "'usage.parquet'" if sys.argv[2] == "parquet" else f"read_csv('usage.csv', types = {types})"
tables = {
    "accounts": "from read_csv('accounts.csv', all_varchar = true)",
    "usage": f"from {usage}",
    "customer": "select account, min(name) as name from accounts group by account",
    "usage_by_customer": "select account, count(*) as events, sum(quantity)::bigint as quantity, "
    "sum(quantity * unit_price) as amount from usage group by account",
}
database = duckdb.connect("by-hand.duckdb" if sys.argv[3] == "tables" else ":memory:")
database.execute("set enable_progress_bar = false; begin")
for name, rows in tables.items():
    if sys.argv[3] == "tables":
        database.execute(f"create or replace table {name} as {rows}")
    else:
        file = f"'by-hand-{name}.parquet'"
        database.execute(f"copy ({rows}) to {file}; create view {name} as from {file}")
database.execute("commit")
assert not database.sql("from accounts select account group by account having min(name) <> max(name)").fetchall()
assert not database.sql("from usage_by_customer anti join customer using (account)").fetchall()
print(database.sql(sys.argv[4]).fetchall())
database.close()
"""


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def bench_a_grain_against_the_same_work_by_hand(installation, report, extension):
    """Both are whole processes, which load the same files, make the level and the grain, and check the members."""
    write_query(usage_records(ROWS), installation.folder / f"usage.{extension}")
    write_query(ACCOUNTS, installation.folder / "accounts.csv")
    level = {"name": "customer", "source": "accounts", "key": ["account"], "attributes": ["name"]}
    publishing = {
        "sources": [
            file_source("accounts", "accounts.csv"),
            file_source("usage", f"usage.{extension}", columns=USAGE_COLUMNS),
        ],
        "hierarchies": [{"name": "Customers", "levels": [level]}],
        "grains": [{"name": "usage_by_customer", "source": "usage", "levels": ["customer"], "measures": MEASURES}],
    }
    installation.load(streams=[PUBLISH_ALL], publishing=publishing)
    ours, theirs = [], {"tables": [], "Parquet files": []}
    for _ in range(3):
        for store, runs in theirs.items():
            runs.append(measure([sys.executable, "-c", BY_HAND, installation.folder, extension, store, TOTALS]))
        command = [sys.executable, PROJECT / "manage.py", "run", "Billing", "Publish", "--json"]
        ours.append(measure(command, env=installation.environment))

    seconds = statistics.median(each.seconds for each in ours)
    about = f"Publish a grain of {ROWS:,} rows from {extension}"
    report(about, seconds, "s")
    for store, runs in theirs.items():
        assert str(query(installation, TOTALS)) == runs[0].output.strip()
        by_hand = statistics.median(each.seconds for each in runs)
        report(f"{about}, against SQL by hand into {store}", seconds / by_hand, "times", at_most=1.5)
    report(f"{about}, peak memory", max(each.peak_mb for each in ours), "MB")


def bench_a_small_group_as_the_warehouse_grows_tenfold(solution, report):
    """In tables and in rows. The two warehouses take turns, so that the machine's noise falls on both."""
    tasks = [{"name": "Rest", "publish": ["Default"]}, {"name": "Small", "publish": ["Small"]}]
    small = script("small", "select n, $date as day from range(100) numbers(n)", "Small")
    sizes = {}
    for count in (10, 100):
        rest = [script(f"table_{n}", "select n, n::text as text from range(100000) numbers(n)") for n in range(count)]
        loaded = define(small, *rest, solution=f"With {count}", groups=["Small"], tasks=tasks)
        succeeds(loaded)
        sizes[loaded.solution.jobs.get(name="Small")] = []
    for _ in range(15):
        for task, seconds in sizes.items():
            seconds.append(timed(lambda task=task: succeeds(task)))

    for task in sizes:
        assert query(task.solution, "select count(*) from small, (from table_9 offset 99999)") == [(100,)]
    before, after = map(statistics.median, sizes.values())
    report("Publish a small group beside 10 tables and 1,000,000 rows", before * 1000, "ms")
    report("Publish a small group beside 100 tables and 10,000,000 rows", after * 1000, "ms")
    report("The second as a multiple of the first", after / before, "times", at_most=1.2)
