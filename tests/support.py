"""Ways to define and run things in the tests' own process."""

import csv
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from groups.operations import create_group
from streams.definitions.access import COMMAND_LINE
from streams.definitions.importing import import_document
from streams.definitions.streams import create_stream
from streams.runs import operations, queue, runner
from streams.runs.models import Status
from tests.waiting import wait_for

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def shared_data(name):
    if not (SHARED_DATA / name).exists():
        pytest.skip(f"The public data set {name} is not beside the checkout.")
    return SHARED_DATA / name


def document(solution="Billing", **sections):
    return {"format": "headrace/1", "solution": solution, **sections}


def load(solution="Billing", *, on_conflict="fail", by=COMMAND_LINE, **sections):
    return import_document(document(solution, **sections), by=by, on_conflict=on_conflict)


def pipeline(source, *processes, target, **options):
    """A chain of elements. A source or target given as text is a file's path."""
    source, target = ({"kind": "file", "path": end} if isinstance(end, str) else end for end in (source, target))
    source, target = {"id": "in", "kind": "file", **source}, {"id": "out", "kind": "file", **target}
    processes = [{"id": process["kind"], **process} for process in processes]
    ids = [element["id"] for element in (source, *processes, target)]
    links = [{"from": origin, "to": to} for origin, to in pairwise(ids)]
    return {"sources": [source], "processes": processes, "targets": [target], "links": links, **options}


def shell(script, **options):
    return {"command": ["sh", "-c", script], **options}


def python(code, **options):
    return {"command": [sys.executable, "-c", code], **options}


def add_stream(solution, name, definition):
    return create_stream(solution, name, definition, by=COMMAND_LINE)


def add_group(solution, name, **definitions):
    streams = [add_stream(solution, stream, definition) for stream, definition in definitions.items()]
    return create_group(solution, name, streams, by=COMMAND_LINE)


def work(pool="default"):
    """Do what a worker of the pool would, until its queue has nothing that is due."""
    inbox = queue.Inbox(queue.Broker(pool))
    while isinstance(task := inbox.get(), dict):
        runner.work_on(*task["args"])
        inbox.broker.acknowledge(task["ack_id"])


def finish(run):
    work()
    run.refresh_from_db()
    return run


def run_to_end(job, business_date=None):
    return finish(operations.start(job, by=COMMAND_LINE, business_date=business_date))


def restart_to_end(run, **decisions):
    operations.restart(run, by=COMMAND_LINE, **decisions)
    return finish(run)


def succeeds(job, business_date=None):
    run = run_to_end(job, business_date)
    assert run.status == Status.SUCCEEDED, run.detail
    return run


def statuses(run):
    return {step.name: step.status for step in run.current_steps()}


def times_executed(run):
    return dict(Counter(run.steps.filter(started_at__isnull=False).values_list("name", flat=True)))


def log_of(run):
    return "\n".join(run.events.values_list("message", flat=True))


def write(folder, name, text):
    """`folder` is a solution, an installation or a path."""
    path = getattr(folder, "folder", folder) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def rows(folder, pattern):
    """The records of all CSV files that match."""
    files = sorted(getattr(folder, "folder", folder).glob(pattern))
    return [row for file in files if file.name[0] != "." for row in csv.DictReader(file.read_text().splitlines(True))]


def wait_until(run, *wanted, seconds=60):
    """Wait for a run in another process to reach one of these statuses, or by default its end."""

    def reached():
        run.refresh_from_db()
        return run.status in wanted if wanted else not run.is_live

    wait_for(reached, seconds)
    return run
