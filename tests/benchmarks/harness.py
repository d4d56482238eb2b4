"""Measuring tools. A benchmark is a `bench_*` function in a `bench_*.py` module, and has the tests' fixtures.

It asserts that the result is right, and hands each figure to the `report` fixture. A missed target is shown, and fails
nothing, because machines are noisy.
"""

import os
import secrets
import statistics
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.installation import PROJECT
from tests.streams.engine.support import chain

SEED = int(os.environ.get("BENCH_SEED") or secrets.randbelow(1_000_000))
BASELINES = PROJECT / ".venv-bench/bin/python"
LARGE = os.environ.get("BENCH_LARGE") == "1"


def timed(do):
    started = time.perf_counter()
    do()
    return time.perf_counter() - started


def seconds(engine, source, target, count):
    def run():
        assert engine.run(chain(source, target=target)).counts["written"] == count

    return timed(run)


def median_time(do, times=5):
    return statistics.median(timed(do) for _ in range(times))


@dataclass
class Measured:
    seconds: float
    peak_mb: float  # Resident memory, summed over the process and all below it.
    output: str


def measure(arguments, **options):
    started = time.perf_counter()
    process = psutil.Popen(list(map(str, arguments)), stdout=subprocess.PIPE, text=True, **options)
    peak = 0
    while True:
        try:
            output, _ = process.communicate(timeout=0.1)
            break
        except subprocess.TimeoutExpired:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
    taken = time.perf_counter() - started
    assert process.returncode == 0, output
    return Measured(taken, peak / 1e6, output)


def usage_records(count, seed=SEED):
    """A DuckDB query for usage records that differ with the seed."""
    return f"""
        select printf('U%012d', n) as event_id,
               printf('%08d', hash(n, {seed}, 'account') % 20000) as account,
               ['call', 'text', 'data'][(hash(n, {seed}, 'service') % 3)::int + 1] as service,
               timestamp '2026-03-01' + interval ((hash(n, {seed}, 'time') % 2678400)::int) second as started_at,
               (hash(n, {seed}, 'quantity') % 900)::bigint + 1 as quantity,
               ((hash(n, {seed}, 'price') % 5000)::decimal(9, 0) * 0.00001)::decimal(10, 5) as unit_price
        from range({count}) numbers(n)"""


USAGE_COLUMNS = {"account": "text", "started_at": "timestamp", "quantity": "integer", "unit_price": "decimal(10,5)"}


def write_query(query, path: Path):
    """Write a query's rows in the format that the file's extension names."""
    import duckdb

    path.parent.mkdir(parents=True, exist_ok=True)
    options = {".jsonl": "(format json)", ".json": "(format json, array)"}.get(path.suffix, "")
    duckdb.connect().execute(f"copy ({query}) to '{path}' {options}")
    return path
