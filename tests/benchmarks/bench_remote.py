"""S3, SFTP and HTTP as source and as target, each beside the same work on local files."""

import json

import duckdb
import pytest

from tests.benchmarks.harness import USAGE_COLUMNS, seconds, usage_records, write_query
from tests.servers.http import WebService
from tests.streams.engine.contracts.harnesses.files import PLACES
from tests.streams.engine.support import chain

PAGE = 1_000


def connected(where, engine):
    (own := engine.home / "drop").mkdir()
    place = PLACES[where](engine.folder, own)
    engine.configure(connections={"drop": place.connection()})
    engine.run(chain("warm.csv", target={"path": "warm.csv", "connection": "drop"}))
    return place


def report_pair(report, what, count, remote, local):
    report(f"{what}, {count:,} records", count / remote, "records/s")
    report(f"{what}, {count:,} records: time against local files", remote / local, "x")


@pytest.mark.parametrize("count", [10_000, 1_000_000])
@pytest.mark.parametrize("where", ["s3", "sftp"])
def bench_one_file(engine, report, where, count):
    place = connected(where, engine)
    write_query(usage_records(count), engine.folder / "usage.parquet")
    local, remote = {"path": "usage.csv"}, {"path": "usage.csv", "connection": "drop"}
    times = [seconds(engine, "usage.parquet", target, count) for target in (remote, local)]
    assert place.get("usage.csv") == (engine.folder / "usage.csv").read_bytes()
    report_pair(report, f"{where.upper()} target, CSV", count, *times)
    times = [seconds(engine, {**source, "columns": USAGE_COLUMNS}, "read.parquet", count) for source in (remote, local)]
    report_pair(report, f"{where.upper()} source, CSV", count, *times)


@pytest.mark.parametrize("where", ["s3", "sftp"])
def bench_many_files(engine, report, where, files=1_000):
    place = connected(where, engine)
    for number in range(files):
        place.put(f"in/{number}.csv", f"id\n{number}\n".encode())
    source = {"path": "in/*.csv", "connection": "drop"}
    report(f"{where.upper()} source, {files:,} small files", seconds(engine, source, "all.csv", files), "s")
    target = {"path": "out/{id}.csv", "connection": "drop"}
    report(f"{where.upper()} target, split in {files:,} files", seconds(engine, "all.csv", target, files), "s")


@pytest.mark.parametrize("count", [10_000, 500_000])
def bench_http(engine, report, count):
    write_query(usage_records(count), engine.folder / "usage.parquet")
    with WebService() as api:
        engine.configure(connections={"api": api.connection()})
        target = {"kind": "http", "connection": "api", "batch_size": PAGE, "repeat": True}
        times = [seconds(engine, "usage.parquet", each, count) for each in (target, "usage.json")]
        report_pair(report, f"HTTP target, batches of {PAGE:,}", count, *times)

        pages = [*(request.body for request in api.requests), json.dumps([])]
        api.answer = lambda request: pages[int(request.query["page"]) - 1]
        sources = {"path": "usage.json"}, {"kind": "http", "connection": "api", "paging": {"by": "page"}}
        times = [seconds(engine, {**each, "columns": USAGE_COLUMNS}, "read.parquet", count) for each in sources]
        report_pair(report, f"HTTP source, pages of {PAGE:,}", count, *reversed(times))
    totals = [
        duckdb.sql(f"select sum(quantity * unit_price) from '{engine.folder / name}'").fetchall()
        for name in ("usage.parquet", "read.parquet")
    ]
    assert totals[0] == totals[1]
