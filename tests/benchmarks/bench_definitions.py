import json
import random

import httpx

from streams.definitions.stream_types import check_pipeline
from tests.api.support import superuser_api
from tests.benchmarks.harness import SEED, USAGE_COLUMNS, median_time, timed
from tests.support import add_stream, document, pipeline, shell

STREAMS = 1_000


def many_streams(solution):
    """No two share an expression, so that no cache answers for another."""
    numbers = random.Random(f"{SEED} {solution}").sample(range(10**9), STREAMS)
    streams = [
        pipeline(
            {"path": f"inbox/{number}/*.csv", "read": "new", "columns": USAGE_COLUMNS},
            {"kind": "validate", "rules": [{"check": f"quantity < {number}", "message": "Too many"}]},
            {"kind": "map", "set": {"amount": f"round(quantity * unit_price + {number}, 2)"}},
            target=f"rated/{number}/{{run}}.parquet",
            name=f"Rate {number}",
        )
        for number in numbers
    ]
    return json.dumps(document(solution, streams=streams))


def bench_import_and_export_by_command(installation, report):
    text, done = many_streams("Billing"), []
    seconds = timed(lambda: installation.command("import_streams", "-", input=text))
    report("Import 1,000 streams of 4 elements with import_streams", seconds, "s", at_most=5)
    seconds = median_time(lambda: done.append(installation.command("export_streams", "Billing")), 3)
    report("Export them with export_streams", seconds, "s", at_most=1)
    assert len(json.loads(done[0].stdout)["streams"]) == STREAMS
    changed = many_streams("Billing").replace("Too many", "Too much")
    seconds = timed(lambda: installation.command("import_streams", "-", "--on-conflict", "replace", input=changed))
    report("Import a new version of each", seconds, "s", at_most=5)
    assert installation.sql("select count(*) from definitions_version") == [(2 * STREAMS,)]


def bench_rest(service, solution, report):
    token = superuser_api().token
    service.serve()
    with httpx.Client(base_url=f"{service.url}/api/", headers={"Authorization": f"Token {token}"}, timeout=60) as api:

        def call(method, path, **options):
            return api.request(method, path, **options).raise_for_status().json()

        text = many_streams("Billing")
        report(
            "Import 1,000 streams through REST", timed(lambda: call("POST", "import/", content=text)), "s", at_most=5
        )
        export = f"solutions/{solution.pk}/export/"
        report("Export them through REST", median_time(lambda: call("GET", export)), "s", at_most=1)
        assert len(call("GET", export)["streams"]) == STREAMS
        report("REST: a page of 100 streams", 1000 * median_time(lambda: call("GET", "streams/"), 21), "ms")
        # No worker serves this pool, so that nothing competes with the requests.
        idle = [add_stream(solution, f"Idle {number}", shell("true", pool="idle")).pk for number in range(101)]
        start = median_time(lambda: call("POST", f"streams/{idle.pop()}/start/"), len(idle))
        report("REST: start a stream", 1000 * start, "ms")
        report("REST: a page of 100 runs", 1000 * median_time(lambda: call("GET", "runs/"), 21), "ms")
        assert [run["status"] for run in call("GET", "runs/")["results"]] == ["queued"] * 100


def bench_validating_a_large_pipeline(report):
    def large(turn):
        maps = [{"id": f"m{at}", "kind": "map", "set": {"n": f"n * {SEED + turn} + {at}"}} for at in range(498)]
        return pipeline("in.csv", *maps, target="out.csv")

    assert check_pipeline(large(0)).gaps == []
    unseen = [large(turn) for turn in range(1, 6)]
    report("Validate a pipeline of 500 elements", median_time(lambda: check_pipeline(unseen.pop())), "s", at_most=0.2)
