"""The rating workload through the whole `run` command, beside the same work written by hand."""

import json
import subprocess
import sys
from decimal import Decimal

import duckdb
import pytest

from tests.benchmarks.harness import BASELINES, LARGE, SEED, measure
from tests.installation import PROJECT
from tests.support import SHARED_DATA

WORKLOAD = SHARED_DATA.parent / "workload"
ROUNDS = 3

pytestmark = pytest.mark.skipif(not WORKLOAD.exists(), reason="The rating workload is not beside the checkout.")


class Rating:
    def __init__(self, installation):
        self.installation, self.folder = installation, installation.home / "files/rating"
        installation.command("import_streams", WORKLOAD / "rating.json")

    def generate(self, rows, seed):
        arguments = [sys.executable, WORKLOAD / "make_input.py", self.folder, str(rows), str(seed)]
        subprocess.run(arguments, check=True, capture_output=True)

    def headrace(self):
        arguments = [sys.executable, PROJECT / "manage.py", "run", "Rating", "Rate usage", "--json"]
        measured = measure(arguments, env=self.installation.environment, stderr=subprocess.DEVNULL)
        assert json.loads(measured.output)["status"] == "succeeded"
        return measured

    def baseline(self, name):
        return measure([BASELINES, WORKLOAD / f"baseline_{name}.py"], cwd=self.folder)

    def totals(self, file):
        return duckdb.sql(f"select count(*), sum(amount) from '{self.folder / file}'").fetchall()[0]


def median(runs):
    return sorted(run.seconds for run in runs)[len(runs) // 2]


@pytest.fixture
def rating(installation):
    return Rating(installation)


def bench_the_known_totals(rating):
    rating.generate(5_000_000, 0)
    rating.headrace()
    assert rating.totals("rated.parquet") == (4_993_785, Decimal("413117807.86128"))


@pytest.mark.parametrize("rows", [1_000, 5_000_000, *([25_000_000] if LARGE else [])])
def bench_beside_the_baselines(rating, report, rows):
    rating.generate(rows, SEED % 100 + 1)
    ours, polars = zip(*((rating.headrace(), rating.baseline("polars")) for _ in range(ROUNDS)), strict=True)
    assert rating.totals("rated.parquet") == rating.totals("polars_rated.parquet")
    about = f"Rating, {rows:,} rows"
    report(f"{about}: the whole `run` command", median(ours), "s")
    report(f"{about}: memory, all processes", max(run.peak_mb for run in ours), "MB", at_most=1000)
    limit = {5_000_000: 1.8, 25_000_000: 1.5}.get(rows)
    report(f"{about}: time beside Polars", median(ours) / median(polars), "x", at_most=limit)
    faster = rating.baseline("pandas").seconds / median(ours)
    report(f"{about}: speed beside pandas", faster, "x", at_least=2.5 if rows == 25_000_000 else None)


@pytest.mark.skipif(not LARGE, reason="Set BENCH_LARGE=1 for inputs of several gigabytes.")
def bench_ten_times_the_rows(rating, report):
    rating.generate(5_000_000, SEED % 100 + 1)
    small = median([rating.headrace() for _ in range(ROUNDS)])
    rating.generate(50_000_000, SEED % 100 + 1)
    large = rating.headrace()
    report("Rating, 50,000,000 rows: time beside 5,000,000", large.seconds / small, "x", at_most=11)
    report("Rating, 50,000,000 rows: memory, all processes", large.peak_mb, "MB", at_most=1000)
