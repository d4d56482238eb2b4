from django.contrib.auth.models import User

from streams.corrections import operations
from streams.corrections.models import Correction
from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin.pages import url_of
from tests.benchmarks.harness import USAGE_COLUMNS, median_time, timed, usage_records, write_query
from tests.support import add_stream, finish, pipeline, rows, succeeds

COUNT = 100_000


def bench_a_hundred_thousand_corrections(solution, client, report, read="new"):
    negative = f"select * replace (-quantity as quantity) from ({usage_records(COUNT)})"
    write_query(negative, solution.folder / "in/usage.csv")
    source = {"path": "in/*.csv", "read": read, "columns": USAGE_COLUMNS}
    check = {"kind": "validate", "rules": [{"check": "quantity > 0", "message": "Quantity must be positive"}]}
    stream = add_stream(solution, "Usage", pipeline(source, check, target="out/{run}.csv", max_rejects="100%"))
    what = f"{COUNT:,} {'incremental' if read == 'new' else 'whole'} corrections"
    report(f"{what}: a run that rejects them", timed(lambda: succeeds(stream)), "s")

    entries = Correction.objects.all()
    client.force_login(User.objects.create_superuser("admin"))
    page = url_of(stream, "corrections")
    assert f"{COUNT:,}" in client.get(page).text
    report(f"{what}: the tab opens", median_time(lambda: client.get(page)), "s", at_most=0.3)

    edit = timed(lambda: operations.set_field(entries, "quantity", expression="abs(quantity)", by=COMMAND_LINE))
    reprocess = timed(lambda: finish(operations.reprocess(entries, by=COMMAND_LINE)))
    assert len({row["event_id"] for row in rows(solution, "out/*.csv") if int(row["quantity"]) > 0}) == COUNT
    assert not entries.unsettled().exists()
    report(f"{what}: bulk edit", edit, "s")
    report(f"{what}: bulk edit and reprocess", edit + reprocess, "s", at_most=10)


def bench_a_hundred_thousand_standing_corrections(solution, client, report):
    bench_a_hundred_thousand_corrections(solution, client, report, read="all")
