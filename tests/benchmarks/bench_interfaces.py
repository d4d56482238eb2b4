"""The same jobs asked for in the admin, over REST and on the command line, each timed until its last run has ended.

Requests are handled in this process, and their runs by real workers. A command's time includes starting Python.
"""

import time

import pytest
from django.contrib.auth.models import User
from django.test import Client

from streams.corrections.models import Correction
from streams.definitions.admin.pages import url_of
from streams.runs.models import Run
from tests.api.support import Api
from tests.benchmarks.harness import SEED, USAGE_COLUMNS, timed, usage_records, write_query
from tests.console import use
from tests.publishing.support import appended, define
from tests.support import add_stream, pipeline, shell

SIZES = [1_000, 1_000_000]
SOURCE = {"path": "usage/*.csv", "read": "new", "columns": USAGE_COLUMNS}
# One record in a hundred is rejected.
PLAUSIBLE = {"kind": "validate", "rules": [{"check": "quantity > 9"}]}
PRICE = {"kind": "map", "set": {"amount": "quantity * unit_price"}}
MARCH = {"first": "2026-03-01", "last": "2026-03-31", "every": "day"}


class Admin:
    def __init__(self, user, service):
        self.client = Client()
        self.client.force_login(user)

    def start(self, job):
        use(self.client, job, "start")

    def run_march(self, job):
        shown = use(self.client, job, "run_period", **MARCH)
        use(self.client, job, "run_period", **MARCH, seen=shown.context["form"].seen)

    def take_back(self, run):
        self.client.post(url_of(run.steps.get(), "take_back"), {"wrong": 0, "reason": "Wrong file"})

    def correct(self, stream):
        tab, last = url_of(stream, "corrections"), {"last": Correction.objects.latest("pk").pk}
        change = {"field": "quantity", "kind": "expression", "value": "quantity + 9", "apply": ""}
        self.client.post(f"{tab}set/?select_across=1", change | last)
        self.client.post(f"{tab}reprocess/?select_across=1", last)


class Rest:
    def __init__(self, user, service):
        self.api = Api(user)

    def start(self, job):
        self.api.post(f"streams/{job.pk}/start/")

    def run_march(self, job):
        self.api.post(f"streams/{job.pk}/period/", MARCH)

    def take_back(self, run):
        self.api.post(f"runs/{run.pk}/take-back/", {"reason": "Wrong file"})

    def correct(self, stream):
        ids = [entry["id"] for entry in self.api.all(f"corrections/?name={stream.name}&page_size=1000")]
        self.api.post("corrections/set/", {"ids": ids, "field": "quantity", "expression": "quantity + 9"})
        self.api.post("corrections/reprocess/", {"ids": ids})


class CommandLine:
    def __init__(self, user, service):
        self.command = service.command

    def start(self, job):
        self.command("run", "Billing", job.name)

    def run_march(self, job):
        self.command("run", "Billing", job.name, "--date", MARCH["first"], "--until", MARCH["last"])

    def take_back(self, run):
        self.command("take_back", "Billing", run.pk, "--reason", "Wrong file")


INTERFACES = {"admin": Admin, "REST": Rest, "command line": CommandLine}


@pytest.fixture(params=INTERFACES)
def way(request):
    return request.param


@pytest.fixture
def through(way, service, report):
    """through("What", "start", job) times that method of the interface."""
    service.worker(HEADRACE_WORKERS="4")
    interface = INTERFACES[way](User.objects.create_superuser("admin"), service)
    # A first request loads the URLs, which a running web server has done long before.
    Client().get("/admin/login/")

    def measure(what, method, subject, runs=1):
        def do():
            getattr(interface, method)(subject)
            while Run.objects.live().exists():
                time.sleep(0.02)

        before = Run.objects.count()
        report(f"{what}: {way}", timed(do), "s")
        assert Run.objects.filter(status="succeeded").count() == before + runs

    return measure


def deliver(solution, rows, number):
    write_query(usage_records(rows, SEED + number), solution.folder / f"usage/{number}.csv")


@pytest.mark.parametrize("rows", SIZES)
def bench_load_take_back_and_correct(solution, through, way, rows):
    stream = add_stream(solution, "Rate", pipeline(SOURCE, PLAUSIBLE, PRICE, target="rated/{run}.parquet"))
    deliver(solution, rows, 1)
    through(f"Load {rows:,} records, 1% of them rejected", "start", stream)
    through(f"Take back {rows:,} records", "take_back", stream.runs.get())
    if way != "command line":
        deliver(solution, rows, 2)
        through(f"Load {rows:,} records again, with the engine still warm", "start", stream)
        through(f"Correct and reprocess 1% of {rows:,} records", "correct", stream)
        assert not Correction.objects.unsettled().exists()


@pytest.mark.parametrize("rows", SIZES)
def bench_publish(solution, through, rows):
    deliver(solution, rows, 1)
    through(f"Publish {rows:,} records", "start", define(appended(columns=USAGE_COLUMNS)))


def bench_a_period(solution, through):
    through("Run a command for 31 dates", "run_march", add_stream(solution, "Daily", shell("true")), runs=31)
