"""How quickly the service starts, hands on, stops and fires runs, and what it costs while idle."""

import time
from datetime import timedelta
from itertools import pairwise
from statistics import median

import psutil
from django.utils import timezone
from django_q.models import Schedule as Timer

from groups.operations import create_group
from streams.definitions.access import COMMAND_LINE
from streams.runs import operations
from streams.runs.models import Run, Schedule
from streams.runs.processes.children import SPARE_SECONDS
from streams.runs.schedules.operations import publish_schedule
from tests.benchmarks.harness import USAGE_COLUMNS, timed, usage_records, write_query
from tests.streams.runs.test_processes import alive, start_family
from tests.support import add_group, add_stream, load, pipeline, shell, wait_for, wait_until

DEFAULTS = {"HEADRACE_WORKERS": "4"}
FAR_OFF = {"unit": "day", "start": "2090-01-01"}


def started_and_finished(job):
    """The moment of the request, and the run. Looks rarely, so as not to take a core from it."""
    asked, run = timezone.now(), operations.start(job, by=COMMAND_LINE)
    while Run.objects.live().exists():
        time.sleep(0.2)
    assert wait_until(run).status == "succeeded", run.detail
    return asked, run


def bench_twenty_commands(service, solution, report):
    service.serve(**DEFAULTS)
    group = add_group(solution, "Twenty", **{f"Step {number}": {"command": ["true"]} for number in range(20)})
    whole, first, gaps = [], [], []
    for _ in range(7):
        asked, run = started_and_finished(group)
        starts = [step.started_at for step in run.current_steps()]
        whole.append((run.finished_at - asked).total_seconds())
        first.append((starts[0] - asked).total_seconds())
        gaps += [(later - earlier).total_seconds() for earlier, later in pairwise(starts)]
    report("20 trivial commands in a group: start request to finished", median(whole), "s", at_most=0.5)
    report("Start request to first step", median(first), "s", at_most=0.15)
    report("From one step's start to the next, its command included", median(gaps) * 1000, "ms", at_most=6)


def bench_twenty_pipelines(service, solution, report):
    service.serve(**DEFAULTS)
    streams = []
    for number in range(20):
        write_query(usage_records(1000, number), solution.folder / f"in/{number}.csv")
        source = {"path": f"in/{number}.csv", "columns": USAGE_COLUMNS}
        price = {"kind": "map", "set": {"amount": "quantity * unit_price"}}
        definition = pipeline(source, {"kind": "filter", "where": "quantity > 1"}, price, target=f"out/{number}.csv")
        streams.append(add_stream(solution, f"Step {number}", definition))
    asked, run = started_and_finished(create_group(solution, "Twenty", streams, by=COMMAND_LINE))
    seconds = (run.finished_at - asked).total_seconds()
    report("20 pipelines of 1,000 rows in a group: start request to finished, cold", seconds, "s", at_most=2)


def bench_stop(service, solution, report):
    service.serve(**DEFAULTS)
    run, family = start_family(solution)

    def stop():
        operations.stop(run, by=COMMAND_LINE)
        wait_for(lambda: not alive(family))

    report("Stop to processes gone, detached ones too", timed(stop), "s", at_most=0.2)


def bench_a_slot_while_all_workers_are_busy(service, solution, report):
    service.serve(**DEFAULTS)
    for number in range(4):
        busy = operations.start(add_stream(solution, f"Busy {number}", shell("sleep 600")), by=COMMAND_LINE)
        wait_until(busy, "running")
    publish_schedule(stream := add_stream(solution, "Due", shell("true")), FAR_OFF, by=COMMAND_LINE)
    Timer.objects.update(next_run=(due := timezone.now() + timedelta(seconds=1)))
    late = (wait_for(stream.runs.first).created_at - due).total_seconds()
    report("Due slot to run recorded, all workers busy", late, "s", at_most=2)


def bench_a_thousand_streams_due_together(service, solution, report):
    load(streams=[{"name": f"Stream {number}", "command": ["true"], "schedule": FAR_OFF} for number in range(1000)])
    for schedule in Schedule.objects.select_related("job"):
        publish_schedule(schedule.job, FAR_OFF, by=COMMAND_LINE)
    service.serve(**DEFAULTS)
    Timer.objects.update(next_run=(due := timezone.now()))
    while Run.objects.filter(finished_at__isnull=False).count() < 1000:
        time.sleep(1)
    assert Run.objects.count() == Run.objects.filter(status="succeeded").values("job").distinct().count() == 1000
    seconds = (Run.objects.latest("finished_at").finished_at - due).total_seconds()
    report("1,000 one-command streams due together: due to all finished", seconds, "s", at_most=60)
    report("The same, as runs a second", 1000 / seconds, "runs/s")


def bench_starting_and_idling(service, solution, report):
    started = time.perf_counter()
    process = psutil.Process(service.serve(**DEFAULTS).pid)
    service.get("/admin/login/")
    report("`serve` to first page, on an existing database", time.perf_counter() - started, "s", at_most=2)
    write_query(usage_records(1000), solution.folder / "in.csv")
    group = add_group(solution, "Both", Copy=pipeline("in.csv", target="out.csv"), Command=shell("true"))
    for _ in range(8):
        started_and_finished(group)
    time.sleep(SPARE_SECONDS + 2)
    family = [process, *process.children(recursive=True)]
    before = sum(sum(member.cpu_times()[:2]) for member in family)
    time.sleep(10)
    busy = sum(sum(member.cpu_times()[:2]) for member in family) - before
    report("Idle service after some runs: processor", busy * 10, "% core", at_most=2)
    memory = sum(member.memory_full_info().pss for member in family) / 2**20
    report("Idle service after some runs: memory of all processes (PSS)", memory, "MiB", at_most=200)
