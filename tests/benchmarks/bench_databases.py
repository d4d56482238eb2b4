"""Each database as a source and a target, and a load into PostgreSQL beside psql's \\copy."""

import statistics
import subprocess
import time
from contextlib import closing

import pytest

from streams.engine.contract import Connection, SourceState
from streams.engine.sources.sql import SqlSource
from streams.engine.targets.sql import SqlTarget
from tests.benchmarks.harness import USAGE_COLUMNS, timed, usage_records, write_query
from tests.servers.postgres import postgres_server
from tests.servers.support import require
from tests.streams.engine.databases.support import PLACES
from tests.streams.engine.support import Engine, chain

RATED = {**USAGE_COLUMNS, "amount": "decimal(18,5)"}
TABLE = {"kind": "sql", "connection": "db", "table": "rated"}


def rated(engine, rows, name):
    query = f"select *, (quantity * unit_price)::decimal(18, 5) as amount from ({usage_records(rows)})"
    return write_query(query, engine.folder / name)


@pytest.mark.parametrize("rows", [50_000, 500_000])
@pytest.mark.parametrize("kind", PLACES)
def bench_database(tmp_path, report, kind, rows):
    engine = Engine(tmp_path)
    db = PLACES[kind](engine.folder)
    engine.configure(connections=db.connections)
    rated(engine, rows, "rated.parquet")
    appending = chain("rated.parquet", target=TABLE | {"mode": "append", "repeat": True})
    merging = chain("rated.parquet", target=TABLE | {"table": "merged", "mode": "merge", "key": ["event_id"]})
    outcomes = []
    loading = timed(lambda: outcomes.append(engine.run(appending)))
    report(f"Append {rows:,} rows to {kind}", loading, "s")
    engine.run(merging)
    report(f"Merge {rows:,} known rows into {kind}", timed(lambda: engine.run(merging)), "s")
    assert db.run("SELECT count(*) FROM merged") == [(rows,)]

    started = time.perf_counter()
    with closing(SqlSource(id="in", **TABLE).open(engine.context, SourceState())) as reading:
        assert sum(len(batch.records) for batch in reading.batches()) == rows
    report(f"Read {rows:,} rows from {kind}", time.perf_counter() - started, "s")

    target, plan = SqlTarget(**appending["targets"][0]), outcomes[0].staged["out"].plan
    taking_back = timed(lambda: target.take_back(engine.context, plan))
    assert db.run("SELECT count(*) FROM rated") == [(0,)]
    report(f"Take back {rows:,} rows from {kind}, as a multiple of their load", taking_back / loading, "x", at_most=1)


def bench_postgres_beside_copy(tmp_path, report):
    engine, rows = Engine(tmp_path), 1_000_000
    path = rated(engine, rows, "rated.csv")
    definition = chain({"path": "rated.csv", "columns": RATED}, target=TABLE | {"mode": "append", "repeat": True})
    columns = "event_id, account, service, started_at, quantity, unit_price, amount"
    with postgres_server(durable=True) as url:

        def psql(command):
            arguments = [require("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", url, "-c", command]
            return subprocess.run(arguments, check=True, capture_output=True, text=True).stdout

        def timed_afresh(table, load):
            psql(f"TRUNCATE {table}; CHECKPOINT")
            return timed(load)

        engine.configure(connections={"db": Connection("db", url)})
        engine.run(definition)
        psql(f"CREATE TABLE copied AS SELECT {columns} FROM rated LIMIT 0")
        pairs = [
            (
                timed_afresh("rated", lambda: engine.run(definition)),
                timed_afresh("copied", lambda: psql(f"\\copy copied FROM '{path}' (FORMAT csv, HEADER)")),
            )
            for _ in range(3)
        ]
        totals = {psql(f"SELECT count(*), sum(amount) FROM {table}") for table in ("rated", "copied")}
    assert len(totals) == 1
    assert totals.pop().startswith(f"{rows}|")
    ours, copy = map(statistics.median, zip(*pairs, strict=True))
    report("psql \\copy of 1,000,000 rated rows", copy, "s")
    report("Load the same CSV into PostgreSQL, as a multiple of that", ours / copy, "x", at_most=2.5)
