"""Run control with real workers and real processes."""

import os
import signal
from datetime import timedelta

import psutil
import pytest
from django.utils import timezone
from django_q.models import OrmQ
from django_q.models import Schedule as Timer

from streams.definitions.access import COMMAND_LINE
from streams.runs import operations, recovery
from streams.runs.models import Run, Worker
from streams.runs.schedules.operations import publish_schedule
from tests.support import add_group, add_stream, shell, statuses, wait_for, wait_until

# A child, a grandchild, one that has left its session and lost its parent, and one that ignores TERM.
FAMILY = """
    sleep 600 & echo $! >> pids
    sh -c 'sleep 600 & echo $! >> pids; wait' &
    (setsid sh -c 'echo $$ >> pids; exec sleep 600' &)
    sh -c 'trap "{term}" TERM; echo $$ >> pids; while :; do sleep 0.1; done' &
    echo $$ >> pids; wait
"""


def start_family(solution, term="exit"):
    group = add_group(solution, "Nightly", Family=shell(FAMILY.format(term=term)), Next=shell("touch next"))
    run = operations.start(group, by=COMMAND_LINE)
    pids = solution.folder / "pids"
    wait_for(lambda: pids.exists() and len(pids.read_text().split()) == 5)
    run.refresh_from_db()
    return run, [psutil.Process(int(pid)) for pid in pids.read_text().split()]


def alive(processes):
    def lives(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if lives(process)]


@pytest.mark.parametrize(
    ("operation", "status", "term"),
    [(operations.stop, "stopped", ""), (operations.cancel, "cancelled", "exit"), (operations.interrupt, "failed", "")],
)
def test_r3_every_process_is_gone_by_the_time_the_run_shows_as_ended(service, solution, operation, status, term):
    service.worker()
    run, family = start_family(solution, term)
    operation(run, by=COMMAND_LINE)
    wait_until(run, status)
    assert alive(family) == []
    assert statuses(run) == {"Family": status, "Next": "pending"}
    assert not (solution.folder / "next").exists()


def test_stop_sends_term_first(service, solution):
    service.worker()
    run, _ = start_family(solution, term="touch tidied; exit")
    operations.stop(run, by=COMMAND_LINE)
    wait_until(run, "stopped")
    assert (solution.folder / "tidied").exists()


def test_r1_a_killed_workers_run_fails_as_worker_lost_and_the_service_goes_on(service, solution):
    service.worker()
    run, family = start_family(solution)
    os.kill(run.owner["pid"], signal.SIGKILL)
    assert "worker lost" in wait_until(run, "failed").detail
    assert alive(family) == []
    assert run.events.filter(kind="failed").count() == 1
    later = operations.start(add_stream(solution, "Later", shell("true")), by=COMMAND_LINE)
    assert wait_until(later).status == "succeeded"


def test_r1_a_worker_on_another_machine_is_lost_when_its_heartbeat_stops(solution):
    run = operations.start(add_stream(solution, "Far", shell("true")), by=COMMAND_LINE)
    far = {"machine": "elsewhere", "host": "far", "pid": 7, "born": 0}
    run.change(status="running", token="theirs", owner=far, heartbeat_at=timezone.now() - timedelta(seconds=21))
    lookout = recovery.Lookout()
    lookout.look()
    assert Run.objects.get().status == "running", "It has not been watching for long enough to know."
    lookout._watching_since -= timedelta(seconds=11)
    lookout.look()
    assert "process 7 on far" in Run.objects.get(status="failed").detail


def test_killing_every_idle_worker_stops_no_later_run(service, solution):
    worker = psutil.Process(service.worker().pid)
    for child in worker.children():
        child.kill()
    run = operations.start(add_stream(solution, "Later", shell("true")), by=COMMAND_LINE)
    assert wait_until(run).status == "succeeded"


def test_nothing_outlives_a_killed_service(service, solution):
    worker = service.worker()
    _, family = start_family(solution, term="")
    everything = [*family, *psutil.Process(worker.pid).children(recursive=True)]
    worker.kill()
    wait_for(lambda: not alive(everything))
    assert len(everything) > len(family)


def test_ctrl_c_ends_every_process_and_fails_a_step_that_outlasts_the_wait(service, solution):
    worker = service.worker(HEADRACE_SHUTDOWN_SECONDS="0")
    run, family = start_family(solution)
    everything = [*family, *psutil.Process(worker.pid).children(recursive=True)]
    worker.send_signal(signal.SIGINT)
    assert worker.wait(30) == 0
    assert alive(everything) == []
    assert "Headrace was shut down" in wait_until(run, "failed").detail
    assert not Worker.objects.exists()


def test_a_shutdown_lets_a_short_step_finish_and_leaves_the_rest_to_the_next_worker(service, solution):
    worker = service.worker(HEADRACE_SHUTDOWN_SECONDS="60")
    first = shell("touch begun; while [ ! -e go ]; do sleep 0.05; done")
    run = operations.start(add_group(solution, "Nightly", First=first, Second=shell("true")), by=COMMAND_LINE)
    wait_for((solution.folder / "begun").exists)
    worker.terminate()
    wait_for(lambda: not Worker.objects.exists())
    (solution.folder / "go").touch()
    worker.wait(30)
    assert statuses(run) == {"First": "succeeded", "Second": "pending"}
    service.worker()
    assert wait_until(run).status == "succeeded"


def test_a_run_whose_message_was_signed_with_an_old_key_is_queued_again(service, solution):
    run = operations.start(add_stream(solution, "Old", shell("true")), by=COMMAND_LINE)
    service.worker(HEADRACE_SECRET_KEY="a new key")
    assert wait_until(run).status == "succeeded"


def test_s6_two_workers_and_a_hundred_due_slots_give_a_hundred_runs(service, solution):
    for number in range(100):
        stream = add_stream(solution, f"Stream {number}", shell(f"echo {number} >> trace"))
        publish_schedule(stream, {"unit": "day", "start": "2090-01-01"}, by=COMMAND_LINE)
    service.worker(), service.worker()
    Timer.objects.update(next_run=timezone.now())
    wait_for(lambda: Run.objects.filter(status="succeeded").count() >= 100 and not OrmQ.objects.exists(), 120)
    assert sorted(map(int, (solution.folder / "trace").read_text().split())) == list(range(100))
    assert Run.objects.count() == 100


def test_a_slot_fires_while_every_worker_is_busy(service, solution):
    service.worker(HEADRACE_WORKERS="1")
    start_family(solution)
    stream = add_stream(solution, "Due", shell("true"))
    publish_schedule(stream, {"unit": "day", "start": "2090-01-01"}, by=COMMAND_LINE)
    Timer.objects.update(next_run=timezone.now())
    assert wait_for(stream.runs.first).status == "queued"
