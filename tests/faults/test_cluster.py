import pytest
from django.utils import timezone
from django_q.models import Schedule as Timer

from streams.corrections.models import Correction
from streams.corrections.operations import edit, reprocess
from streams.definitions.access import COMMAND_LINE
from streams.runs import operations
from streams.runs.models import Worker
from streams.runs.schedules.operations import publish_schedule
from tests.faults.cluster import Cluster
from tests.installation import ON_POSTGRESQL
from tests.support import add_stream, log_of, pipeline, shell, statuses, wait_for, wait_until

pytestmark = pytest.mark.skipif(not ON_POSTGRESQL, reason="Several machines need HEADRACE_TEST_DATABASE=postgresql.")


@pytest.fixture
def cluster(transactional_db, solution, trap, tmp_path):
    with Cluster(solution, tmp_path, **trap.variables) as cluster:
        cluster.start("north")
        cluster.start("south")
        wait_for(lambda: Worker.objects.count() == 2)
        yield cluster


def start(job):
    return operations.start(job, by=COMMAND_LINE)


@pytest.mark.parametrize(("operation", "status"), [(operations.stop, "stopped"), (operations.interrupt, "failed")])
def test_logs_and_control_reach_a_worker_through_the_database_alone(cluster, solution, operation, status):
    run = start(add_stream(solution, "Slow", shell("trap 'touch ended; exit' TERM; echo at work; sleep 600 & wait")))
    wait_for(lambda: "at work" in log_of(run))
    run.refresh_from_db()
    home = cluster.machines[cluster.machine_of(run)].home
    with pytest.MonkeyPatch.context() as patch:
        # The operator's machine is a third one, and cannot reach the worker's processes.
        patch.setattr("streams.runs.processes.tree.end_attempt", lambda *_: None)
        operation(run, by=COMMAND_LINE)
    wait_until(run, status)
    wait_for((home / "files/billing/ended").exists)


def test_another_machine_completes_a_commit_and_delivers_its_corrections(cluster, trap):
    stream = cluster.add_load("usage")
    cluster.deliver("usage", [1, 2, "three"])
    trap.set("after file target")
    run = start(stream)
    trap.wait()
    run.refresh_from_db()
    cluster.kill(cluster.machine_of(run))
    wait_for(lambda: statuses(run) == {"usage": "succeeded"})
    assert cluster.ids("usage", "first") == cluster.ids("usage", "second") == [1, 2]
    edit(Correction.objects.get(), {"id": "3"}, by=COMMAND_LINE)
    assert wait_until(reprocess(Correction.objects.all(), by=COMMAND_LINE)).status == "succeeded"
    cluster.deliver("usage", [2, 3, 4])
    assert wait_until(start(stream)).status == "succeeded"
    assert cluster.ids("usage", "first") == cluster.ids("usage", "second") == [1, 2, 3, 4]


def test_schedules_go_on_when_a_machine_dies(cluster, solution):
    stream = add_stream(solution, "Due", shell("true"))
    publish_schedule(stream, {"unit": "day", "start": "2090-01-01"}, by=COMMAND_LINE)
    cluster.kill("north")
    Timer.objects.update(next_run=timezone.now())
    assert wait_until(wait_for(stream.runs.first)).status == "succeeded"


def test_files_on_one_machines_disk_are_caught(cluster, solution):
    stream = add_stream(solution, "Local", pipeline({"path": "inbox/*.csv", "read": "new"}, target="out/{run}.csv"))
    assert 'the workers of the pool "default" do not share one' in wait_until(start(stream), "failed").detail
    cluster.kill("north")
    Worker.objects.exclude(pid=cluster.workers["south"].pid).delete()
    assert wait_until(start(stream)).status == "succeeded"
    cluster.kill("south")
    Worker.objects.all().delete()
    cluster.start("north")
    assert "is on another machine's disk" in wait_until(start(stream), "failed").detail
