"""Pipelines of shapes that are far from the rating workload, run in this process."""

from statistics import median
from time import process_time

import pytest

from tests.benchmarks.harness import LARGE, SEED, USAGE_COLUMNS, usage_records, write_query
from tests.streams.engine.support import amended, chain

RECORDS = 1_000_000
USAGE = {"path": "in.csv", "columns": USAGE_COLUMNS}
BILLABLE = {"kind": "filter", "where": "quantity > 0"}
PRICE = {"kind": "map", "set": {"amount": "quantity * unit_price"}}


def processor_seconds(engine, definition, written, **options):
    started = process_time()
    outcome = engine.run(definition, **options)
    seconds = process_time() - started
    assert outcome.counts["written"] == written
    return seconds


def rating(source=USAGE, target="out.parquet", **options):
    return chain(source, BILLABLE, PRICE, target=target, **options)


def with_bad_quantities(count, every):
    quantity = f"if(event_id[2:]::bigint % {every} = 0, 'none', quantity::varchar)"
    return f"select * replace ({quantity} as quantity) from ({usage_records(count)})"


def bench_a_small_job(engine, report):
    write_query(usage_records(1_000), engine.folder / "in.csv")
    seconds = median(processor_seconds(engine, rating(), 1_000) for _ in range(9))
    report("Filter and map 1,000 records in a warm process", seconds * 1000, "CPU ms", at_most=25)


def bench_rejects_and_a_long_chain(engine, report):
    write_query(usage_records(RECORDS), engine.folder / "in.csv")
    plain = processor_seconds(engine, rating(), RECORDS)
    report("Filter and map 1,000,000 records", plain, "CPU s")
    processes = ({"id": f"p{number}", **(PRICE if number % 2 else BILLABLE)} for number in range(50))
    long = processor_seconds(engine, chain(USAGE, *processes, target="out.parquet"), RECORDS)
    report("The same through 50 processes in place of 2", long / plain, "times")
    write_query(with_bad_quantities(RECORDS, 100), engine.folder / "in.csv")
    report("The same with 1% rejects", processor_seconds(engine, rating(), 990_000) / plain, "times")


def bench_many_columns(engine, report):
    seconds = {}
    for width in (10, 300):
        count = 6_000_000 // width
        values = ", ".join(f"hash(n, {SEED}, {column}) % 1000000 + 1 as c{column}" for column in range(width))
        write_query(f"select {values} from range({count}) numbers(n)", engine.folder / "in.csv")
        source = {"path": "in.csv", "columns": {f"c{column}": "integer" for column in range(width)}}
        definition = chain(source, {"kind": "filter", "where": "c0 > 0"}, target="out.parquet")
        seconds[width] = processor_seconds(engine, definition, count)
    report("6,000,000 typed values in 300 columns, against 10 columns", seconds[300] / seconds[10], "times")


def bench_many_small_files(engine, report):
    for number in range(10_000):
        engine.write(f"in/{number}.csv", "quantity,unit_price\n" + f"{number + 1},0.{SEED % 1000}\n" * 20)
    source = {"path": "in/*.csv", "read": "new", "columns": {"quantity": "integer", "unit_price": "decimal(10,5)"}}
    report("10,000 files of 20 records", processor_seconds(engine, rating(source, "{run}.parquet"), 200_000), "CPU s")


def bench_remembered_keys(engine, report):
    remembered = 20_000_000 if LARGE else 2_000_000
    process = {"kind": "deduplicate", "key": ["id"], "remember_days": 30}
    definition = chain({"path": "in/*.parquet", "read": "new"}, process, target="{run}.parquet")
    for name, start, end in (("old", 0, remembered), ("new", remembered - 500_000, remembered + 500_000)):
        write_query(
            f"select md5(n || '/{SEED}') as id from range({start}, {end}) t(n)", engine.folder / f"in/{name}.parquet"
        )
        seconds = processor_seconds(engine, definition, remembered if name == "old" else 500_000)
    report(f"Deduplicate 1,000,000 records against {remembered:,} remembered keys", seconds, "CPU s")


@pytest.mark.parametrize(("read", "flow", "written"), [("new", "incremental", 100_000), ("all", "whole", 200_000)])
def bench_amendments(engine, report, read, flow, written):
    write_query(with_bad_quantities(200_000, 2), engine.folder / "in.csv")
    definition = rating({**USAGE, "read": read}, "{run}.parquet", max_rejects="50%")
    amendments = [amended(reject, entry, quantity="1") for entry, reject in enumerate(engine.run(definition).rejects)]
    seconds = processor_seconds(engine, definition, written, amendments=amendments, reprocess=True)
    report(f"Apply 100,000 corrections of {flow} records", seconds, "CPU s", at_most=5)
