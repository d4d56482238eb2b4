"""Every page of the console, over 1,000 streams and 1,000,000 steps of history."""

from dataclasses import asdict
from datetime import timedelta

from django.db import connection
from django.db.models import Max
from django.utils import timezone

from groups.models import Group
from groups.operations import create_group
from notifications.models import Message
from publishing.models import Source
from streams.corrections.models import Correction
from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin.pages import list_url, url_of
from streams.definitions.models import Activity, Connection, Member, Role, Solution, Stream
from streams.definitions.solutions import create_solution
from streams.definitions.streams import change_stream
from streams.engine.contract import Tally
from streams.runs import operations
from streams.runs.models import Audit, Event, Run, Step, Worker
from streams.runs.schedules.operations import publish_schedule
from tests.benchmarks.harness import median_time
from tests.support import add_stream, pipeline, shell

STREAMS, STEPS, LOG_LINES = 1_000, 1_000_000, 100_000
LISTED = [Solution, Stream, Group, Run, Worker, Connection, Activity, Correction, Message, Source]
TABS = ["history", "log", "audit", "corrections", "ledger", "versions", "edit", "export", "notifications"]
NUMBERS = "with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < {})"


def multiply(template, source, prefix="", **columns):
    """Insert a copy of the row for each row of `source`, with SQL for the columns that differ."""
    table = template._meta.db_table
    names = [field.column for field in template._meta.concrete_fields if not field.primary_key]
    values = ", ".join(columns.get(name, f'template."{name}"') for name in names)
    with connection.cursor() as cursor:
        cursor.execute(
            f"{prefix} insert into {table} ({', '.join(map(connection.ops.quote_name, names))}) select {values} "
            f"from {table} template cross join {source.format(template=f'template.id = {template.pk}')}"
        )


def add_history(solution, busiest, wide):
    """Jobs take turns, and one in 50 runs fails. One stream has a third of all steps, as if it ran every minute."""
    now = timezone.now()
    times = {"started_at": now, "finished_at": now}
    run = Run.objects.create(solution=solution, business_date=now.date(), status="succeeded", started_by="x", **times)
    step = Step.objects.create(run=run, position=0, counts={"read": 1200, "rejected": 0, "written": 1200}, **times)
    free = "not exists (select 1 from groups_membership where stream_id = job.id)"
    status = "case when (n + job.id) % 50 = 0 then 'failed' else 'succeeded' end"
    for times, which in (
        (30, f"job.id = {wide.pk}"),
        (830, f"job.id <> {wide.pk}"),
        (330_000, f"job.id = {busiest.pk}"),
    ):
        source = f"numbers cross join definitions_job job where {{template}} and {which} and {free} order by n"
        multiply(run, source, NUMBERS.format(times), job_id="job.id", name="job.name", status=status)
    multiply(
        step,
        "runs_run run left join groups_membership member on member.group_id = run.job_id "
        "join definitions_job job on job.id = coalesce(member.stream_id, run.job_id) where {template} order by run.id",
        run_id="run.id",
        stream_id="job.id",
        name="job.name",
        position='coalesce(member."order", 0)',
        status="run.status",
    )
    tally = {"element": "in", **asdict(Tally(entered=1200, out=1200))}
    accounts = {"tallies": [tally], "read": {"in": ["in/usage.csv"]}, "written": {}}
    Audit.objects.bulk_create(
        Audit(step_id=pk, stream=busiest, business_date=now.date() - timedelta(minutes=age), **accounts)
        for age, pk in enumerate(busiest.steps.order_by("-pk").values_list("pk", flat=True))
    )
    line = Event.objects.create(run=run, attempt=1, kind="log", message="Read 1,200 records from inbox/usage.csv.")
    multiply(line, "runs_step step where {template}", run_id="step.run_id", step_id="step.id")
    talkative = Run.objects.filter(job=busiest).aggregate(last=Max("pk"))["last"]
    multiply(line, "numbers where {template}", NUMBERS.format(LOG_LINES), run_id=str(talkative))
    return Run.objects.get(pk=talkative)


def build(solution, member):
    """Gives the pages that anyone has, those of the solution, and two members: of it, and of an empty one."""
    streams = [add_stream(solution, f"Stream {number:04}", shell("true")) for number in range(STREAMS)]
    wide = create_group(solution, "Wide", streams[:200], by=COMMAND_LINE)
    groups = [create_group(solution, f"Group {at}", streams[at : at + 5], by=COMMAND_LINE) for at in range(200, 600, 5)]
    busiest = streams[600]
    change_stream(
        busiest, definition=pipeline({"path": "in/*.csv", "read": "new"}, target="{run}.csv"), by=COMMAND_LINE
    )
    talkative = add_history(solution, busiest, wide)
    for job in (*groups, *streams[600:700]):
        publish_schedule(job, {"unit": "day", "every": 1}, by=COMMAND_LINE)
    for job in (*groups[:10], *streams[700:720]):
        operations.start(job, by=COMMAND_LINE)
    assert Step.objects.count() >= STEPS
    if connection.vendor == "postgresql":
        connection.cursor().execute("analyze")  # As its autovacuum would have.
    editor, newcomer = member(Role.EDITOR).user, member(None).user
    Member.objects.create(solution=create_solution("Second", by=COMMAND_LINE), user=editor)
    Member.objects.create(solution=create_solution("Empty", by=COMMAND_LINE), user=newcomer)
    shared = {
        "Home": "/admin/",
        **{f"List of {model._meta.verbose_name_plural}": list_url(model) for model in LISTED},
        "Runs, active": list_url(Run, show="active"),
        "Runs, completed": list_url(Run, show="completed"),
        "Runs, failed": list_url(Run, status="failed"),
        "Runs, with rejects": list_url(Run, status="rejects"),
        "Runs, searched": list_url(Run, q="stream 06"),
        "Runs, searched in vain": list_url(Run, q="no such name"),
    }
    own = {
        "Runs, page 200": list_url(Run, p=200),
        "Runs of one job": list_url(Run, job=streams[900].pk),
        "Streams view": url_of(solution),
        "Streams view, last page": url_of(solution) + "?p=99",
        "Create group": url_of(solution, "create_group"),
        "Group of 200": url_of(wide),
        "Group of 200, Edit": url_of(wide, "edit"),
        "Group of 200, History": url_of(wide, "history"),
        "Group of 200, a run": url_of(wide.runs.first()),
        "Group, History": url_of(groups[0], "history"),
        "Group, View schedule": url_of(groups[0], "schedule"),
        "Group, Schedule": url_of(groups[0], "ask/schedule"),
        "Stream with 330,000 runs": url_of(busiest),
        **{f"Stream with 330,000 runs, {tab}": url_of(busiest, tab) for tab in TABS},
        "Export of the solution": url_of(solution, "export"),
        "Files": url_of(solution, "files"),
        "Run with 100,000 log lines": url_of(talkative),
    }
    return shared, own, editor, newcomer


def bench_pages(solution, member, client, admin_client, report):
    shared, own, editor, newcomer = build(solution, member)
    times = {name: [time_of(admin_client, url)] for name, url in (shared | own).items()}
    for user, pages in ((editor, shared | own), (newcomer, shared)):
        client.force_login(user)
        for name, url in pages.items():
            times[name].append(time_of(client, url))
    for name, seconds in times.items():
        report(f"{name}: slowest for a superuser or a member", max(seconds), "s", at_most=0.3)


def time_of(client, url):
    def get():
        assert client.get(url).status_code == 200, url

    return median_time(get, times=3)
