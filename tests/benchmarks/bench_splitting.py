"""A file for each value, beside one file with the same records."""

from functools import partial
from statistics import median

import pytest

from tests.benchmarks.harness import USAGE_COLUMNS, timed, usage_records, write_query
from tests.streams.engine.support import Engine, chain

ROWS, FILES = 1_000_000, 1_000


@pytest.mark.parametrize("source", ["usage.csv", "usage.parquet"])
def bench_splitting(tmp_path, report, source):
    """Staged and committed in a warm process, so that no start-up flatters the ratio. The teams are interleaved."""
    engine = Engine(tmp_path)
    write_query(
        f"select *, 'team ' || account::int % {FILES} as team from ({usage_records(ROWS)})", engine.folder / source
    )

    def write(target):
        outcome = engine.run(chain({"path": source, "columns": USAGE_COLUMNS}, target=target))
        assert outcome.counts["written"] == ROWS

    pairs = [[timed(partial(write, f"{turn}/{name}")) for name in ("all.csv", "teams/{team}.csv")] for turn in range(5)]
    files = list(engine.folder.glob("0/teams/*.csv"))
    assert (len(files), sum(file.read_bytes().count(b"\n") - 1 for file in files)) == (FILES, ROWS)
    one, many = map(median, zip(*pairs, strict=True))
    about = f"Split {ROWS:,} rows of {source} into {FILES:,} CSV files"
    report(about, many, "s")
    report(f"{about}, as a multiple of writing one", many / one, "times", at_most=3)
