"""Each format of local file as target and as source, at two sizes, beside the same work by hand in Polars."""

import pytest

from tests.benchmarks.harness import BASELINES, USAGE_COLUMNS, measure, seconds, usage_records, write_query

# It times itself, as the engine runs in a process that has its libraries loaded.
BY_HAND = """
import sys, time, polars as pl
extension, types = sys.argv[1], {"quantity": pl.Int64, "unit_price": pl.Decimal(10, 5)}
started = time.perf_counter()
kind = {"jsonl": "ndjson"}.get(extension, extension)
getattr(pl.read_parquet("usage.parquet"), f"write_{kind}")(f"by-hand.{extension}")
written = time.perf_counter()
records = getattr(pl, f"read_{kind}")(f"by-hand.{extension}", **({"infer_schema": False} if kind == "csv" else {}))
if kind != "parquet":
    records = records.with_columns(pl.col("started_at").str.to_datetime()).cast(types)
records.write_parquet("back.parquet", compression="snappy")
print(written - started, time.perf_counter() - written)
"""
LARGER = dict.fromkeys(["csv", "csv.gz", "jsonl", "json", "parquet"], 1_000_000) | {"xlsx": 100_000}


@pytest.mark.parametrize("extension", LARGER)
def bench_format(engine, report, extension):
    for count in (10_000, LARGER[extension]):
        write_query(usage_records(count), engine.folder / "usage.parquet")
        name = f"{count}.{extension}"
        ours = {
            "target": seconds(engine, "usage.parquet", name, count),
            "source": seconds(engine, {"path": name, "columns": USAGE_COLUMNS}, "back.parquet", count),
        }
        for role, taken in ours.items():
            report(f"{extension} {role}, {count:,} records", count / taken, "records/s")
    if extension not in ("csv.gz", "xlsx"):
        by_hand = measure([BASELINES, "-c", BY_HAND, extension], cwd=engine.folder).output.split()
        for (role, taken), theirs in zip(ours.items(), by_hand, strict=True):
            report(f"{extension} {role}, {count:,} records: time beside Polars", taken / float(theirs), "x")
