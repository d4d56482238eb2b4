"""Taking back a load, with the look that comes before it, beside the load itself."""

import pytest

from streams.definitions.access import COMMAND_LINE
from streams.runs.models import Step
from streams.takeback import operations
from streams.takeback.models import Trace
from streams.takeback.planning import Plan
from tests.benchmarks.harness import SEED, USAGE_COLUMNS, timed, usage_records, write_query
from tests.faults.rig import connect
from tests.publishing.support import appended, define, query
from tests.streams.engine.databases.support import PLACES
from tests.streams.takeback.support import loads, usage
from tests.support import add_stream, finish, pipeline, succeeds

ROWS = 500_000
EARLIER_LOADS = 2
ONCE = {"kind": "deduplicate", "key": ["event_id"], "remember_days": 90}
# One record in a hundred is rejected.
PLAUSIBLE = {"kind": "validate", "rules": [{"check": "quantity > 9"}]}
FILES = {"one file": "rated/{run}.parquet", "891 files": "rated/{run}/{quantity}.csv"}


def compare(stream, report, what):
    for number in range(EARLIER_LOADS + 1):
        records = f"select * replace (event_id || '-{number}' as event_id) from ({usage_records(ROWS, SEED + number)})"
        write_query(records, stream.solution.folder / f"usage/{number}.csv")
        loading = timed(lambda: succeeds(stream))
    step = stream.steps.latest("pk")
    undoing = timed(lambda: finish(operations.take_back(step, "Wrong file", by=COMMAND_LINE)))
    assert stream.steps.latest("pk").counts == {"removed": step.counts["read"] - step.counts["rejected"]}
    report(f"Take back {ROWS:,} records from {what}", undoing, "s")
    report(f"Take back {ROWS:,} records from {what}, as a multiple of their load", undoing / loading, "x", at_most=1)
    return sum(each.counts["written"] for each in stream.steps.filter(trace__isnull=False, taken_back_in=None))


def rating(solution, target):
    source = {"path": "usage/*.csv", "read": "new", "columns": USAGE_COLUMNS}
    return add_stream(solution, "Rate", pipeline(source, PLAUSIBLE, ONCE, target=target, max_rejects="5%"))


@pytest.mark.parametrize("what", FILES)
def bench_files(solution, report, what):
    compare(rating(solution, FILES[what]), report, what)
    files = [path for path in solution.folder.glob("rated/**/*") if path.suffix in (".csv", ".parquet")]
    assert len(files) == EARLIER_LOADS * (1 if what == "one file" else 891)


@pytest.mark.parametrize("kind", PLACES)
def bench_table(solution, report, kind):
    db = PLACES[kind](solution.folder)
    connect(solution, db.connections["db"])
    kept = compare(
        rating(solution, {"kind": "sql", "connection": "db", "table": "rated", "mode": "append"}), report, kind
    )
    assert db.run("SELECT count(*) FROM rated") == [(kept,)]


def bench_warehouse(solution, report):
    kept = compare(define(appended(columns=USAGE_COLUMNS)), report, "the warehouse")
    assert query(solution, "select count(*) from usage") == [(kept,)]


def bench_looking_through_later_commits(solution, report):
    stream, commits = usage(solution), 20_000
    wrong, other = (loads(stream, name, f"{name},1").steps.get() for name in ("wrong", "other"))
    copies = Step.objects.bulk_create(Step(run=other.run, stream=stream, position=1) for _ in range(commits))
    same = Trace.objects.values("stage", "read", "written", "met_steps").get(step=other)
    Trace.objects.bulk_create(Trace(step=step, **same) for step in copies)
    plans = []
    seconds = timed(lambda: plans.append(Plan(wrong.trace, wrong.trace.deliveries, None)))
    assert plans[0].later == []
    report(f"Look for a load's readers among {commits:,} later commits", seconds, "s")
